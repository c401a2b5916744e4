//! Listeners, backends and the router's settings.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

use regex::Regex;

use super::Compiler;
use crate::{
    config::{self, Scheme, ServerTls, Timeout},
    keyword::RoutingInput,
    load::fault::Path,
    serving::*,
};

impl Compiler<'_> {
    pub(super) fn listeners(&mut self) -> Vec<Listener> {
        let written = || Path::default().each("listeners", &self.config.listeners);
        let (named, all) = (written(), written());
        self.unique("listener", named.filter_map(|(at, l)| Some((at, l.name.as_ref()?))));
        let mut listeners: Vec<Listener> = Vec::new();
        for (at, written) in all {
            let listener = self.listener(&at, written);
            let address = listener.address;
            if address.port() != 0 && listeners.iter().any(|other| other.address == address) {
                self.error(at.key("port"), format!("two listeners use {address}"));
            }
            listeners.push(listener);
        }
        if listeners.is_empty() { vec![Listener::default()] } else { listeners }
    }

    fn listener(&mut self, at: &Path, written: &config::Listener) -> Listener {
        let default = Listener::default();
        let ip = match written.address.as_deref() {
            None | Some("localhost") => Ok(IpAddr::from(Ipv4Addr::LOCALHOST)),
            Some(text) => text.parse().map_err(|_| format!("`{text}` is not an IP address")),
        };
        let timeout = match &written.timeout {
            None => Some(default.timeout),
            Some(Timeout::Seconds(seconds)) => Some(Duration::from_secs((*seconds).into())),
            Some(Timeout::WithUnit(text)) => humantime::parse_duration(text).ok(),
        };
        let timeout = timeout.filter(|timeout| !timeout.is_zero());
        let timeout = timeout.ok_or("`timeout` must be a duration above zero, such as `300s`");
        for (at, key) in at.each("api_keys", &written.api_keys) {
            if key.trim().is_empty() {
                self.error(at, "a key in `api_keys` is empty");
            }
        }
        let ip = self.or_error(at.key("address"), ip).unwrap_or(default.address.ip());
        Listener {
            address: (ip, written.port.unwrap_or(default.address.port())).into(),
            timeout: self.or_error(at.key("timeout"), timeout).unwrap_or(default.timeout),
            api_keys: written.api_keys.clone(),
            api_key_files: written.api_key_files.iter().map(|f| self.folder.join(f)).collect(),
            tls: written.tls.as_ref().map(|tls| ServerTls {
                cert_file: self.folder.join(&tls.cert_file),
                key_file: self.folder.join(&tls.key_file),
            }),
        }
    }

    pub(super) fn models(&mut self) -> BTreeMap<String, Model> {
        let (written, at) = (&self.config.providers.models, Path::of(&["providers"]));
        self.unique("model", at.each("models", written).map(|(at, model)| (at, &model.name)));
        let models = at.each("models", written).map(|(at, written)| {
            let backends = at.each("backend_refs", &written.backend_refs);
            let model = Model {
                id: written.provider_model_id.as_ref().unwrap_or(&written.name).clone(),
                api_format: written.api_format,
                backends: backends.filter_map(|(at, backend)| self.backend(&at, backend)).collect(),
            };
            (written.name.clone(), model)
        });
        models.collect()
    }

    fn backend(&mut self, at: &Path, written: &config::BackendRef) -> Option<Backend> {
        let scheme = if written.protocol == Some(Scheme::Https) { "https://" } else { "http://" };
        let mut endpoint = written.endpoint.clone();
        if !endpoint.contains("://") {
            endpoint.insert_str(0, scheme);
        } else if written.protocol.is_some() && !endpoint.starts_with(scheme) {
            self.error(at.key("protocol"), "`protocol` contradicts the scheme of `endpoint`");
        }
        let key = self.key(&at.key("auth"), written.auth.as_ref());
        let headers = self.headers(at, written.headers.clone());
        Some(Backend {
            base: self.or_error(at.key("endpoint"), endpoint.parse())?,
            provider: written.provider.clone(),
            key,
            delegated: written.auth.as_ref().is_some_and(|auth| auth.credential.is_some()),
            headers,
        })
    }

    pub(super) fn key(&mut self, at: &Path, auth: Option<&config::Auth>) -> Option<Key> {
        let auth = auth?;
        if let Some(name) = &auth.header {
            self.header(at.key("header"), name, auth.prefix.as_deref().unwrap_or_default());
        }
        let source = match (&auth.api_key_env, &auth.api_key_file, auth.credential) {
            (Some(name), None, None) => KeySource::Env(name.clone()),
            (None, Some(file), None) => KeySource::File(self.folder.join(file)),
            (None, None, Some(_)) if auth.header.is_none() && auth.prefix.is_none() => return None,
            _ => {
                let message = "`auth` needs exactly one of `api_key_env`, `api_key_file` and \
                               `credential: delegated`, and the last takes no `header` or `prefix`";
                self.error(at.clone(), message);
                return None;
            }
        };
        Some(Key { source, header: auth.header.clone(), prefix: auth.prefix.clone() })
    }

    pub(super) fn headers(
        &mut self,
        at: &Path,
        headers: BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        for (name, value) in &headers {
            self.header(at.key("headers").key(name), name, value);
        }
        headers
    }

    fn header(&mut self, at: Path, name: &str, value: &str) {
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if name.is_empty() || !name.chars().all(in_name) || value.contains(char::is_control) {
            self.error(at, format!("`{name}` and its value do not make a valid HTTP header"));
        }
    }

    pub(super) fn routing_input(&mut self) -> RoutingInput {
        let written = &self.config.global.router.routing_input;
        let at = Path::of(&["global", "router", "routing_input"]);
        for (at, block) in at.each("strip_blocks", &written.strip_blocks) {
            if block.start.is_empty() || block.end.is_empty() {
                self.error(at, "`start` and `end` must not be empty");
            }
        }
        let skip = at.each("skip_user_messages_matching", &written.skip_user_messages_matching);
        RoutingInput {
            skip: skip.filter_map(|(at, regex)| self.or_error(at, Regex::new(regex))).collect(),
            strip: written.strip_blocks.clone(),
        }
    }

    pub(super) fn pass_routes(&mut self) -> Vec<String> {
        let written = &self.config.global.router.pass_routes;
        for (at, route) in Path::of(&["global", "router"]).each("pass_routes", written) {
            if !route.starts_with('/') || route.contains('*') {
                self.error(
                    at,
                    format!("`{route}` must be the start of a path, such as `/v1/files`"),
                );
            }
        }
        written.iter().map(|route| route.trim_end_matches('/').into()).collect()
    }
}
