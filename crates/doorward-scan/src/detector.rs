//! What the scanner needs from a model, in this process or behind a network call.

use std::{ops::Range, sync::Arc};

use doorward_policy::{evidence::Channel, signal::Failure};
use futures_util::future::BoxFuture;

use crate::Pace;

#[derive(Clone)]
pub enum Detector {
    Local(Arc<dyn LocalModel>),
    Remote(Arc<dyn RemoteModel>),
}

/// A model in this process. Its methods block, and run on the scanner's worker threads.
pub trait LocalModel: Send + Sync {
    /// Differs whenever a score or a window could: weights, adapter, labels, window settings.
    fn identity(&self) -> &str;

    fn calibrated_threshold(&self) -> Option<f64> {
        None
    }

    /// Whether the model knows channels and marks tokens, so that it reads each part of a turn by
    /// itself. Any other gets the turn as one text.
    fn reads_parts(&self) -> bool {
        false
    }

    /// Cuts `text` into windows, in order, that cover all of it. Text with no tokens has none.
    /// Long work calls [`Pace::pause`] every few milliseconds.
    fn plan(&self, text: &str, channel: Channel, pace: &Pace) -> Result<Vec<Window>, ScanError>;

    fn read(&self, ids: &[u32], channel: Channel) -> Result<Reading, ScanError>;
}

/// A model behind a network call. Dropping the future drops the call.
pub trait RemoteModel: Send + Sync {
    /// Differs whenever a score could.
    fn identity(&self) -> &str;

    /// The probability of `jailbreak`. [`Channel::Assistant`] means the response stage.
    fn ask<'a>(&'a self, text: &'a str, channel: Channel) -> BoxFuture<'a, Result<f64, ScanError>>;
}

#[derive(Debug)]
pub struct Window {
    /// Bytes of the original text.
    pub range: Range<usize>,
    /// May be left out of a cleared window that is neither the first nor the last.
    pub tokens: Tokens,
    pub skim: Skim,
}

#[derive(Debug, Default)]
pub struct Tokens {
    /// What [`LocalModel::read`] gets.
    pub ids: Vec<u32>,
    /// Each token's bytes in the original text. Empty for a model that marks no tokens.
    pub spans: Vec<Range<u32>>,
}

/// What a cheap first reading made of a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skim {
    None,
    /// Plainly harmless: it counts as read, with this score.
    Cleared(f64),
    /// Higher ones are read first.
    Suspicion(f32),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// The probability of `jailbreak`.
    pub score: f64,
    /// The runs of tokens that make the attack, if there is one. Empty means the whole window.
    pub marked: Vec<Range<usize>>,
}

/// Why a detector gave no answer. The message never holds scanned text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ScanError {
    pub failure: Failure,
    pub message: String,
}

impl ScanError {
    pub fn new(failure: Failure, message: impl ToString) -> Self {
        Self { failure, message: message.to_string() }
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(Failure::Unavailable, message)
    }
}
