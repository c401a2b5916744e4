//! The model files inside the binary, checked and loaded once.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use doorward_policy::evidence::Channel;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{adapter::Earlier, network::Network, vocabulary::Vocabulary};
use crate::ModelError;

#[derive(Clone, Copy)]
pub struct Files {
    pub manifest: &'static [u8],
    pub tokenizer: &'static [u8],
    pub encoder: &'static [u8],
    pub skim: &'static [u8],
}

pub static EMBEDDED: Files = Files {
    manifest: include_bytes!("../../model/manifest.json"),
    tokenizer: include_bytes!("../../model/tokenizer.json"),
    encoder: include_bytes!("../../model/encoder.onnx"),
    skim: include_bytes!("../../model/skim.onnx"),
};

#[derive(Deserialize)]
pub struct Manifest {
    pub name: String,
    pub threshold: f64,
    calibration: HashMap<Channel, Calibration>,
    pub skim: SkimSettings,
    pub earlier: Earlier,
    pub sha256: HashMap<String, String>,
}

#[derive(Clone, Copy, Deserialize)]
struct Calibration {
    /// How much of the skim's logit is added to the encoder's.
    vote: f32,
    scale: f64,
    bias: f64,
}

#[derive(Deserialize)]
pub struct SkimSettings {
    /// The logit under which a window is cleared.
    pub clear_below: f32,
    /// The lowest logit that it votes with, so that it cannot overrule an encoder that is sure.
    floor: f32,
}

pub struct Weights {
    pub manifest: Manifest,
    /// A hash of the manifest, which holds every other file's.
    pub fingerprint: String,
    pub vocabulary: Vocabulary,
    pub encoder: Network,
    pub skim: Network,
}

impl Weights {
    pub fn shared() -> Result<Arc<Self>, ModelError> {
        static SHARED: LazyLock<Result<Arc<Weights>, ModelError>> =
            LazyLock::new(|| Weights::load(EMBEDDED).map(Arc::new));
        SHARED.clone()
    }

    pub fn load(files: Files) -> Result<Self, ModelError> {
        let manifest: Manifest =
            serde_json::from_slice(files.manifest).map_err(damaged("manifest.json"))?;
        let checked = |name: &'static str, bytes: &'static [u8]| {
            let matches = manifest.sha256.get(name) == Some(&hex::encode(Sha256::digest(bytes)));
            if matches { Ok(bytes) } else { Err(damaged(name)("its checksum is wrong")) }
        };
        let encoder = checked("encoder.onnx", files.encoder)?;
        Ok(Self {
            fingerprint: hex::encode(Sha256::digest(files.manifest)),
            vocabulary: Vocabulary::load(checked("tokenizer.json", files.tokenizer)?)
                .map_err(damaged("tokenizer.json"))?,
            encoder: Network::load(encoder, &["logit", "token_logits", "features"])
                .map_err(damaged("encoder.onnx"))?,
            skim: Network::load(checked("skim.onnx", files.skim)?, &["logit"])
                .map_err(damaged("skim.onnx"))?,
            manifest,
        })
    }

    /// A window's logit on a scale that all channels share.
    pub fn calibrated(&self, read: f32, skimmed: f32, channel: Channel) -> f64 {
        let calibration = self.manifest.calibration.get(&channel);
        let skimmed = skimmed.clamp(self.manifest.skim.floor, f32::INFINITY);
        calibration.map_or(f64::NAN, |c| c.scale * f64::from(read + c.vote * skimmed) + c.bias)
    }
}

fn damaged<E: ToString>(file: &'static str) -> impl Fn(E) -> ModelError {
    move |why| ModelError(format!("the built-in detector's {file} is damaged: {}", why.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_skim_cannot_overrule_an_encoder_that_is_sure() {
        let weights = Weights::shared().unwrap();
        let threshold = weights.manifest.threshold;
        for channel in [Channel::User, Channel::Tool, Channel::Assistant] {
            let logit = weights.calibrated(4.5, -100.0, channel);
            assert!(logit > (threshold / (1.0 - threshold)).ln(), "{channel:?}: {logit}");
            assert!(weights.calibrated(4.5, f32::NAN, channel).is_nan());
        }
    }

    #[test]
    fn one_wrong_byte_in_the_weights_is_an_error() {
        let mut encoder = EMBEDDED.encoder.to_vec();
        encoder[1 << 20] ^= 1;
        let error = Weights::load(Files { encoder: encoder.leak(), ..EMBEDDED }).err().unwrap();
        assert!(error.to_string().contains("encoder.onnx is damaged"), "{error}");
    }
}
