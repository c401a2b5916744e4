//! The built binary, with the real model, against servers on loopback.

#![allow(clippy::unwrap_used)]

mod answers;
mod bad_input;
mod cli;
mod deployments;
mod examples;
mod guard_api;
mod guardrails;
mod operations;
mod redaction;
mod requests;
mod routing;
mod run;
mod support;
mod transport;
