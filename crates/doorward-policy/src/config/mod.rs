//! The configuration file as written. Doc comments here become the JSON Schema's descriptions,
//! and the loader checks a file against that same schema.

mod catalog;
mod recipe;
mod serving;

pub use catalog::*;
pub use recipe::*;
pub use serving::*;

use schemars::JsonSchema;
use serde::Deserialize;

/// A doorward configuration.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The format's version.
    pub version: Option<Version>,
    /// Where the gateway listens. Default: 127.0.0.1:8899.
    pub listeners: Vec<Listener>,
    pub providers: Providers,
    /// Model names that select a recipe.
    pub entrypoints: Vec<Entrypoint>,
    /// Signals, and the decisions made from them. Default: the recipe that `doorward init` prints.
    pub recipes: Option<Vec<Recipe>>,
    pub global: Global,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub enum Version {
    #[serde(rename = "v0.5")]
    V05,
}

/// Settings that all recipes share.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Global {
    /// Plugins that every recipe inherits.
    pub plugins: Vec<Plugin>,
    pub router: Router,
    pub model_catalog: ModelCatalog,
}

/// The JSON Schema of a configuration file.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Config).to_value()
}
