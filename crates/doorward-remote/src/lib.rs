//! Detectors behind HTTP, model downloads, and the clients that every outgoing call uses.

mod client;
mod deployment;
mod exchange;
pub mod hub;
mod transport;

pub use client::{client, credential, crypto, describe, headers};
pub use deployment::RemoteDeployment;
pub use transport::{Breakdown, Transport, Way};

/// Why a client could not be set up or a model fetched. The message never holds a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(crate) String);
