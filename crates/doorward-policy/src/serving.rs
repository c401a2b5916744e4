//! Where requests come in, and where they go on to.

use std::{
    collections::BTreeMap,
    fmt,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use url::Url;

use crate::config::{ApiFormat, ServerTls};

/// Headers that carry a caller's or a backend's key.
pub const CREDENTIAL_HEADERS: [&str; 5] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key", "cookie"];

#[derive(Clone, PartialEq, Eq)]
pub struct Listener {
    pub address: SocketAddr,
    /// How long a backend may stay silent.
    pub timeout: Duration,
    pub api_keys: Vec<String>,
    pub api_key_files: Vec<PathBuf>,
    pub tls: Option<ServerTls>,
}

impl Listener {
    pub fn has_keys(&self) -> bool {
        !self.api_keys.is_empty() || !self.api_key_files.is_empty()
    }
}

impl Default for Listener {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 8899).into(),
            timeout: Duration::from_secs(30 * 60),
            api_keys: Vec::new(),
            api_key_files: Vec::new(),
            tls: None,
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("address", &self.address).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    /// The name that its backends know.
    pub id: String,
    pub api_format: Option<ApiFormat>,
    pub backends: Vec<Backend>,
}

#[derive(Clone, Debug)]
pub struct Backend {
    pub base: BaseUrl,
    pub provider: Option<String>,
    pub key: Option<Key>,
    /// The caller's credentials go with the request.
    pub delegated: bool,
    pub headers: BTreeMap<String, String>,
}

impl Backend {
    pub(crate) fn holds_key(&self) -> bool {
        let is_key = |name: &String| CREDENTIAL_HEADERS.contains(&&*name.to_ascii_lowercase());
        self.key.is_some() || self.headers.keys().any(is_key)
    }
}

/// A key that we present, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub source: KeySource,
    pub header: Option<String>,
    pub prefix: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySource {
    Env(String),
    File(PathBuf),
}

impl Key {
    /// The header's name and value, where `usual` is the header that the server's kind expects.
    pub fn header<'a>(&'a self, usual: &'a str, secret: &str) -> (&'a str, String) {
        let name = self.header.as_deref().unwrap_or(usual);
        let bearer = if name.eq_ignore_ascii_case("authorization") { "Bearer" } else { "" };
        let prefix = self.prefix.as_deref().unwrap_or(bearer);
        let gap = if prefix.ends_with(char::is_alphanumeric) { " " } else { "" };
        (name, format!("{prefix}{gap}{secret}"))
    }
}

/// The URL that a route's path, less its `/v1`, is appended to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaseUrl(Url);

impl BaseUrl {
    /// A base that is used as it stands, the way OpenAI clients use theirs.
    pub fn verbatim(text: &str) -> Result<Self, String> {
        http_url(text).map(Self)
    }

    /// `path` starts with `/v1/`, or else is taken from the root that `/v1` hangs on.
    pub fn join(&self, path: &str, query: Option<&str>) -> Url {
        let mut url = self.0.clone();
        let base = self.0.path().trim_end_matches('/');
        match path.strip_prefix("/v1/") {
            Some(rest) => url.set_path(&format!("{base}/{rest}")),
            None => url.set_path(&format!("{}{path}", base.strip_suffix("/v1").unwrap_or(base))),
        }
        match (self.0.query(), query) {
            (Some(ours), Some(theirs)) => url.set_query(Some(&format!("{ours}&{theirs}"))),
            (ours, theirs) => url.set_query(ours.or(theirs)),
        }
        url
    }
}

/// Adds `/v1` unless the path ends in a version, as `/v4` and `/v1beta/openai` do.
impl FromStr for BaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut url = http_url(text)?;
        let path = url.path().trim_end_matches('/').to_owned();
        let last = path.trim_end_matches("/openai").rsplit('/').next().unwrap_or_default();
        if !matches!(last.as_bytes(), [b'v', b'0'..=b'9', ..]) {
            url.set_path(&format!("{path}/v1"));
        }
        Ok(Self(url))
    }
}

/// Without the query, which may hold a key.
impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path())
    }
}

pub(crate) fn http_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err("a URL must not hold credentials: use `auth` or `headers`".into())
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err(format!("`{text}` must start with http:// or https://"))
        }
        Err(error) => Err(format!("`{text}` is not a URL: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_works_with_or_without_its_version() {
        for (base, expected) in [
            ("http://h:1", "http://h:1/v1/messages?beta=true"),
            ("http://h:1/v1/", "http://h:1/v1/messages?beta=true"),
            ("https://h/anthropic", "https://h/anthropic/v1/messages?beta=true"),
            ("https://h/api/paas/v4", "https://h/api/paas/v4/messages?beta=true"),
            ("https://h/v1beta/openai/", "https://h/v1beta/openai/messages?beta=true"),
            ("https://h/v1/acct/openai", "https://h/v1/acct/openai/v1/messages?beta=true"),
            ("https://h/v1?api-version=2", "https://h/v1/messages?api-version=2&beta=true"),
        ] {
            let url = base.parse::<BaseUrl>().unwrap().join("/v1/messages", Some("beta=true"));
            assert_eq!(url.as_str(), expected);
        }
    }

    #[test]
    fn a_key_gets_the_prefix_that_its_header_expects() {
        let key = |header: Option<&str>, prefix: Option<&str>| Key {
            source: KeySource::Env("K".into()),
            header: header.map(Into::into),
            prefix: prefix.map(Into::into),
        };
        assert_eq!(key(None, None).header("authorization", "k").1, "Bearer k");
        assert_eq!(key(Some("X-Key"), None).header("authorization", "k"), ("X-Key", "k".into()));
        assert_eq!(key(None, Some("Token")).header("authorization", "k").1, "Token k");
        assert_eq!(key(None, Some("Token ")).header("authorization", "k").1, "Token k");
        assert_eq!(key(None, Some("")).header("authorization", "k").1, "k");
    }
}
