//! An adapter: a local correction of the calibrated logit, and the file that holds it.
//!
//! The correction is a weighted sum of a window's likeness to stored windows. Likeness fades with
//! distance and is zero across channels, so text that resembles none of them keeps its score.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use doorward_policy::evidence::Channel;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ModelError;

const FORMAT: &str = "doorward-adapter";
/// Changes with the file's layout, and with the constants below, which give its numbers meaning.
const VERSION: u64 = 1;
/// Likeness is e^-1 where the cosine of two windows' features is 1 - 1/SHARPNESS.
const SHARPNESS: f32 = 5.0;
/// Likeness also fades with the gap between two logits, so that excusing a borderline text does
/// little for a blatant attack on the same topic.
const LOGIT_WIDTH: f32 = 2.5;
const MAX_SHIFT: f32 = 16.0;
const MAX_FILE: u64 = 16 << 20;
/// Stored windows. Each costs one dot product for every window that is read on its channel.
pub const MAX_POINTS: usize = 1024;

/// The model that an adapter fits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelId {
    pub name: String,
    pub encoder_sha256: String,
}

/// The released encoders whose adapters carry over, by hash. Each has the typical cosine between its
/// features of a window and today's encoder's.
pub(super) type Earlier = HashMap<String, f32>;

/// What the encoder made of one window, before any adapter.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub channel: Channel,
    /// Calibrated.
    pub logit: f32,
    /// Two halves: pooled over the suspicious tokens, and over all.
    pub features: Vec<f32>,
}

/// How features are compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Space {
    centre: Vec<f32>,
    /// The unit vector from harmless text to attacks. It is left out, or any false alarm would be
    /// like every attack.
    axis: Vec<f32>,
}

/// A window in a [`Space`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    pub channel: Channel,
    pub logit: f32,
    /// Signed bytes, whose products add up fast and alike on every processor.
    #[serde(with = "hex_bytes")]
    features: Vec<u8>,
    length: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adapter {
    pub model: ModelId,
    pub space: Space,
    /// Each with its weight, which is positive for an attack.
    pub points: Vec<(f32, Point)>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    header: Header,
    checksum: String,
    #[serde(flatten)]
    adapter: Adapter,
}

impl Space {
    /// From pairs of an attack and its harmless look-alike.
    pub fn of(pairs: &[[Encoded; 2]]) -> Self {
        let width = pairs.first().map_or(0, |[attack, _]| attack.features.len());
        let (mut centre, mut axis) = (vec![0.0; width], vec![0.0; width]);
        for [attack, benign] in pairs {
            let sums = centre.iter_mut().zip(&mut axis);
            for ((centre, axis), (a, b)) in sums.zip(attack.features.iter().zip(&benign.features)) {
                *centre += (a + b) / (2 * pairs.len()) as f32;
                *axis += a - b;
            }
        }
        normalize(&mut axis);
        Self { centre, axis }
    }

    pub fn place(&self, window: &Encoded) -> Point {
        let mut x: Vec<f32> =
            window.features.iter().zip(&self.centre).map(|(x, centre)| x - centre).collect();
        let along: f32 = x.iter().zip(&self.axis).map(|(x, axis)| x * axis).sum();
        x.iter_mut().zip(&self.axis).for_each(|(x, axis)| *x -= along * axis);
        let half = x.len().div_ceil(2).max(1);
        x.chunks_mut(half).for_each(normalize);
        let peak = x.iter().fold(f32::EPSILON, |peak, x| peak.max(x.abs()));
        let features: Vec<u8> = x.iter().map(|x| (x / peak * 127.0).round() as i8 as u8).collect();
        let length = dot(&features, &features).sqrt().max(1.0);
        Point { channel: window.channel, logit: window.logit, features, length }
    }
}

impl Point {
    /// From 0, for unrelated windows, to 1 for the same one.
    pub fn likeness(&self, other: &Self) -> f32 {
        if self.channel != other.channel {
            return 0.0;
        }
        let cosine = dot(&self.features, &other.features) / (self.length * other.length);
        let gap = (self.logit - other.logit) / LOGIT_WIDTH;
        (SHARPNESS * (cosine.min(1.0) - 1.0) - gap * gap / 2.0).exp()
    }
}

impl Adapter {
    /// The window's logit, corrected.
    pub fn logit(&self, window: &Point) -> f32 {
        let shifts = self.points.iter().map(|(weight, point)| weight * point.likeness(window));
        window.logit + shifts.sum::<f32>().clamp(-MAX_SHIFT, MAX_SHIFT)
    }

