//! The audit log: one JSON line a request.

mod record;
mod writer;

pub use record::Record;
pub use writer::AuditLog;
