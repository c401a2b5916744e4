//! Detectors behind HTTP, model downloads, and the client that every outgoing call uses.

mod client;
mod deployment;
mod exchange;
pub mod hub;

pub use client::{client, credential, crypto, describe, headers};
pub use deployment::RemoteDeployment;

/// Why a client could not be set up or a model fetched. The message never holds a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(crate) String);
