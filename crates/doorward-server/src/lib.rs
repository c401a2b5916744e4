//! The gateway, the guard APIs and the admin listener.
//!
//! A connection (`listen`) brings a request, which `handle` lets in (`door`) and sorts (`route`).
//! A guarded one is read (`body`), judged (`exchange`) and answered or sent on (`proxy`).
//! Envoy (`ext_proc`) can stand in for both the connection and the backend.

mod admin;
mod api;
mod body;
mod budget;
mod door;
mod exchange;
mod ext_proc;
mod gateway;
mod handle;
mod listen;
mod proxy;
mod respond;
mod route;
mod snapshot;

pub use admin::Admin;
pub use gateway::{Gateway, Observer, Settings};
pub use listen::{Socket, bind};
pub use snapshot::{Snapshot, Upstreams};

/// Why the gateway cannot start or reload. The message never holds a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ServeError(String);

impl From<doorward_remote::SetupError> for ServeError {
    fn from(error: doorward_remote::SetupError) -> Self {
        Self(error.to_string())
    }
}
