//! Which of a conversation's items a rule reads.

use std::sync::Arc;

use crate::{
    config::Input,
    evidence::{Channel, Content, Conversation},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The last run of user and tool content; a trailing prefill is stepped over.
    Turn,
    History,
    /// An earlier turn that we refused, so that no model has seen it.
    Refused,
    Definition,
}

/// One piece of evidence.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Its index in the conversation.
    pub item: usize,
    pub channel: Channel,
    /// `None` for content that is not text.
    pub text: Option<Arc<str>>,
    pub scope: Scope,
    /// Parts with the same number arrived together, with no assistant message between them.
    pub run: usize,
}

/// All the evidence of a conversation. `is_refusal` recognises our own replies.
pub fn parts(conversation: &Conversation, is_refusal: impl Fn(&str) -> bool) -> Vec<Part> {
    let mut parts = Vec::new();
    let (mut scope, mut turn_found, mut run) = (Scope::Turn, false, conversation.items.len());
    // From the end, since it is the reply after a run that says what the run is.
    for (item, entry) in conversation.items.iter().enumerate().rev() {
        let part = |scope, run| Part {
            item,
            channel: entry.content.channel(),
            text: entry.content.text().cloned(),
            scope,
            run,
        };
        match &entry.content {
            Content::Reply { text } => {
                if turn_found {
                    scope = if is_refusal(text) { Scope::Refused } else { Scope::History };
                }
                run = item;
            }
            Content::Definition { .. } => parts.push(part(Scope::Definition, usize::MAX)),
            Content::Text { .. } | Content::Label { .. } | Content::Unread { .. } => {
                turn_found = true;
                parts.push(part(scope, run));
            }
        }
    }
    parts.reverse();
    parts.sort_by_key(|part| part.scope != Scope::Definition);
    parts
}

impl Input {
    pub fn reads(&self, part: &Part) -> bool {
        let on_channel = match part.channel {
            Channel::Tool => self.tool_results,
            Channel::User | Channel::Assistant => self.request,
        };
        match part.scope {
            Scope::Turn | Scope::Refused => on_channel,
            Scope::History => on_channel && self.history,
            Scope::Definition => self.tool_definitions,
        }
    }
}
