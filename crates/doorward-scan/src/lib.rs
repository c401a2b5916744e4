//! Reading text of any length with a detector, under a deadline.
//!
//! A [`Scanner`] turns evidence into documents, has each cut into windows, reads those that the
//! [`Engine`]'s caches do not know, and gives a [`Report`]: the highest score, the coverage and
//! the offending [`Passage`]s.

mod block;
mod detector;
mod document;
mod engine;
pub mod normalize;
mod offending;
mod order;
mod passage;
mod plan;
mod reader;
mod report;
mod scanner;
mod stride;
mod workers;

pub use detector::{Detector, LocalModel, Reading, RemoteModel, ScanError, Skim, Tokens, Window};
pub use engine::{Engine, Stats};
pub use passage::{Passage, char_ranges, passage_id};
pub use report::Report;
pub use scanner::{Scanner, Scored};
pub use workers::Pace;
