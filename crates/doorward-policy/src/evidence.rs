//! A request's untrusted content, in a form that no longer depends on its wire format.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

/// Who wrote a text. The same sentence can be harmless from a user and an attack from a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    User,
    Tool,
    Assistant,
}

impl Channel {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Tool => "tool",
            Self::Assistant => "assistant",
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Channel {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        [Self::User, Self::Tool, Self::Assistant]
            .into_iter()
            .find(|channel| channel.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| format!("unknown channel {name:?}: use user, tool or assistant"))
    }
}

/// Everything in a request that a rule may read, in the order in which the model would meet it.
///
/// System and developer text is absent: it is neither evidence nor the end of a turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Index in the request's list of messages (or input items). What lies outside that list,
    /// such as a tool definition, has the list's length.
    pub message: usize,
    /// Index of the top-level content part within the message; 0 for plain string content.
    pub part: usize,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// One string of the request that a user or a third party wrote.
    Text { channel: Channel, text: Arc<str> },
    /// A string that only names something: a participant, a file, a title, an address. It is
    /// evidence like any text, but keywords do not read it.
    Label { channel: Channel, text: Arc<str> },
    /// Content that the model will see and we cannot: an image, a PDF, server-held history.
    Unread { channel: Channel },
    /// One string of a tool's name, description or schema.
    Definition { text: Arc<str> },
    /// An assistant message, with its visible text. It ends the turn before it.
    Reply { text: Arc<str> },
}

impl Content {
    pub fn text(&self) -> Option<&Arc<str>> {
        match self {
            Self::Text { text, .. }
            | Self::Label { text, .. }
            | Self::Definition { text }
            | Self::Reply { text } => Some(text),
            Self::Unread { .. } => None,
        }
    }

    pub fn channel(&self) -> Channel {
        match self {
            Self::Text { channel, .. } | Self::Label { channel, .. } | Self::Unread { channel } => {
                *channel
            }
            Self::Definition { .. } => Channel::Tool,
            Self::Reply { .. } => Channel::Assistant,
        }
    }
}

impl Conversation {
    /// A conversation of one message.
    pub fn single(channel: Channel, text: impl Into<Arc<str>>) -> Self {
        Self::of_parts(channel, [text.into()])
    }

    /// A conversation of one message in several parts.
    pub fn of_parts(channel: Channel, texts: impl IntoIterator<Item = Arc<str>>) -> Self {
        let item =
            |(part, text)| Item { message: 0, part, content: Content::Text { channel, text } };
        Self { items: texts.into_iter().enumerate().map(item).collect() }
    }
}
