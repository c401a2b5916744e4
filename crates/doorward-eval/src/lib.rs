//! Measuring a detector on labelled rows, and fitting adapters to the built-in one.
//!
//! Both start from a [`dataset::Dataset`]. [`evaluation`] scores it through a scanner, and
//! [`report`] shows the result; [`tune`] fits an adapter to it.

pub mod dataset;
pub mod evaluation;
pub mod metrics;
pub mod output;
pub mod report;
pub mod tune;
