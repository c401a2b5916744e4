#![allow(clippy::unwrap_used)]

mod decisions;
mod loading;
mod outcomes;
mod turns;

use doorward_policy::{Policy, load};

fn policy(yaml: &str) -> Policy {
    load(yaml, "/etc/doorward".as_ref()).unwrap().policy
}
