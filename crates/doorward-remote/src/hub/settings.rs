//! The environment variables that Hugging Face's own tools honour.

use std::{path::PathBuf, time::Duration};

use http::HeaderValue;
use url::Url;

const ENDPOINT: &str = "https://huggingface.co";
const SILENCE: Duration = Duration::from_secs(30);

pub struct Settings {
    pub cache: PathBuf,
    pub endpoint: Url,
    pub authorization: Option<HeaderValue>,
    pub offline: bool,
    /// How long the hub may send nothing.
    pub silence: Duration,
}

impl Settings {
    pub fn read(environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, String> {
        let variable = |name: &str| environment(name).filter(|value| !value.trim().is_empty());
        let user_home = variable("HOME").or_else(|| variable("USERPROFILE")).map(PathBuf::from);
        let path = |name: &str| {
            let path = PathBuf::from(variable(name)?);
            let expanded = path
                .strip_prefix("~")
                .ok()
                .zip(user_home.as_ref())
                .map(|(rest, home)| home.join(rest));
            Some(expanded.unwrap_or(path))
        };
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(user_home.as_ref()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let cache = path("HF_HUB_CACHE").or_else(|| Some(home.as_ref()?.join("hub")));

        let token_file = path("HF_TOKEN_PATH").or_else(|| Some(home?.join("token")));
        let token = variable("HF_TOKEN").or_else(|| std::fs::read_to_string(token_file?).ok());
        let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty());

        let endpoint = Url::parse(variable("HF_ENDPOINT").as_deref().unwrap_or(ENDPOINT)).ok();
        let is_on =
            |value: String| ["1", "on", "true", "yes"].contains(&value.to_lowercase().as_str());
        let seconds =
            variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Ok(Self {
            cache: cache.ok_or("there is no home folder to keep models in; set HF_HOME")?,
            endpoint: endpoint
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or("HF_ENDPOINT must be an http or https URL")?,
            authorization: token.map(bearer).transpose()?,
            offline: variable("HF_HUB_OFFLINE").is_some_and(is_on),
            silence: seconds.map_or(SILENCE, |seconds| Duration::from_secs(seconds.max(1).into())),
        })
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    let value = HeaderValue::try_from(format!("Bearer {token}"));
    let mut value = value.map_err(|_| "the Hugging Face token must be one line of text")?;
    value.set_sensitive(true);
    Ok(value)
}
