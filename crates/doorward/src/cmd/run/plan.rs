//! Where a command would have sent its requests, and what makes it send them to us instead.

use std::{collections::BTreeMap, env, ffi::OsString, fs, io, path::Path, process::Command};

use anyhow::{Context, Result, anyhow, ensure};
use doorward_policy::serving::BaseUrl;
use doorward_server::Upstreams;
use tempfile::NamedTempFile;

use super::{
    claude, codex,
    words::{Agent, Words},
};

pub const OPENAI: &str = "https://api.openai.com/v1";
const ANTHROPIC: &str = "https://api.anthropic.com";
const OPENAI_VARIABLES: [&str; 2] = ["OPENAI_BASE_URL", "OPENAI_API_BASE"];
const ANTHROPIC_VARIABLE: &str = "ANTHROPIC_BASE_URL";
const PROXY_EXCEPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// Claude Code's ways to a model that ignore the base URL.
pub const DETOURS: [&str; 8] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_GATEWAY",
    "ANTHROPIC_UNIX_SOCKET",
];

pub type Variables = BTreeMap<String, String>;

pub struct Plan {
    pub upstreams: Upstreams,
    words: Words,
    /// Added to the command's environment.
    variables: Variables,
    /// Named on the command line, so it must outlive the command.
    _settings: Option<NamedTempFile>,
}

impl Plan {
    /// `ours` is the gateway's origin.
    pub fn new(command: Vec<OsString>, ours: String) -> Result<Self> {
        let mut words = Words::new(command)?;
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let mut theirs: Variables = env::vars_os().map(|(k, v)| (text(k), text(v))).collect();
        let mut claude = None;
        if words.agent == Some(Agent::Claude) {
            claude = Some(claude::Settings::load(&mut words, &mut theirs)?);
        }
        if words.agent != Some(Agent::Codex) {
            refuse_detours(&theirs, "is set")?;
        }

        let mut variables = proxy_exceptions(&theirs);
        variables.insert(ANTHROPIC_VARIABLE.into(), ours.clone());
        let ours = format!("{ours}/v1");
        let usual = openai_base(&theirs)?;
        let openai = match words.agent {
            Some(Agent::Codex) => codex::redirect(&mut words, &ours)?,
            _ => usual.clone(),
        };
        // Or else a program that Codex starts would send its OpenAI key to Codex's provider.
        if openai == usual {
            variables.extend(OPENAI_VARIABLES.map(|name| (name.into(), ours.clone())));
        }
        let upstreams =
            Upstreams { openai: Some(openai), anthropic: Some(anthropic_base(&theirs)?) };
        let _settings = claude.map(|claude| claude.pin(&variables, &mut words)).transpose()?;
        Ok(Self { upstreams, words, variables, _settings })
    }

    pub fn command(&self) -> Command {
        let mut command = self.words.program();
        command.args(&self.words.arguments).envs(&self.variables);
        command
    }
}

pub fn refuse_detours(variables: &Variables, place: &str) -> Result<()> {
    let is_on = |value: &str| !["0", "false", "no", "off"].contains(&&*value.to_lowercase());
    match DETOURS.iter().find(|name| value(variables, name).is_some_and(is_on)) {
        Some(name) => Err(anyhow!("{name} {place}, so Claude Code would go around the gateway")),
        None => Ok(()),
    }
}

fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

pub fn base(url: &str, source: &str) -> Result<BaseUrl> {
    BaseUrl::verbatim(url.trim_end_matches('/')).map_err(|why| anyhow!("{source}: {why}"))
}

fn openai_base(variables: &Variables) -> Result<BaseUrl> {
    let read = |name| value(variables, name).map(|url| base(url, name)).transpose();
    let [new, old] = OPENAI_VARIABLES;
    let bases = (read(new)?, read(old)?);
    ensure!(
        !matches!(&bases, (Some(one), Some(other)) if one != other),
        "{new} and {old} differ, and a key could reach the wrong one: unset one of them"
    );
    bases.0.or(bases.1).map_or_else(|| base(OPENAI, new), Ok)
}

/// Anthropic's clients add `/v1` to their base. Some others expect it to be there.
fn anthropic_base(variables: &Variables) -> Result<BaseUrl> {
    let url = value(variables, ANTHROPIC_VARIABLE).unwrap_or(ANTHROPIC).trim_end_matches('/');
    base(&format!("{}/v1", url.strip_suffix("/v1").unwrap_or(url)), ANTHROPIC_VARIABLE)
}

/// Clients send even loopback to a proxy, and differ in which spelling of the exceptions they read.
fn proxy_exceptions(variables: &Variables) -> Variables {
    let any = PROXY_EXCEPTIONS.iter().find_map(|name| value(variables, name));
    let extended = |name: &str| match value(variables, name).or(any) {
        None => "127.0.0.1".into(),
        // It means every host only when it stands alone.
        Some("*") => "*".into(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
    };
    PROXY_EXCEPTIONS.map(|name| (name.into(), extended(name))).into()
}

/// An agent's settings file, if there is one.
pub fn read_settings(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').into())),
        Err(e) if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}
