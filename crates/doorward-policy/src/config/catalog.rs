//! Detectors as written.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Auth;

/// The detectors that can answer a jailbreak rule.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelCatalog {
    /// Detectors by name. `primary` is the built-in one unless it is defined here.
    pub deployments: BTreeMap<String, Deployment>,
    pub bindings: Bindings,
    pub system: System,
    /// The cap on every scan's deadline. Default: 45000.
    #[schemars(range(min = 1, max = 86_400_000))]
    pub signal_timeout_ms: Option<u64>,
    pub on_signal_overload: OnOverload,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bindings {
    /// The deployment for jailbreak rules that name none.
    pub jailbreak: Option<Binding>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Binding {
    Name(String),
    Named(NamedDeployment),
}

impl Binding {
    pub fn name(&self) -> &str {
        let (Self::Name(name) | Self::Named(NamedDeployment { deployment: name })) = self;
        name
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedDeployment {
    pub deployment: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct System {
    /// The deployment that answers when no rule or binding names one.
    pub decision_model: Option<Binding>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnOverload {
    pub action: OverloadAction,
}

/// What a request gets when only a detector's overload stands in its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverloadAction {
    #[default]
    Refuse,
    Retry,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    pub provider: DeploymentProvider,
    /// The score at which rules without a predicate match.
    #[schemars(range(min = 0, max = 1))]
    pub threshold: Option<f64>,
    /// The deadline for a whole scan.
    #[schemars(range(min = 1))]
    pub timeout_ms: Option<u64>,
    #[serde(default)]
    pub scan_window: ScanWindow,
    /// How many scans may wait for this detector before it counts as overloaded. Default: 4096.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_queue: Option<usize>,
    /// `builtin`: a file from `doorward tune`.
    pub adapter: Option<PathBuf>,
    /// `builtin`: `false` sends every window to the encoder.
    pub skim: Option<bool>,
    /// `model_runtime`: a folder, or a Hugging Face id.
    pub artifact: Option<String>,
    /// `model_runtime`: a Hugging Face branch, tag or commit.
    pub revision: Option<String>,
    /// `model_runtime`, `classify`: the labels whose probabilities add up to the score.
    pub positive_labels: Option<Vec<String>>,
    /// `systemone`, `classify`: the exact URL.
    pub endpoint: Option<String>,
    /// `systemone`: the model's name.
    pub model: Option<String>,
    pub auth: Option<Auth>,
    /// Sent with every call to a remote detector.
    pub headers: Option<BTreeMap<String, String>>,
    /// Further tries of a failed call, inside the deadline. Default: 0.
    #[schemars(range(max = 100))]
    pub max_retries: Option<u32>,
    pub tls: Option<ClientTls>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeploymentProvider {
    #[default]
    Builtin,
    ModelRuntime,
    Systemone,
    Classify,
}

/// How long input is cut. Each detector has its own defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScanWindow {
    #[schemars(range(min = 4, max = 16_777_216))]
    pub tokens: Option<usize>,
    /// Tokens that neighbouring windows share.
    #[schemars(range(max = 16_777_216))]
    pub overlap: Option<usize>,
    /// Windows of one scan that are read at once.
    #[schemars(range(min = 1, max = 1024))]
    pub max_parallel: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientTls {
    /// PEM certificates to trust beside the system's.
    pub ca_file: PathBuf,
}
