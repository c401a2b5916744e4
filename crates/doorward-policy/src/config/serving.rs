//! Listeners, backends and request handling as written.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Listener {
    pub name: Option<String>,
    /// An IP address. Default: 127.0.0.1.
    pub address: Option<String>,
    /// Default: 8899.
    pub port: Option<u16>,
    /// How long a backend may stay silent, such as `300s`. Default: 30 minutes.
    pub timeout: Option<Timeout>,
    /// Keys of which a caller must present one.
    pub api_keys: Vec<String>,
    /// Files with one such key a line.
    pub api_key_files: Vec<PathBuf>,
    pub tls: Option<ServerTls>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Timeout {
    Seconds(u32),
    WithUnit(String),
}

/// PEM files.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerTls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

/// The models that requests go on to.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Providers {
    pub defaults: ProviderDefaults,
    pub models: Vec<Model>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderDefaults {
    /// Where a request to an entrypoint goes when no decision routes it.
    pub model: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub name: String,
    /// The name that the backend knows. Default: `name`.
    pub provider_model_id: Option<String>,
    /// Default: the backend takes whatever the caller speaks.
    pub api_format: Option<ApiFormat>,
    /// Tried in order until one accepts the connection. Default: `--upstream`.
    #[serde(default)]
    pub backend_refs: Vec<BackendRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApiFormat {
    Openai,
    Responses,
    Anthropic,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackendRef {
    pub name: Option<String>,
    /// The kind of server. `anthropic` takes its key in `x-api-key`, any other as a bearer token.
    pub provider: Option<String>,
    /// A URL or `host:port`, with or without a trailing `/v1`.
    pub endpoint: String,
    /// The scheme of an `endpoint` that has none. Default: `http`.
    pub protocol: Option<Scheme>,
    pub auth: Option<Auth>,
    /// Sent with every request.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    /// The header that carries the key. Default: the protocol's usual one.
    pub header: Option<String>,
    /// What stands before the key. Default: `Bearer` in `Authorization`, else nothing.
    pub prefix: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key_file: Option<PathBuf>,
    /// `delegated`: a backend gets the caller's own credentials.
    pub credential: Option<Credential>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    Delegated,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entrypoint {
    pub model_names: Vec<String>,
    pub recipe: String,
    /// This recipe also guards every other model name.
    #[serde(default)]
    pub default: bool,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Router {
    pub routing_input: RoutingInput,
    pub limits: Limits,
    /// Path prefixes to forward unscanned, such as `/v1/files`.
    pub pass_routes: Vec<String>,
    /// The file that `doorward allow` writes. Default: `doorward/allow.txt` in the user's
    /// configuration folder.
    pub allow_list: Option<PathBuf>,
}

/// What keywords do not read. Jailbreak rules still read it.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoutingInput {
    /// Regular expressions.
    pub skip_user_messages_matching: Vec<String>,
    pub strip_blocks: Vec<StripBlock>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StripBlock {
    pub start: String,
    pub end: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest request body after decoding. Default: 32 MiB.
    #[schemars(range(min = 1, max = 1_073_741_824))]
    pub max_body_bytes: usize,
    /// The deepest JSON nesting. Default: 128.
    #[schemars(range(min = 1, max = 256))]
    pub max_json_depth: usize,
    /// The largest answer that a response guard holds. Default: 64 MiB.
    #[schemars(range(min = 1, max = 1_073_741_824))]
    pub max_held_bytes: usize,
    /// All bodies in memory together; beyond it callers are asked to retry. Default: a sixteenth of
    /// the memory that the process may use, and at most 512 MiB.
    #[schemars(range(min = 1))]
    pub max_buffered_bytes: Option<usize>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_body_bytes: 32 << 20,
            max_json_depth: 128,
            max_held_bytes: 64 << 20,
            max_buffered_bytes: None,
        }
    }
}
