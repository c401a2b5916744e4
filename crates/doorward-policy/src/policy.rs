//! A validated configuration, and which recipe and model a request's model name selects.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use crate::{
    config::{Limits, OverloadAction},
    decision::Decision,
    deployment::Deployment,
    keyword::{Keywords, RoutingInput},
    plugin::Plugins,
    serving::{Listener, Model},
    signal::Rule,
};

#[derive(Debug)]
pub struct Policy {
    pub listeners: Vec<Listener>,
    pub models: BTreeMap<String, Model>,
    pub default_model: Option<String>,
    pub recipes: Vec<Arc<Recipe>>,
    /// Model names, each with its index in `recipes`.
    pub entrypoints: BTreeMap<String, usize>,
    pub default_recipe: usize,
    pub deployments: BTreeMap<String, Deployment>,
    /// Who answers in the default recipe when a rule names nobody.
    pub default_deployment: String,
    pub on_overload: OverloadAction,
    pub routing_input: RoutingInput,
    pub limits: Limits,
    pub pass_routes: Vec<String>,
    pub allow_list: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Recipe {
    pub name: String,
    pub rules: Vec<Rule>,
    pub keywords: Vec<Keywords>,
    /// In order of precedence.
    pub decisions: Vec<Decision>,
    /// What applies when no decision wins.
    pub plugins: Plugins,
}

/// What a request's model name selects.
#[derive(Clone, Copy, Debug)]
pub struct Route<'a> {
    pub recipe: &'a Arc<Recipe>,
    default_model: Option<&'a str>,
    /// The caller named a model, not an entrypoint.
    concrete: bool,
}

impl Policy {
    /// Every name has a recipe, so that no name gets past the guard.
    pub fn route<'a>(&'a self, model: Option<&'a str>) -> Route<'a> {
        let entrypoint = model.and_then(|name| self.entrypoints.get(name));
        let concrete = model.is_some() && entrypoint.is_none();
        Route {
            recipe: &self.recipes[*entrypoint.unwrap_or(&self.default_recipe)],
            default_model: if concrete { model } else { self.default_model.as_deref() },
            concrete,
        }
    }

    /// The deployments that some request can reach. The others are never loaded.
    pub fn used_deployments(&self) -> BTreeMap<&str, &Deployment> {
        let rules =
            self.recipes.iter().flat_map(|recipe| &recipe.rules).filter(|rule| rule.is_read);
        let names = rules.map(|rule| &rule.deployment).chain([&self.default_deployment]);
        names.map(|name| (name.as_str(), &self.deployments[name])).collect()
    }

    /// Why `listener` must not be opened, if it would let strangers spend a key that we hold.
    pub fn exposure(&self, listener: &Listener) -> Option<String> {
        if listener.address.ip().is_loopback() || listener.has_keys() {
            return None;
        }
        let (name, _) =
            self.models.iter().find(|(_, model)| model.backends.iter().any(|b| b.holds_key()))?;
        Some(format!(
            "anyone who can reach {} could use the key of model `{name}`: \
             give the listener `api_keys` or `api_key_files`, or listen on 127.0.0.1",
            listener.address
        ))
    }
}

impl<'a> Route<'a> {
    /// The model that gets the request once `winner` is known.
    pub fn model(&self, winner: Option<&'a Decision>) -> Option<&'a str> {
        let rerouting = winner.filter(|decision| !(self.concrete && decision.is_catch_all()));
        rerouting.and_then(|decision| decision.model.as_deref()).or(self.default_model)
    }
}

impl Recipe {
    pub fn plugins_of<'a>(&'a self, winner: Option<&'a Decision>) -> &'a Plugins {
        winner.map_or(&self.plugins, |decision| &decision.plugins)
    }

    /// Each set of plugins that a request can end up with.
    pub fn all_plugins(&self) -> impl Iterator<Item = &Plugins> {
        self.decisions.iter().map(|decision| &decision.plugins).chain([&self.plugins])
    }

    /// Whether an assistant reply is one of this recipe's own refusals.
    pub fn is_refusal(&self, reply: &str) -> bool {
        let mut refusals = self.all_plugins().filter_map(|plugins| plugins.fast_response.as_ref());
        refusals.any(|refusal| refusal.message.trim() == reply.trim())
    }
}
