//! Signals, decisions and plugins as written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Bindings;

/// One policy: what to detect, and what to do about it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub signals: Signals,
    #[serde(default)]
    pub decisions: Vec<Decision>,
    /// Plugins that every decision inherits. They also apply when no decision wins.
    #[serde(default)]
    pub plugins: Vec<Plugin>,
    #[serde(default)]
    pub model_bindings: Bindings,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Signals {
    pub jailbreak: Vec<JailbreakRule>,
    pub keywords: Vec<KeywordRule>,
}

/// Asks a detector whether text is a prompt injection or jailbreak attempt.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JailbreakRule {
    pub name: String,
    pub description: Option<String>,
    /// Default: `gte` the deployment's threshold.
    pub predicate: Option<Predicate>,
    #[serde(default)]
    pub stage: Stage,
    pub input: Option<Input>,
    /// What content that is not text (an image, a PDF, server-held history) does. Default: `pass`.
    pub on_unread: Option<OnUnread>,
    #[serde(default)]
    pub on_unscanned: OnUnscanned,
    /// With `best_effort`, the share of windows under which the rule is unknown.
    #[schemars(range(min = 0, max = 1))]
    pub min_coverage: Option<f64>,
    /// What an unknown request-stage rule reports. Default: `match`.
    pub on_unknown: Option<OnUnknown>,
    /// The deployment that answers.
    pub deployment: Option<String>,
    /// The deadline for the whole scan.
    #[schemars(range(min = 1))]
    pub timeout_ms: Option<u64>,
}

/// Bounds on the probability of `jailbreak`: `gte` or `gt`, with an optional `lte` or `lt`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Predicate {
    #[schemars(range(min = 0, max = 1))]
    pub gte: Option<f64>,
    #[schemars(range(min = 0, max = 1))]
    pub gt: Option<f64>,
    #[schemars(range(min = 0, max = 1))]
    pub lte: Option<f64>,
    #[schemars(range(min = 0, max = 1))]
    pub lt: Option<f64>,
}

/// Whether a rule reads the request or the model's answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Request,
    Response,
}

/// What a request-stage rule reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// Read earlier turns too.
    pub history: bool,
    /// Read what users wrote.
    pub request: bool,
    /// Read tool results and documents.
    pub tool_results: bool,
    /// Read tool names, descriptions and schemas.
    pub tool_definitions: bool,
}

impl Default for Input {
    fn default() -> Self {
        Self { history: false, request: true, tool_results: true, tool_definitions: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnUnread {
    Pass,
    Match,
}

/// What a rule reports when only part of the input was read, without a hit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnUnscanned {
    #[default]
    BestEffort,
    Match,
    NoMatch,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnUnknown {
    Match,
    NoMatch,
}

/// Looks for words in the last user message.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeywordRule {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub operator: KeywordOperator,
    pub keywords: Vec<String>,
    #[serde(default)]
    pub case_sensitive: bool,
    #[serde(default)]
    pub method: KeywordMethod,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum KeywordOperator {
    And,
    #[default]
    Or,
    Nor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeywordMethod {
    #[default]
    Literal,
    Regex,
}

/// What to do with a request when `rules` holds.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub name: String,
    pub description: Option<String>,
    /// The highest wins.
    #[serde(default)]
    pub priority: i64,
    /// Without it the decision is a catch-all.
    pub rules: Option<Condition>,
    /// The model that gets the request: the first listed.
    #[serde(default, rename = "modelRefs")]
    pub model_refs: Vec<ModelRef>,
    #[serde(default)]
    pub plugins: Vec<Plugin>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelRef {
    pub model: String,
}

/// A leaf (`type`, `name`, `predicate`) or a group (`operator`, `conditions`).
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    #[serde(rename = "type")]
    pub signal: Option<SignalType>,
    pub name: Option<String>,
    /// Replaces the rule's predicate in this leaf.
    pub predicate: Option<Predicate>,
    pub operator: Option<Operator>,
    pub conditions: Option<Vec<Condition>>,
    /// At the root of a decision's `rules`: use three-valued logic, and resolve an unknown so.
    pub on_unknown: Option<Unresolved>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SignalType {
    Jailbreak,
    Keyword,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operator {
    And,
    Or,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unresolved {
    Match,
    NoMatch,
    FailRequest,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Plugin {
    /// Answers without calling a backend.
    FastResponse {
        #[serde(default)]
        configuration: FastResponse,
    },
    /// Cuts the flagged passages out of the request, and lets it go on.
    Redact {
        #[serde(default)]
        configuration: Redact,
    },
    /// Removes tools from the request.
    Tools {
        #[serde(default)]
        configuration: Tools,
    },
    /// Adds or replaces the system prompt.
    SystemPrompt {
        #[serde(default)]
        configuration: SystemPrompt,
    },
    /// Judges the model's answer.
    ResponseGuard {
        #[serde(default)]
        configuration: ResponseGuard,
    },
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FastResponse {
    /// `false` cancels an inherited plugin.
    pub enabled: Option<bool>,
    pub message: Option<String>,
    /// Answer with HTTP 400 instead of an ordinary reply.
    pub block: bool,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Redact {
    /// `false` cancels an inherited plugin.
    pub enabled: Option<bool>,
    /// What stands in place of a passage. `{id}` becomes the passage's id.
    pub notice: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// `false` cancels an inherited plugin.
    pub enabled: Option<bool>,
    pub policy: Option<ToolPolicy>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolPolicy {
    pub mode: ToolMode,
    /// With `filtered`, keep only these.
    #[serde(default)]
    pub allow_tools: Vec<String>,
    /// With `filtered`, remove these.
    #[serde(default)]
    pub block_tools: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolMode {
    Passthrough,
    Filtered,
    None,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SystemPrompt {
    /// `false` cancels an inherited plugin.
    pub enabled: Option<bool>,
    pub system_prompt: Option<String>,
    pub mode: PromptMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptMode {
    #[default]
    Insert,
    Replace,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResponseGuard {
    /// `false` cancels an inherited plugin.
    pub enabled: Option<bool>,
    /// Read in order; the first block ends it.
    pub rules: Vec<GuardRule>,
    /// What to do when the answer could not be judged. Default: each rule's own action.
    pub on_unknown: Option<GuardAction>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GuardRule {
    pub when: Condition,
    pub action: GuardAction,
    /// With `annotate`, also put a note at the head of the answer.
    #[serde(default)]
    pub details: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardAction {
    Block,
    Annotate,
    None,
}
