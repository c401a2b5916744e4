//! `doorward serve` as a child process.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
};

use http::HeaderMap;
use serde_json::Value;
use tempfile::TempDir;

use super::{Mock, eventually};

/// The binary, working in `folder` and untouched by the user's own files and proxies.
pub fn doorward(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_doorward"));
    command.current_dir(folder).env_clear().env("HOME", folder).env("TEST_KEY", "our-secret");
    command
}

pub struct Gateway {
    child: Child,
    pub folder: TempDir,
    pub url: String,
    pub admin: String,
    pub client: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn path(&self) -> &str {
        self.header("x-vsr-response-path")
    }

    pub fn warnings(&self) -> &str {
        self.header("x-vsr-warnings")
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The status and the error's code, in either vendor's envelope.
    pub fn error(&self) -> (u16, String) {
        let error = &self.json()["error"];
        let in_message =
            || error["message"].as_str().unwrap_or_default().split(':').next().unwrap();
        (self.status, error["code"].as_str().unwrap_or_else(in_message).into())
    }
}

impl Gateway {
    /// `policy` is YAML, or empty for the default.
    pub async fn before(backend: &Mock, policy: &str) -> Self {
        Self::start(policy, &["--upstream", &backend.url]).await
    }

    pub async fn start(policy: &str, args: &[&str]) -> Self {
        Self::start_in(TempDir::new().unwrap(), policy, args, &[]).await
    }

    pub async fn start_in(
        folder: TempDir,
        policy: &str,
        args: &[&str],
        env: &[(&str, &str)],
    ) -> Self {
        let mut command = doorward(folder.path());
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"])
            .args(args)
            .envs(env.to_vec());
        if !policy.is_empty() {
            fs::write(folder.path().join("policy.yaml"), policy).unwrap();
            command.args(["--config", "policy.yaml"]);
        }
        let child =
            command.stderr(fs::File::create(folder.path().join("log")).unwrap()).spawn().unwrap();
        let ca = Some(folder.path().join("cert.pem")).filter(|file| file.exists());
        let client = doorward_remote::client(ca.as_deref()).unwrap().no_proxy().build().unwrap();
        let mut gateway = Self { child, folder, url: String::new(), admin: String::new(), client };
        eventually("the gateway listens", async || {
            assert!(gateway.child.try_wait().unwrap().is_none(), "{}", gateway.log());
            gateway.log().contains("listening on") && gateway.log().ends_with('\n')
        })
        .await;
        let log = gateway.log();
        let after =
            |words| log.split_once(words).unwrap().1.split_whitespace().next().unwrap().to_owned();
        (gateway.url, gateway.admin) = (after("listening on "), after("metrics on "));
        gateway
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.file("log")).unwrap()
    }

    /// The lines of `audit.jsonl`, once there are `count`.
    pub async fn audit(&self, count: usize) -> Vec<Value> {
        let text = || fs::read_to_string(self.file("audit.jsonl")).unwrap_or_default();
        eventually("the audit lines are written", async || text().matches('\n').count() >= count)
            .await;
        text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn request(&self, path: &str, body: impl Into<reqwest::Body>) -> reqwest::RequestBuilder {
        self.client
            .post(format!("{}{path}", self.url))
            .header("content-type", "application/json")
            .body(body)
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        Reply::to(self.request(path, body.to_string())).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.client.get(format!("{}{path}", self.url))).await
    }

    /// The value of the metric whose line starts with `name`.
    pub async fn metric(&self, name: &str) -> f64 {
        let text = Reply::to(self.client.get(format!("{}/metrics", self.admin))).await.text;
        let line = text.lines().find(|line| line.starts_with(name));
        line.map_or(0.0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub async fn exit_status(&mut self) -> ExitStatus {
        eventually("the gateway exits", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the gateway's log:\n{}", self.log());
        }
    }
}
