//! In-process detectors: the built-in model, and users' ONNX classifiers.

pub mod builtin;
mod onnx;
pub mod runtime;

/// Why a model cannot be used. The message names the file or label at fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ModelError(pub(crate) String);
