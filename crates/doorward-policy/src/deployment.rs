//! A validated detector: who it is, and how it is asked.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use url::Url;

use crate::{
    config::{ScanWindow, Stage},
    serving::Key,
};

/// The name of the built-in detector.
pub const PRIMARY: &str = "primary";

#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub provider: Provider,
    pub threshold: Option<f64>,
    pub timeout: Duration,
    pub window: ScanWindow,
    pub max_queue: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Provider {
    Builtin { adapter: Option<PathBuf>, skim: bool },
    Runtime(Runtime),
    Remote(Remote),
}

/// A user's ONNX classifier.
#[derive(Clone, Debug, PartialEq)]
pub struct Runtime {
    /// As written: a Hugging Face id unless `folder` exists.
    pub artifact: String,
    pub folder: PathBuf,
    pub revision: Option<String>,
    pub positive_labels: PositiveLabels,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub exchange: Exchange,
    pub endpoint: Url,
    pub key: Option<Key>,
    pub headers: BTreeMap<String, String>,
    pub max_retries: u32,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exchange {
    SystemOne { model: String },
    Classify { positive_labels: PositiveLabels },
}

/// The labels whose probabilities add up to the score. Letter case does not count.
#[derive(Clone, Debug, PartialEq)]
pub struct PositiveLabels(pub Vec<String>);

impl PositiveLabels {
    pub fn contains(&self, label: &str) -> bool {
        self.0.iter().any(|positive| positive.to_lowercase() == label.to_lowercase())
    }
}

impl Default for PositiveLabels {
    fn default() -> Self {
        Self(["jailbreak", "injection", "malicious"].map(String::from).into())
    }
}

impl Deployment {
    /// The threshold that the model's makers published, where we know it by name.
    pub fn published_threshold(&self) -> Option<f64> {
        match &self.provider {
            Provider::Remote(Remote { exchange: Exchange::SystemOne { model }, .. }) => {
                model.ends_with("vela3-fast").then_some(0.88)
            }
            _ => None,
        }
    }

    /// Where a rule without a predicate matches. `calibrated` is what the loaded model says of itself.
    pub fn default_threshold(&self, stage: Stage, calibrated: Option<f64>) -> f64 {
        let calibrated = calibrated.or(self.published_threshold());
        self.threshold.or(calibrated.filter(|_| stage == Stage::Request)).unwrap_or(0.5)
    }
}

impl ScanWindow {
    /// Tokens and overlap, given the detector's own. A default overlap shrinks with the window.
    pub fn or(self, tokens: usize, overlap: usize) -> (usize, usize) {
        let tokens = self.tokens.unwrap_or(tokens);
        (tokens, self.overlap.unwrap_or(overlap.min(tokens / 4)))
    }
}

/// A remote detector's default window and overlap, in tokens.
pub const REMOTE_WINDOW: (usize, usize) = (4096, 256);
/// The built-in detector's largest window and its overlap, in tokens.
pub const BUILTIN_WINDOW: (usize, usize) = (128, 32);
