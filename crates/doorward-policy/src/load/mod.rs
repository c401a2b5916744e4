//! From YAML text to a [`Policy`], or to every fault that stands in the way.

pub(crate) mod fault;
mod shape;
mod tree;

use std::path::Path;

pub use fault::{Fault, Position, Severity};

use crate::{Policy, compile, config};

/// The policy of `doorward init`, and of `serve` without a file.
pub const DEFAULT_POLICY: &str = include_str!("default.yaml");
/// The policy of `doorward init --agent`, and of `run` without a file.
pub const AGENT_POLICY: &str = include_str!("agent.yaml");

#[derive(Debug)]
pub struct Loaded {
    pub policy: Policy,
    pub warnings: Vec<Fault>,
}

/// Loads a configuration. Relative paths in it start from `folder`; none is opened.
pub fn load(yaml: &str, folder: &Path) -> Result<Loaded, Vec<Fault>> {
    let (root, mut config, mut faults) = read(yaml)?;
    let lacks_recipes = config.recipes.is_none();
    if lacks_recipes {
        config.recipes = read(DEFAULT_POLICY)?.1.recipes;
    }
    let (policy, findings) = compile::compile(&config, folder);
    for (severity, path, message) in findings {
        let (node, at) = root.find(&path);
        if !node.pruned {
            faults.push(Fault { severity, at, message });
        }
    }
    faults.sort_by_key(|fault| fault.at);
    faults.dedup();
    if faults.iter().any(|fault| fault.severity == Severity::Error) {
        faults.retain(|fault| fault.severity == Severity::Error);
        return Err(faults);
    }
    if lacks_recipes {
        let message = "there are no `recipes`, so the one that `doorward init` prints applies";
        faults.push(Fault { severity: Severity::Warning, at: root.at, message: message.into() });
    }
    Ok(Loaded { policy, warnings: faults })
}

fn read(yaml: &str) -> Result<(tree::Node, config::Config, Vec<Fault>), Vec<Fault>> {
    let mut root = tree::parse(yaml).map_err(|fault| vec![fault])?;
    if root.is_null() || matches!(&root.kind, tree::Kind::Map(entries) if entries.is_empty()) {
        let message = "the configuration is empty; `doorward init` prints one to start from";
        return Err(vec![Fault::error(root.at, message.into())]);
    }
    let faults = shape::check(&mut root, &config::schema());
    match serde_json::from_value(root.to_json()) {
        Ok(config) => Ok((root, config, faults)),
        Err(error) if faults.is_empty() => Err(vec![Fault::error(root.at, error.to_string())]),
        Err(_) => Err(faults),
    }
}
