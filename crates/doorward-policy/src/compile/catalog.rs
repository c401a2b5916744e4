//! Deployments, and which of them answers.

use std::{collections::BTreeMap, time::Duration};

use super::Compiler;
use crate::{
    config::{self, DeploymentProvider as Kind},
    deployment::*,
    load::fault::Path,
    serving::http_url,
};

const SIGNAL_TIMEOUT_MS: u64 = 45_000;
const MAX_QUEUE: usize = 4096;

impl<'a> Compiler<'a> {
    pub(super) fn deployments(&mut self) -> BTreeMap<String, Deployment> {
        let catalog = &self.config.global.model_catalog;
        let at = Path::of(&["global", "model_catalog"]);
        let builtin = self.deployment(&at, &config::Deployment::default());
        let mut deployments = BTreeMap::from([(PRIMARY.into(), builtin)]);
        for (name, written) in &catalog.deployments {
            deployments
                .insert(name.clone(), self.deployment(&at.key("deployments").key(name), written));
        }
        for (at, binding) in [
            (at.key("bindings").key("jailbreak"), &catalog.bindings.jailbreak),
            (at.key("system").key("decision_model"), &catalog.system.decision_model),
        ] {
            self.known_binding(at, binding.as_ref(), &deployments);
        }
        deployments
    }

    pub(super) fn known_binding(
        &mut self,
        at: Path,
        binding: Option<&config::Binding>,
        deployments: &BTreeMap<String, Deployment>,
    ) {
        if let Some(binding) = binding {
            self.lookup(at.key("deployment"), "deployment", binding.name(), deployments.keys());
        }
    }

    /// Who answers the rules of `recipe` that name nobody.
    pub(super) fn bound_deployment(&self, recipe: Option<&'a config::Recipe>) -> &'a str {
        let catalog = &self.config.global.model_catalog;
        recipe
            .and_then(|recipe| recipe.model_bindings.jailbreak.as_ref())
            .or(catalog.bindings.jailbreak.as_ref())
            .or(catalog.system.decision_model.as_ref())
            .map_or(PRIMARY, config::Binding::name)
    }

    pub(super) fn capped(&self, timeout_ms: Option<u64>) -> Duration {
        let cap = self.config.global.model_catalog.signal_timeout_ms.unwrap_or(SIGNAL_TIMEOUT_MS);
        Duration::from_millis(timeout_ms.map_or(cap, |timeout| timeout.min(cap)))
    }

    fn deployment(&mut self, at: &Path, written: &config::Deployment) -> Deployment {
        self.foreign_fields(at, written);
        self.window(&at.key("scan_window"), written);
        let builtin = Provider::Builtin {
            adapter: written.adapter.as_ref().map(|file| self.folder.join(file)),
            skim: written.skim.unwrap_or(true),
        };
        let provider = match written.provider {
            Kind::Builtin => None,
            Kind::ModelRuntime => self.runtime(at, written).map(Provider::Runtime),
            Kind::Systemone | Kind::Classify => self.remote(at, written).map(Provider::Remote),
        };
        let deployment = Deployment {
            provider: provider.unwrap_or(builtin),
            threshold: written.threshold,
            timeout: self.capped(written.timeout_ms),
            window: written.scan_window,
            max_queue: written.max_queue.unwrap_or(MAX_QUEUE),
        };
        if written.provider != Kind::Builtin
            && deployment.threshold.or(deployment.published_threshold()).is_none()
        {
            self.warn(at.clone(), "this model has no calibrated `threshold`, so 0.5 is used");
        }
        deployment
    }

    fn foreign_fields(&mut self, at: &Path, d: &config::Deployment) {
        let remote: &[Kind] = &[Kind::Systemone, Kind::Classify];
        let fields: [(&str, bool, &[Kind]); 11] = [
            ("adapter", d.adapter.is_some(), &[Kind::Builtin]),
            ("skim", d.skim.is_some(), &[Kind::Builtin]),
            ("artifact", d.artifact.is_some(), &[Kind::ModelRuntime]),
            ("revision", d.revision.is_some(), &[Kind::ModelRuntime]),
            ("positive_labels", d.positive_labels.is_some(), &[Kind::ModelRuntime, Kind::Classify]),
            ("model", d.model.is_some(), &[Kind::Systemone]),
            ("endpoint", d.endpoint.is_some(), remote),
            ("auth", d.auth.is_some(), remote),
            ("headers", d.headers.is_some(), remote),
            ("max_retries", d.max_retries.is_some(), remote),
            ("tls", d.tls.is_some(), remote),
        ];
        for (field, is_set, providers) in fields {
            if is_set && !providers.contains(&d.provider) {
                self.error(at.key(field), format!("`{field}` does not apply to this `provider`"));
            }
        }
    }

    fn window(&mut self, at: &Path, written: &config::Deployment) {
        let (most, usual_overlap) = match written.provider {
            Kind::Builtin => BUILTIN_WINDOW,
            _ => REMOTE_WINDOW,
        };
        let (tokens, overlap) = written.scan_window.or(most, usual_overlap);
        if overlap >= tokens {
            self.error(
                at.key("overlap"),
                format!("`overlap` must be less than `tokens` ({tokens})"),
            );
        }
        if written.provider == Kind::Builtin && tokens > most {
            let message = format!("the built-in detector reads {most} tokens a window at most");
            self.warn(at.key("tokens"), message);
        }
    }

    fn runtime(&mut self, at: &Path, written: &config::Deployment) -> Option<Runtime> {
        let positive_labels = self.positive_labels(at, written);
        let artifact = self.required(at, "artifact", &written.artifact)?;
        let folder = self.folder.join(&artifact);
        Some(Runtime { artifact, folder, revision: written.revision.clone(), positive_labels })
    }

    fn remote(&mut self, at: &Path, written: &config::Deployment) -> Option<Remote> {
        let exchange = if written.provider == Kind::Systemone {
            self.required(at, "model", &written.model).map(|model| Exchange::SystemOne { model })
        } else {
            Some(Exchange::Classify { positive_labels: self.positive_labels(at, written) })
        };
        if written.auth.as_ref().is_some_and(|auth| auth.credential.is_some()) {
            self.error(at.key("auth").key("credential"), "a detector never gets the caller's key");
        }
        let key = self.key(&at.key("auth"), written.auth.as_ref());
        let headers = self.headers(at, written.headers.clone().unwrap_or_default());
        let endpoint = self.required(at, "endpoint", &written.endpoint)?;
        Some(Remote {
            endpoint: self.or_error(at.key("endpoint"), http_url(&endpoint))?,
            exchange: exchange?,
            key,
            headers,
            max_retries: written.max_retries.unwrap_or(0),
            ca_file: written.tls.as_ref().map(|tls| self.folder.join(&tls.ca_file)),
        })
    }

    fn positive_labels(&mut self, at: &Path, written: &config::Deployment) -> PositiveLabels {
        if written.positive_labels.as_ref().is_some_and(Vec::is_empty) {
            self.error(
                at.key("positive_labels"),
                "`positive_labels` is empty, so nothing would match",
            );
        }
        written.positive_labels.clone().map(PositiveLabels).unwrap_or_default()
    }

    fn required(&mut self, at: &Path, field: &str, value: &Option<String>) -> Option<String> {
        let value = value.clone().filter(|value| !value.is_empty());
        self.or_error(at.key(field), value.ok_or(format!("this `provider` needs `{field}`")))
    }
}
