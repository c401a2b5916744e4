//! What a doorward configuration means. Nothing here does I/O or reads a clock.
//!
//! [`load`] turns YAML ([`config`]) into a [`Policy`]. For each request, [`turn`] says which of
//! the [`evidence`] a rule reads, [`signal`] turns a scan into the rule's outcome, and
//! [`decision`] picks the winner, whose [`plugin`]s say what happens.

mod compile;
pub mod config;
pub mod decision;
pub mod deployment;
pub mod evidence;
pub mod keyword;
mod load;
pub mod plugin;
mod policy;
pub mod serving;
pub mod signal;
pub mod turn;

pub use load::{AGENT_POLICY, DEFAULT_POLICY, Fault, Loaded, Position, Severity, load};
pub use policy::{Policy, Recipe, Route};
