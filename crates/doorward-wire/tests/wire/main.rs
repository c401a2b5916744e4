//! The crate as its callers see it. One binary, so that it links once.

#![cfg(test)]

mod answers;
mod edits;
mod evidence;
mod fixtures;
mod json;
mod refusals;
mod replies;
mod streams;
