//! From a configuration as written to a [`Policy`], noting every fault of meaning on the way.
//!
//! A faulty value is replaced by a harmless stand-in, so that checking goes on. A policy that was
//! built with an error is never used.

mod catalog;
mod condition;
mod plugins;
mod recipe;
mod serving;

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Policy, Recipe,
    config::Config,
    load::fault::{Path, Severity, suggest},
};

/// The name that a lone recipe answers to.
const AUTO: &str = "vllm-sr/auto";

pub type Finding = (Severity, Path, String);

struct Compiler<'a> {
    config: &'a Config,
    folder: &'a std::path::Path,
    findings: Vec<Finding>,
}

pub fn compile(config: &Config, folder: &std::path::Path) -> (Policy, Vec<Finding>) {
    let mut compiler = Compiler { config, folder, findings: Vec::new() };
    let policy = compiler.policy();
    (policy, compiler.findings)
}

impl Compiler<'_> {
    fn policy(&mut self) -> Policy {
        let (config, root) = (self.config, Path::default());
        let written = config.recipes.as_deref().unwrap_or_default();
        if written.is_empty() {
            self.error(root.key("recipes"), "`recipes` is empty, so nothing would be guarded");
        }
        self.unique("recipe", root.each("recipes", written).map(|(at, r)| (at, &r.name)));
        let deployments = self.deployments();
        let recipes: Vec<_> = root
            .each("recipes", written)
            .map(|(at, r)| self.recipe(&at, r, &deployments))
            .collect();
        let (entrypoints, default_recipe) = self.entrypoints(&recipes);
        let default_model = &config.providers.defaults.model;
        if let Some(name) = default_model {
            self.known_model(Path::of(&["providers", "defaults", "model"]), name);
        }
        let router = &config.global.router;
        let policy = Policy {
            listeners: self.listeners(),
            models: self.models(),
            default_model: default_model.clone(),
            default_deployment: self.bound_deployment(written.get(default_recipe)).into(),
            recipes: recipes.into_iter().map(Into::into).collect(),
            entrypoints,
            default_recipe,
            deployments,
            on_overload: config.global.model_catalog.on_signal_overload.action,
            routing_input: self.routing_input(),
            limits: router.limits,
            pass_routes: self.pass_routes(),
            allow_list: router.allow_list.as_ref().map(|file| self.folder.join(file)),
        };
        for (at, listener) in root.each("listeners", &policy.listeners) {
            if let Some(why) = policy.exposure(listener) {
                self.error(at.key("address"), why);
            }
        }
        policy
    }

    fn entrypoints(&mut self, recipes: &[Recipe]) -> (BTreeMap<String, usize>, usize) {
        let (config, root) = (self.config, Path::default());
        let (mut names, mut default) = (BTreeMap::new(), None);
        for (at, entrypoint) in root.each("entrypoints", &config.entrypoints) {
            let known = recipes.iter().map(|recipe| &recipe.name);
            let recipe = self.lookup(at.key("recipe"), "recipe", &entrypoint.recipe, known);
            for (at, name) in at.each("model_names", &entrypoint.model_names) {
                if names.insert(name.clone(), recipe.unwrap_or(0)).is_some() {
                    self.error(at, format!("model name `{name}` is repeated in `entrypoints`"));
                }
            }
            if entrypoint.default && default.replace(recipe.unwrap_or(0)).is_some() {
                self.error(at.key("default"), "only one entrypoint can be the `default`");
            }
        }
        if recipes.len() == 1 {
            names.insert(AUTO.into(), 0);
        } else if default.is_none() && !recipes.is_empty() {
            let key = if config.entrypoints.is_empty() { "recipes" } else { "entrypoints" };
            self.error(
                root.key(key),
                "with several recipes, one of `entrypoints` needs `default: true`",
            );
        }
        for (index, (at, recipe)) in root.each("recipes", recipes).enumerate() {
            if default != Some(index) && !names.values().any(|used| *used == index) {
                self.warn(
                    at.key("name"),
                    format!("no entrypoint selects recipe `{}`", recipe.name),
                );
            }
        }
        (names, default.unwrap_or(0))
    }

    fn known_model(&mut self, at: Path, name: &str) {
        let models = self.config.providers.models.iter().map(|model| &model.name);
        self.lookup(at, "model", name, models);
    }

    /// The position of `name` among the `known` ones.
    fn lookup<'n>(
        &mut self,
        at: Path,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'n String> + Clone,
    ) -> Option<usize> {
        let position = known.clone().position(|known| known == name);
        if position.is_none() {
            let hint = suggest(name, known.map(String::as_str));
            self.error(at, format!("{what} `{name}` is not defined; {hint}"));
        }
        position
    }

    /// Names are sent in headers and written to logs, so they must be printable.
    fn unique<'n>(&mut self, what: &str, named: impl Iterator<Item = (Path, &'n String)>) {
        let mut seen = BTreeSet::new();
        for (at, name) in named {
            if name.trim().is_empty() || name.contains(char::is_control) {
                self.error(at.key("name"), format!("a {what} needs a printable `name`"));
            } else if !seen.insert(name) {
                self.error(at.key("name"), format!("{what} `{name}` is defined twice"));
            }
        }
    }

    fn error(&mut self, at: Path, message: impl Into<String>) {
        self.findings.push((Severity::Error, at, message.into()));
    }

    fn warn(&mut self, at: Path, message: impl Into<String>) {
        self.findings.push((Severity::Warning, at, message.into()));
    }

    fn or_error<T>(&mut self, at: Path, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|error| self.error(at, error.to_string())).ok()
    }
}