    /// A hash of the content, which reformatting the file leaves as it is.
    pub fn checksum(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(self).unwrap_or_default()))
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        let header = Header { format: FORMAT.into(), version: VERSION };
        serde_json::to_string(&Stored { header, checksum: self.checksum(), adapter: self.clone() })
    }

    /// Fails unless the file is whole, and was fitted to `model` or an earlier one.
    pub(super) fn read(
        file: &Path,
        model: &ModelId,
        earlier: &Earlier,
    ) -> Result<Self, ModelError> {
        let mut bytes = Vec::new();
        let read = File::open(file).and_then(|file| file.take(MAX_FILE).read_to_end(&mut bytes));
        read.map_err(|why| format!("cannot be read: {why}"))
            .and_then(|_| Self::parse(&bytes, model, earlier))
            .map_err(|why| ModelError(format!("the adapter {} {why}", file.display())))
    }

    fn parse(bytes: &[u8], model: &ModelId, earlier: &Earlier) -> Result<Self, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let damaged = |why: &dyn ToString| {
            format!("is damaged, or is not a file from `doorward tune`: {}", why.to_string())
        };
        let Header { format, version } = serde_json::from_slice(bytes).map_err(|e| damaged(&e))?;
        if format != FORMAT {
            return Err(damaged(&"its `format` is another"));
        } else if version != VERSION {
            return Err(format!(
                "has version {version}, and this doorward reads version {VERSION}: \
                 use the doorward that wrote it, or run `doorward tune` again"
            ));
        }
        let Stored { checksum, adapter, .. } =
            serde_json::from_slice(bytes).map_err(|why| damaged(&why))?;
        let agreement = earlier.get(&adapter.model.encoder_sha256).copied();
        if adapter.model.encoder_sha256 != model.encoder_sha256 && agreement.is_none() {
            let named = |id: &ModelId| format!("{:?} (encoder {:.12})", id.name, id.encoder_sha256);
            Err(format!(
                "fits the model {}, and this doorward has {}: run `doorward tune` again on the \
                 same rows",
                named(&adapter.model),
                named(model)
            ))
        } else if checksum != adapter.checksum() {
            Err(damaged(&"its checksum is wrong"))
        } else if adapter.points.len() > MAX_POINTS {
            Err(damaged(&format!("it has more than {MAX_POINTS} points")))
        } else {
            Ok(adapter.carried_over(agreement.unwrap_or(1.0)))
        }
    }

    /// Another encoder sees a stored window only at the cosine `agreement`. Shorter lengths raise
    /// all cosines by that much, so that the window is like itself again.
    fn carried_over(mut self, agreement: f32) -> Self {
        self.points.iter_mut().for_each(|(_, point)| point.length *= agreement);
        self
    }
}

fn dot(a: &[u8], b: &[u8]) -> f32 {
    let products = a.iter().zip(b).map(|(&a, &b)| i32::from(a as i8) * i32::from(b as i8));
    products.fold(0, i32::wrapping_add) as f32
}

fn normalize(x: &mut [f32]) {
    let length = x.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::EPSILON);
    x.iter_mut().for_each(|x| *x /= length);
}

mod hex_bytes {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use doorward_policy::config::ScanWindow;
    use doorward_scan::LocalModel;

    use super::*;
    use crate::builtin::Builtin;

    /// As version 1 wrote it. Users keep such files, so it must go on meaning the same.
    const VERSION_1: &str = r#"{"format": "doorward-adapter", "version": 1,
        "checksum": "b656009fc6368382babda21dfffe7bf0d00fc3ad93d063c0f68259bacb708319",
        "model": {"name": "toy", "encoder_sha256": "abc"},
        "space": {"centre": [1.0, 0.0, 0.0, 0.0, 0.0, 0.0], "axis": [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]},
        "points": [[-4.0, {"channel": "tool", "logit": 2.0, "features": "7f0000810000", "length": 179.60512}]]}"#;

    fn parse(json: &str) -> Result<Adapter, String> {
        let toy = ModelId { name: "toy".into(), encoder_sha256: "abc".into() };
        Adapter::parse(json.as_bytes(), &toy, &Earlier::new())
    }

    #[test]
    fn a_version_1_file_shifts_only_what_is_near_its_points() {
        let adapter = parse(VERSION_1).unwrap();
        let near = [3.0, 9.0, 0.0, -1.0, 0.0, 0.0];
        for (channel, logit, features, shift) in [
            (Channel::Tool, 2.0, near, -4.0),
            (Channel::Tool, 7.0, near, -0.541),
            (Channel::Tool, 2.0, [1.0, 0.0, 1.0, 0.0, 1.0, 0.0], -0.027),
            (Channel::User, 2.0, near, 0.0),
        ] {
            let point = adapter.space.place(&Encoded { channel, logit, features: features.into() });
            let found = adapter.logit(&point) - logit;
            assert!((found - shift).abs() < 1e-3, "{found} is not {shift}");
        }
        let again = parse(&adapter.to_json().unwrap()).unwrap();
        assert_eq!(again.checksum(), adapter.checksum());
    }

    #[test]
    fn each_adapter_gives_the_detector_its_own_identity() {
        let load = || Builtin::load(ScanWindow::default(), false).unwrap();
        let mut adapter = parse(VERSION_1).unwrap();
        adapter.model = load().id();
        let file = tempfile::NamedTempFile::new().unwrap();
        let [first, second] = [-1.0, -2.0].map(|weight| {
            adapter.points[0].0 = weight;
            std::fs::write(&file, adapter.to_json().unwrap()).unwrap();
            load().adapted(Some(file.path())).unwrap()
        });
        assert_ne!(first.identity(), second.identity());
        assert_ne!(first.identity(), load().identity());
    }

    #[test]
    fn a_file_that_cannot_be_used_says_why() {
        for (from, to, expected) in [
            ("\"abc\"", "\"abd\"", "fits the model \"toy\" (encoder abd), and this doorward has"),
            ("\"version\": 1", "\"version\": 2", "has version 2"),
            ("-4.0", "-5.0", "its checksum is wrong"),
            ("]]}", "]", "is damaged"),
            ("doorward-adapter", "other", "not a file from `doorward tune`"),
        ] {
            let error = parse(&VERSION_1.replace(from, to)).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
