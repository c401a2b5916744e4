//! Codex. It ignores `OPENAI_BASE_URL` and takes its provider from layers of TOML, of which `-c`
//! outranks all but the managed one. So that option carries our address.

use std::{
    env,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Result, anyhow, bail, ensure};
use doorward_policy::serving::BaseUrl;
use toml::{Table, Value};

use super::{
    plan::{OPENAI, base, read_settings},
    words::Words,
};

const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";
const SYSTEM: &str = "/etc/codex/config.toml";
const MANAGED: [&str; 2] = ["/etc/codex/managed_config.toml", "/etc/codex/requirements.toml"];
/// They hand the work to a process that we did not start.
const ELSEWHERE: [&str; 6] = ["--cloud", "--remote", "agents", "cloud", "queue", "remote-control"];
/// They choose a provider whose address `-c` cannot change.
const LOCAL: [&str; 2] = ["--oss", "--local-provider"];

/// Points Codex's provider at `ours`, and gives the base URL that it had.
pub fn redirect(words: &mut Words, ours: &str) -> Result<BaseUrl> {
    if let Some(word) = words.find(&ELSEWHERE) {
        bail!("with `{word}`, Codex works in another process, out of the gateway's reach");
    }
    let own_provider = "define a provider with a `base_url` in config.toml, and choose that";
    if let Some(word) = words.find(&LOCAL) {
        bail!("with `{word}`, Codex would go around the gateway: {own_provider}");
    }
    // Codex may take them before or after its subcommand. Gathered in one place, ours comes last.
    let mut overrides = words.take(&["-c", "--config"]);
    let config = Config::load(words, &overrides)?;

    let provider = config.text(&["model_provider"]).unwrap_or("openai");
    let key = match provider {
        "openai" => vec!["openai_base_url"],
        _ => vec!["model_providers", provider, "base_url"],
    };
    let (name, written) = (key.join("."), config.text(&key));
    ensure!(
        provider == "openai" || written.is_some() && config.is_plain(provider),
        "Codex's provider `{provider}` cannot be pointed at the gateway: {own_provider}"
    );
    for file in MANAGED {
        let managed = Config(vec![read(Path::new(file))?]);
        let sets = managed.text(&key).is_some()
            || managed.text(&["model_provider"]).is_some_and(|fixed| fixed != provider);
        ensure!(!sets, "{file} fixes Codex's provider, so it would go around the gateway");
    }
    let theirs = match written {
        Some(url) => url,
        None if !uses_chatgpt(words) => OPENAI,
        None if config.text(&["chatgpt_base_url"]).is_none() => CHATGPT,
        None => bail!(
            "with `chatgpt_base_url`, doorward cannot tell where Codex sends its requests: \
             set `openai_base_url` too"
        ),
    };

    overrides.push(format!("{name}=\"{ours}\""));
    words.prepend(overrides.iter().flat_map(|pair| ["-c", pair]));
    base(theirs, &name)
}

/// Codex is asked, since its login may be in the system's keyring.
fn uses_chatgpt(words: &Words) -> bool {
    let has_key = env::var_os("CODEX_API_KEY").is_some_and(|key| !key.is_empty());
    if has_key && words.find(&["exec", "e", "review"]).is_some() {
        return false;
    }
    let status = words.program().args(["login", "status"]).stdin(Stdio::null()).output();
    status.is_ok_and(|status| {
        String::from_utf8_lossy(&[status.stdout, status.stderr].concat()).contains("using ChatGPT")
    })
}

/// From the weakest layer to the strongest. A project's own file cannot choose the provider.
struct Config(Vec<Table>);

impl Config {
    fn load(words: &Words, overrides: &[String]) -> Result<Self> {
        let home = env::var_os("CODEX_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = home.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".codex"));
        let mut files = vec![PathBuf::from(SYSTEM)];
        if words.find(&["--ignore-user-config"]).is_none() {
            files.push(home.join("config.toml"));
            let profile = words.values(&["-p", "--profile"]).pop();
            files.extend(profile.map(|name| home.join(format!("{name}.config.toml"))));
        }
        let layers = files.iter().map(|file| read(file));
        let overrides = overrides.iter().filter_map(|pair| layer(pair)).map(Ok);
        Ok(Self(layers.chain(overrides).collect::<Result<_>>()?))
    }

    fn get(&self, key: &[&str]) -> Option<&Value> {
        let (first, rest) = key.split_first()?;
        let mut tops = self.0.iter().rev().filter_map(|layer| layer.get(*first));
        tops.find_map(|top| rest.iter().try_fold(top, |value, name| value.get(name)))
    }

    fn text(&self, key: &[&str]) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// Whether `-c` can name the provider, and its requests are not signed for one host.
    fn is_plain(&self, provider: &str) -> bool {
        !provider.contains(['.', '='])
            && !provider.starts_with("amazon-bedrock")
            && self.get(&["model_providers", provider, "aws"]).is_none()
    }
}

/// One `-c key.path=value`. A value that is not TOML is a string.
fn layer(pair: &str) -> Option<Table> {
    let (key, text) = pair.split_once('=')?;
    let text = text.trim();
    let value = text.parse().unwrap_or_else(|_| Value::from(text.trim_matches(['"', '\''])));
    let nest = |value, name: &str| Value::Table(Table::from_iter([(name.into(), value)]));
    key.trim().rsplit('.').fold(value, nest).as_table().cloned()
}

/// The error leaves out the offending line, which may hold a key.
fn read(file: &Path) -> Result<Table> {
    read_settings(file)?.unwrap_or_default().parse().map_err(|error: toml::de::Error| {
        let (file, why) = (file.display(), error.message());
        anyhow!("cannot tell where Codex sends its requests: {file}: {why}")
    })
}
