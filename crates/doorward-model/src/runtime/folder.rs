//! Which files in a folder make the model.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::fault;
use crate::ModelError;

pub struct Files {
    pub model: PathBuf,
    pub tokenizer: PathBuf,
    pub config: PathBuf,
    /// Weights that are kept beside the model, as a large one's must be.
    pub weights: Vec<PathBuf>,
}

impl Files {
    pub fn find(folder: &Path) -> Result<Self, ModelError> {
        fs::read_dir(folder)
            .map_err(|error| fault(folder)(format!("cannot be read as a folder: {error}")))?;
        let model = model(folder).map_err(fault(folder))?;
        let companion = |name: &str| {
            let found = [folder.join(name), model.with_file_name(name)]
                .into_iter()
                .find(|path| path.is_file());
            found.ok_or_else(|| fault(folder)(format!("has no {name}")))
        };
        let weights = ["onnx_data", "onnx.data"].map(|ending| model.with_extension(ending));
        let weights = weights.into_iter().filter(|path| path.is_file()).collect();
        Ok(Self {
            weights,
            tokenizer: companion("tokenizer.json")?,
            config: companion("config.json")?,
            model,
        })
    }

    /// A hash of `settings` and of every file.
    pub fn digest(&self, settings: &str) -> Result<String, ModelError> {
        let mut hasher = blake3::Hasher::new();
        for path in [&self.model, &self.tokenizer, &self.config].into_iter().chain(&self.weights) {
            let hashed = File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
            hashed.map_err(|error| fault(path)(error.to_string()))?;
        }
        Ok(hasher.update(settings.as_bytes()).finalize().to_string())
    }
}

fn model(folder: &Path) -> Result<PathBuf, String> {
    let places = [folder.to_owned(), folder.join("onnx")];
    if let Some(usual) =
        places.iter().map(|place| place.join("model.onnx")).find(|path| path.is_file())
    {
        return Ok(usual);
    }
    let entries =
        places.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<PathBuf> =
        entries.filter(|path| path.extension() == Some("onnx".as_ref())).collect();
    found.sort();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => {
            Err("has no model.onnx or onnx/model.onnx; export one with `optimum-cli export onnx`"
                .into())
        }
        _ => {
            let names: Vec<_> =
                found.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy())).collect();
            Err(format!(
                "has several ONNX files ({}); name the one to use model.onnx",
                names.join(", ")
            ))
        }
    }
}
