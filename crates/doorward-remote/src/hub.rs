//! Model downloads from Hugging Face, into the cache that its own tools use.

mod api;
mod cache;
mod settings;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use self::{api::Api, cache::Cache, settings::Settings};
use crate::SetupError;

enum Fault {
    /// The hub gave no usable answer, so a cached copy will do.
    Unreachable(String),
    Final(String),
}

/// The folder that holds a classifier's files from one commit of the repository `id`.
///
/// `revision` is a branch, a tag or a commit, and `main` by default. A commit that is already
/// cached needs no network; anything else falls back on the cache when the hub is unreachable.
pub async fn fetch(id: &str, revision: Option<&str>) -> Result<PathBuf, SetupError> {
    let settings = Settings::read(&|name| std::env::var(name).ok()).map_err(SetupError)?;
    fetch_with(&settings, id, revision.unwrap_or("main")).await
}

async fn fetch_with(settings: &Settings, id: &str, revision: &str) -> Result<PathBuf, SetupError> {
    let failed = |why: String| SetupError(format!("model {id}: {why}"));
    if !is_plain_path(id) || id.split('/').count() > 2 || id.contains("--") {
        return Err(failed(
            "is neither a folder nor a Hugging Face id such as `owner/name`".into(),
        ));
    }
    if !is_plain_path(revision) {
        return Err(failed(format!("{revision:?} is not a branch, tag or commit")));
    }
    let cache = Cache::new(&settings.cache, id);
    let not_cached = |why: &str| {
        failed(format!(
            "{why}, and {} has no intact copy of `{revision}`",
            settings.cache.display()
        ))
    };
    if settings.offline || is_hash(revision, 40) {
        match cache.complete(revision).await {
            Some(folder) => return Ok(folder),
            None if settings.offline => return Err(not_cached("HF_HUB_OFFLINE is set")),
            None => {}
        }
    }
    match download(&Api::new(settings, id)?, &cache, revision).await {
        Ok(folder) => Ok(folder),
        Err(Fault::Final(why)) => Err(failed(why)),
        Err(Fault::Unreachable(why)) => {
            let folder = cache.complete(revision).await.ok_or_else(|| not_cached(&why))?;
            eprintln!("model {id}: {why}; using the cached copy");
            Ok(folder)
        }
    }
}

async fn download(api: &Api<'_>, cache: &Cache, revision: &str) -> Result<PathBuf, Fault> {
    let (commit, names) = api.list(revision).await?;
    for name in needed(&names).map_err(Fault::Final)? {
        if !cache.has(&commit, &name).await {
            let file = api.describe(&commit, &name).await?;
            if !cache.reuse(&commit, &file).await? {
                cache.store(&commit, &file, api.open(&commit, &name).await?).await?;
            }
        }
    }
    // Last, so that a branch never points at a snapshot that is half there.
    cache.remember(revision, &commit)?;
    Ok(cache.snapshot(&commit))
}

/// The files that a classifier is loaded from. The graph comes last: once it is there, all are.
fn needed(names: &[String]) -> Result<Vec<String>, String> {
    let listed = |name: String| names.contains(&name).then_some(name);
    let is_graph = |name: &&str| {
        name.ends_with(".onnx")
            && is_plain_path(name)
            && !name.strip_prefix("onnx/").unwrap_or(name).contains('/')
    };
    let graphs: Vec<&str> = names.iter().map(String::as_str).filter(is_graph).collect();
    let usual = ["model.onnx", "onnx/model.onnx"].into_iter().find(|name| graphs.contains(name));
    let graph = match (usual, &graphs[..]) {
        (Some(graph), _) | (None, &[graph]) => graph,
        (None, []) => {
            return Err("has no ONNX file; export one with `optimum-cli export onnx` and set `artifact` to its folder".into());
        }
        (None, _) => {
            return Err(format!(
                "has several ONNX files ({}) and no model.onnx; download one and set `artifact` to its folder",
                graphs.join(", ")
            ));
        }
    };
    let beside = if graph.starts_with("onnx/") { "onnx/" } else { "" };
    let mut files = Vec::new();
    for name in ["config.json", "tokenizer.json"] {
        let found = listed(name.into()).or_else(|| listed(format!("{beside}{name}")));
        files.push(found.ok_or_else(|| format!("has no {name}"))?);
    }
    // A large model keeps its weights in a second file.
    files.extend(
        ["_data", ".data"].into_iter().filter_map(|ending| listed(format!("{graph}{ending}"))),
    );
    files.push(graph.into());
    Ok(files)
}

/// Whether `path` stays inside any folder or URL that it is joined to.
fn is_plain_path(path: &str) -> bool {
    let is_plain =
        |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'+');
    path.split('/')
        .all(|part| !part.is_empty() && !part.starts_with('.') && part.bytes().all(is_plain))
}

/// Commits and small files are named by 40 digits, and large files by the 64 of their SHA-256.
fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
