//! Measuring a detector on labelled rows, and fitting adapters.
