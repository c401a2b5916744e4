//! What the guard made of one request, and later of its answer.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use doorward_policy::{
    Recipe,
    config::{PromptMode, ToolMode},
    decision::{Decision, Facts},
    plugin::{Plugins, ResponseGuard, Ruling, Warning},
};
use doorward_wire::{ApiError, Edits, SystemPrompt, ToolFilter};

use crate::Span;

#[derive(Clone, Debug)]
pub enum Action {
    Forward,
    /// Answer with this text as if a model had.
    Respond(String),
    Refuse(ApiError),
}

#[derive(Debug)]
pub struct Verdict {
    pub recipe: Arc<Recipe>,
    /// The winner's index in the recipe.
    pub(crate) decision: Option<usize>,
    /// Whose plugins are carried out: the winner's, or under `--monitor` the catch-all's.
    pub(crate) applied: Option<usize>,
    pub(crate) facts: Facts,
    /// For each rule, what it flagged.
    pub(crate) spans: Vec<Vec<Span>>,
    /// What the policy asks for, whether or not it is enforced.
    pub(crate) action: Action,
    pub is_enforced: bool,
    /// The model that gets the request.
    pub model: Option<String>,
    /// The new text of each redacted item of the conversation.
    pub texts: BTreeMap<usize, String>,
    /// The passages that were cut, or under `--monitor` would have been.
    pub redacted: Vec<Span>,
    pub warnings: BTreeSet<Warning>,
    /// Set once the answer has been judged.
    pub answer: Option<Ruling>,
    /// The request's last text, for an audit log with excerpts.
    pub(crate) last_text: Option<(doorward_policy::evidence::Channel, Arc<str>)>,
}

impl Verdict {
    pub fn decision(&self) -> Option<&Decision> {
        self.decision.map(|index| &self.recipe.decisions[index])
    }

    /// What to do with the request.
    pub fn action(&self) -> &Action {
        if self.is_enforced { &self.action } else { &Action::Forward }
    }

    /// One word for what the policy asks for.
    pub fn action_name(&self) -> &'static str {
        match &self.action {
            Action::Forward if self.answer.as_ref().is_some_and(|ruling| ruling.block) => {
                "block_answer"
            }
            Action::Forward if self.redacted.is_empty() => "forward",
            Action::Forward => "redact",
            Action::Refuse(error) if error.status >= 500 || error.status == 429 => "unavailable",
            Action::Respond(_) | Action::Refuse(_) => "refuse",
        }
    }

    /// Whether any jailbreak rule matched.
    pub fn is_flagged(&self) -> bool {
        self.signals().iter().any(|signal| signal.matched)
    }

    pub fn response_guard(&self) -> Option<&ResponseGuard> {
        self.recipe.plugins_of(self.decision()).response_guard.as_ref()
    }

    /// Whether a streamed answer must wait for its ruling.
    pub fn holds_answer(&self) -> bool {
        self.is_enforced && self.response_guard().is_some_and(ResponseGuard::holds)
    }

    /// The changes to a forwarded request, apart from its model.
    pub fn edits(&self) -> Edits {
        let Plugins { tools, system_prompt, .. } =
            self.recipe.plugins_of(self.applied.map(|index| &self.recipe.decisions[index]));
        Edits {
            model: None,
            texts: self.texts.clone(),
            tools: tools.as_ref().and_then(|policy| match policy.mode {
                ToolMode::Passthrough => None,
                ToolMode::None => Some(ToolFilter::None),
                ToolMode::Filtered => Some(ToolFilter::Filtered {
                    allow: policy.allow_tools.clone(),
                    block: policy.block_tools.clone(),
                }),
            }),
            system: system_prompt.as_ref().map(|(text, mode)| SystemPrompt {
                text: text.clone(),
                replace: *mode == PromptMode::Replace,
            }),
            unchain: true,
        }
    }
}
