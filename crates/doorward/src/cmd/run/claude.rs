//! Claude Code. The `env` of its settings files outranks its environment, and `--settings` outranks
//! them all but the managed ones. So that option carries our address.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

use super::{
    plan::{DETOURS, Variables, read_settings, refuse_detours},
    words::Words,
};

/// They hand the work to a process that we did not start, or that outlives us.
const ELSEWHERE: [&str; 4] = ["--bg", "--background", "--cloud", "--tmux"];
const ELSEWHERE_COMMANDS: [&str; 4] = ["agents", "attach", "respawn", "ultrareview"];
const MANAGED: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];
/// We call the backend with our own environment, which these would not be part of.
const PROXIES: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];

/// What the user gave to `--settings`. Only the last such option counts, so ours must include it.
pub struct Settings(Map<String, Value>);

impl Settings {
    /// Lays the `env` of each settings file over `variables`, as Claude Code would.
    pub fn load(words: &mut Words, variables: &mut Variables) -> Result<Self> {
        let first = words.arguments.first().and_then(|word| word.to_str());
        let command = first.filter(|word| ELSEWHERE_COMMANDS.contains(word));
        if let Some(word) = words.find(&ELSEWHERE).or(command) {
            bail!(
                "with `{word}`, Claude Code works in another process, out of the gateway's reach"
            );
        }
        for file in managed_files() {
            let managed = env_of(&read(&file)?);
            refuse_detours(&managed, &format!("is set in {}", file.display()))?;
            ensure!(
                !managed.contains_key("ANTHROPIC_BASE_URL"),
                "{} fixes ANTHROPIC_BASE_URL, so Claude Code would go around the gateway",
                file.display()
            );
        }

        let inherited = variables.clone();
        let (own, project) = files(words)?;
        for file in own {
            variables.extend(env_of(&read(&file)?));
        }
        let mut cloned = Variables::new();
        for file in project {
            cloned.extend(env_of(&read(&file)?));
        }
        let given = match words.take(&["--settings"]).pop() {
            Some(json) if json.trim_start().starts_with('{') => {
                serde_json::from_str(&json).context("--settings is not a JSON object")?
            }
            Some(file) if !Path::new(&file).exists() => bail!("--settings: there is no {file}"),
            Some(file) => read(Path::new(&file))?,
            None => Map::new(),
        };
        variables.extend(env_of(&given));
        // Claude Code asks before it trusts a folder. We cannot, so a repository's settings must not
        // choose who gets the user's key.
        for name in ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE"] {
            ensure!(
                cloned.get(name).is_none_or(|url| variables.get(name) == Some(url)),
                "this project's .claude settings set {name}, which says who gets your key: \
                 if you trust the address, export the same value"
            );
        }
        variables.extend(cloned.into_iter().chain(env_of(&given)));
        for name in PROXIES {
            ensure!(
                variables.get(name) == inherited.get(name),
                "Claude Code's settings set {name}, but the gateway makes the calls now, and reads \
                 only its own environment: export the same value"
            );
        }
        Ok(Self(given))
    }

    /// Makes `variables` final, also against a settings file that changes during the session.
    /// A file keeps the user's own settings, which may hold a key, out of the process list.
    pub fn pin(mut self, variables: &Variables, words: &mut Words) -> Result<NamedTempFile> {
        let mut env = env_of(&self.0);
        env.extend(DETOURS.map(|name| (name.into(), String::new())));
        env.extend(variables.clone());
        self.0.insert("env".into(), env.into_iter().collect());
        let mut file = tempfile::Builder::new().prefix("doorward-").suffix(".json").tempfile()?;
        file.write_all(Value::Object(self.0).to_string().as_bytes())?;
        words.prepend(["--settings".as_ref(), file.path().as_os_str()]);
        Ok(file)
    }
}

/// The user's files and the project's, each from the weakest to the strongest.
fn files(words: &Words) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let sources = words.values(&["--setting-sources"]).pop();
    let reads = |source| sources.as_ref().is_none_or(|list| list.contains(source));
    let (home, here) = (env::home_dir().unwrap_or_default(), env::current_dir()?);
    let moved = env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from);
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);

    let mut own = vec![moved.as_ref().unwrap_or(&home).join(".claude.json")];
    own.extend(reads("user").then(|| moved.unwrap_or(home.join(".claude")).join("settings.json")));
    let mut project = Vec::from_iter(reads("project").then(|| here.join(".claude/settings.json")));
    if reads("local") {
        project.extend([&*here, root].map(|folder| folder.join(".claude/settings.local.json")));
    }
    Ok((own, project))
}

fn managed_files() -> impl Iterator<Item = PathBuf> {
    MANAGED.iter().map(Path::new).flat_map(|folder| {
        let parts = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
        let parts = parts.map(|entry| entry.path());
        let parts = parts.filter(|file| file.extension().is_some_and(|end| end == "json"));
        parts.chain([folder.join("managed-settings.json")])
    })
}

fn read(file: &Path) -> Result<Map<String, Value>> {
    let Some(text) = read_settings(file)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(Map::new());
    };
    serde_json::from_str(&text).with_context(|| {
        format!("cannot tell where Claude Code sends its requests: {}", file.display())
    })
}

fn env_of(settings: &Map<String, Value>) -> Variables {
    let env = settings.get("env").and_then(Value::as_object).into_iter().flatten();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    env.filter(|(_, value)| !value.is_null()).map(|(k, v)| (k.clone(), text(v))).collect()
}
