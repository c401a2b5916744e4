use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::*;

const ID: &str = "acme/guard";
const FIRST: &str = "1111111111111111111111111111111111111111";
const SECOND: &str = "2222222222222222222222222222222222222222";
const WEIGHTS: &str = "the weights";

#[derive(Clone)]
struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

fn reply(status: u16, headers: &[(&'static str, &str)], body: &str) -> Reply {
    Reply {
        status,
        headers: headers.iter().map(|&(name, value)| (name, value.into())).collect(),
        body: body.into(),
    }
}

/// A loopback server that answers by path and keeps the head of each request.
#[derive(Clone, Default)]
struct Server {
    url: String,
    replies: Arc<Mutex<BTreeMap<String, Reply>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let state = server.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (mut socket, mut head) = (BufReader::new(socket), String::new());
                while socket.read_line(&mut head).await.unwrap_or(0) > 2 {}
                let _ = socket.write_all(state.answer(head).as_bytes()).await;
            }
        });
        server
    }

    fn answer(&self, head: String) -> String {
        let found =
            self.replies.lock().unwrap().get(head.split(' ').nth(1).unwrap_or_default()).cloned();
        let Reply { status, headers, body } = found.unwrap_or(reply(404, &[], ""));
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let (length, body) = (body.len(), if head.starts_with("HEAD") { "" } else { &body });
        self.requests.lock().unwrap().push(head);
        // Status 0 hangs up without a word.
        if status == 0 {
            return String::new();
        }
        format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
        )
    }

    fn on(&self, path: &str, reply: Reply) {
        self.replies.lock().unwrap().insert(path.into(), reply);
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

/// A hub that keeps its large file on another host, as the real one does.
struct Hub {
    hub: Server,
    storage: Server,
    home: TempDir,
    settings: Settings,
}

impl Hub {
    async fn start() -> Self {
        let (hub, storage, home) =
            (Server::start().await, Server::start().await, tempfile::tempdir().unwrap());
        let variables = [
            ("HF_HOME", home.path().to_str().unwrap()),
            ("HF_ENDPOINT", &hub.url),
            ("HF_TOKEN", "hf_test"),
        ];
        let this = Self { settings: settings(&variables), hub, storage, home };
        this.storage.on("/weights", reply(200, &[], WEIGHTS));
        this.publish(FIRST);
        this
    }

    fn publish(&self, commit: &str) {
        let names = [
            "README.md",
            "config.json",
            "onnx/model.onnx",
            "onnx/model_int8.onnx",
            "tokenizer.json",
        ];
        for revision in ["main", "refs%2Fpr%2F1", commit] {
            self.list(revision, commit, &names);
        }
        let at = |name: &str| format!("/{ID}/resolve/{commit}/{name}");
        self.hub.on(&at("config.json"), reply(200, &[("etag", &format!("\"{commit}\""))], commit));
        self.hub.on(&at("tokenizer.json"), reply(307, &[("location", "/small")], "moved"));
        self.hub.on("/small", reply(200, &[("etag", "\"../../escape\"")], "{}"));
        let headers: [(_, &str); 4] = [
            ("location", &format!("{}/weights", self.storage.url)),
            ("x-linked-etag", &format!("\"{}\"", hex::encode(Sha256::digest(WEIGHTS)))),
            ("x-linked-size", &WEIGHTS.len().to_string()),
            ("x-repo-commit", commit),
        ];
        self.hub.on(&at("onnx/model.onnx"), reply(302, &headers, "moved"));
    }

    fn list(&self, revision: &str, commit: &str, names: &[&str]) {
        let siblings: Vec<_> = names.iter().map(|name| json!({"rfilename": name})).collect();
        let body = json!({"sha": commit, "siblings": siblings}).to_string();
        self.hub.on(&format!("/api/models/{ID}/revision/{revision}"), reply(200, &[], &body));
    }

    fn answer_listing(&self, reply: Reply) {
        self.hub.on(&format!("/api/models/{ID}/revision/main"), reply);
    }

    async fn fetch(&self, revision: &str) -> Result<PathBuf, String> {
        fetch_with(&self.settings, ID, revision).await.map_err(|error| error.to_string())
    }

    async fn assert_fails(&self, revision: &str, cause: &str) {
        let error = self.fetch(revision).await.unwrap_err();
        assert!(
            error.contains(cause) && error.contains(ID) && !error.contains("hf_test"),
            "{cause}: {error}"
        );
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.home.path().join("hub/models--acme--guard").join(path)
    }
}

fn settings(variables: &[(&str, &str)]) -> Settings {
    Settings::read(&|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
        .unwrap()
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

#[tokio::test]
async fn a_download_has_the_standard_layout_and_the_token_stays_with_the_hub() {
    let hub = Hub::start().await;
    let folder = hub.fetch("main").await.unwrap();
    assert_eq!(folder, hub.cached("snapshots").join(FIRST));
    assert_eq!(read(folder.join("onnx/model.onnx")), WEIGHTS);
    assert_eq!(read(folder.join("tokenizer.json")), "{}");
    assert_eq!(read(hub.cached("refs/main")), FIRST);
    assert_eq!(read(hub.cached("blobs").join(hex::encode(Sha256::digest(WEIGHTS)))), WEIGHTS);
    assert_eq!(fs::read_dir(hub.cached("blobs")).unwrap().count(), 3);
    assert!(hub.hub.take_requests().iter().all(|head| head.contains("Bearer hf_test")));
    assert!(matches!(&hub.storage.take_requests()[..], [head] if !head.contains("hf_test")));
    assert_eq!(hub.fetch("refs/pr/1").await.unwrap(), folder);
}

#[tokio::test]
async fn a_branch_is_followed_and_a_cached_commit_needs_no_network() {
    let hub = Hub::start().await;
    let (first, twin) = tokio::join!(hub.fetch("main"), hub.fetch("main"));
    assert_eq!(first, twin);
    hub.storage.take_requests();
    hub.publish(SECOND);
    assert_eq!(read(hub.fetch("main").await.unwrap().join("config.json")), SECOND);
    assert!(hub.storage.take_requests().is_empty(), "unchanged weights were downloaded again");
    hub.hub.take_requests();
    assert_eq!(hub.fetch(FIRST).await.unwrap(), first.unwrap());
    assert!(hub.hub.take_requests().is_empty());
}

#[tokio::test]
async fn the_cache_serves_when_the_hub_cannot() {
    let mut hub = Hub::start().await;
    hub.answer_listing(reply(0, &[], ""));
    hub.assert_fails("main", "cannot be reached").await;
    hub.publish(FIRST);
    let folder = hub.fetch("main").await.unwrap();
    let endless = reply(302, &[("location", "main")], "");
    for failure in [reply(0, &[], ""), reply(503, &[], ""), reply(200, &[], "<html>"), endless] {
        hub.answer_listing(failure);
        assert_eq!(hub.fetch("main").await.unwrap(), folder);
    }
    hub.hub.take_requests();
    hub.settings.offline = true;
    assert_eq!(hub.fetch("main").await.unwrap(), folder);
    hub.assert_fails("v2", "HF_HUB_OFFLINE").await;
    assert!(hub.hub.take_requests().is_empty());
}

#[tokio::test]
async fn a_damaged_download_is_not_kept() {
    let hub = Hub::start().await;
    for (body, cause) in
        [("the", "too short"), ("the weights, and more", "too long"), ("THE WEIGHTS", "SHA-256")]
    {
        hub.storage.on("/weights", reply(200, &[], body));
        hub.assert_fails("main", cause).await;
        assert_eq!(fs::read_dir(hub.cached("blobs")).unwrap().count(), 2);
        assert!(!hub.cached("refs/main").exists());
    }
}

#[cfg(unix)]
#[tokio::test]
async fn weights_damaged_in_the_cache_are_downloaded_again() {
    let hub = Hub::start().await;
    let weights = hub.fetch(FIRST).await.unwrap().join("onnx/model.onnx");
    fs::write(&weights, "THE WEIGHTS").unwrap();
    hub.fetch(FIRST).await.unwrap();
    assert_eq!(read(weights), WEIGHTS);
}

#[tokio::test]
async fn refusals_say_what_to_do() {
    let hub = Hub::start().await;
    for (status, code, cause) in [
        (403, "GatedRepo", "accept its terms"),
        (401, "", "check the name"),
        (404, "RevisionNotFound", "`revision`"),
    ] {
        hub.answer_listing(reply(status, &[("x-error-code", code)], ""));
        hub.assert_fails("main", cause).await;
    }
    let listings: [(&[&str], _); 3] = [
        (&["config.json", "model.safetensors"], "no ONNX file"),
        (&["a.onnx", "onnx/b.onnx"], "a.onnx, onnx/b.onnx"),
        (&["config.json", "guard.onnx"], "no tokenizer.json"),
    ];
    for (names, cause) in listings {
        hub.list("main", FIRST, names);
        hub.assert_fails("main", cause).await;
    }
    hub.list(SECOND, FIRST, &[]);
    hub.assert_fails(SECOND, "offered commit").await;
}

#[tokio::test]
async fn no_name_leads_out_of_the_cache() {
    let hub = Hub::start().await;
    for name in ["", "..", "../x", "/x", "a/../b", "a\\b", "a?b", "a/%2e%2e", "C:x"] {
        assert!(fetch_with(&hub.settings, name, "main").await.is_err());
        hub.assert_fails(name, "not a branch").await;
    }
    assert!(hub.hub.take_requests().is_empty());
    hub.list("main", "../../escape", &["config.json", "tokenizer.json", "model.onnx"]);
    hub.assert_fails("main", "not a list of files").await;
    hub.list(
        "main",
        FIRST,
        &["config.json", "tokenizer.json", "../x.onnx", "/x.onnx", "..\\x.onnx"],
    );
    hub.assert_fails("main", "no ONNX file").await;
    assert_eq!(fs::read_dir(hub.home.path()).unwrap().count(), 0);
}

#[test]
fn variables_take_precedence_as_in_the_python_client() {
    let variables =
        [("HOME", "/u"), ("XDG_CACHE_HOME", "/x"), ("HF_HOME", "~/hf"), ("HF_HUB_CACHE", "/c")];
    for (set, cache) in
        ["/u/.cache/huggingface/hub", "/x/huggingface/hub", "/u/hf/hub", "/c"].iter().enumerate()
    {
        assert_eq!(settings(&variables[..=set]).cache, Path::new(cache));
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("token"), "from_file\n").unwrap();
    let home = ("HF_HOME", folder.path().to_str().unwrap());
    assert_eq!(settings(&[home]).authorization.unwrap(), "Bearer from_file");
    assert_eq!(settings(&[home, ("HF_TOKEN", "set")]).authorization.unwrap(), "Bearer set");
    assert!(
        settings(&[home, ("HF_HUB_OFFLINE", "True")]).offline
            && !settings(&[home, ("HF_HUB_OFFLINE", "0")]).offline
    );
}
