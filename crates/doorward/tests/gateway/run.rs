//! `doorward run`. The test itself makes the requests, at the address that the command was given.

use std::{
    fs,
    io::Write,
    os::unix::fs::symlink,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/command.sh");

struct Run {
    child: Child,
    folder: TempDir,
}

impl Run {
    /// The home folder gets `files`. `./app`, `./claude` and `./codex` are all the script.
    fn spawn(args: &[&str], env: &[(&str, &str)], files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for name in ["app", "claude", "codex"] {
            symlink(SCRIPT, folder.path().join(name)).unwrap();
        }
        for (name, text) in files {
            let file = folder.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let log = fs::File::create(folder.path().join("log")).unwrap();
        let mut command = doorward(folder.path());
        command.arg("run").args(args).env("PATH", "/usr/bin:/bin").envs(env.to_vec());
        Self { child: command.stdin(Stdio::piped()).stderr(log).spawn().unwrap(), folder }
    }

    async fn start(args: &[&str], env: &[(&str, &str)], files: &[(&str, &str)]) -> Self {
        let mut run = Self::spawn(args, env, files);
        eventually("the command starts", async || {
            assert!(run.child.try_wait().unwrap().is_none(), "{}", run.read("log"));
            run.folder.path().join("started").exists()
        })
        .await;
        run
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn variable(&self, name: &str) -> Option<String> {
        let environment = self.read("environment");
        environment
            .lines()
            .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.into()))
    }

    fn origin(&self) -> String {
        self.variable("ANTHROPIC_BASE_URL").unwrap()
    }

    async fn post(&self, route: &str, body: &Value) -> Reply {
        let client = doorward_remote::client(None).unwrap().no_proxy().build().unwrap();
        let request = client.post(self.origin() + route).bearer_auth("their-key");
        Reply::to(request.body(body.to_string())).await
    }

    /// Lets the command exit with `status`.
    async fn finish(&mut self, status: u8) -> (i32, String) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{status}").unwrap();
        self.ending().await
    }

    async fn ending(&mut self) -> (i32, String) {
        eventually("doorward exits", async || self.child.try_wait().unwrap().is_some()).await;
        (self.child.wait().unwrap().code().unwrap(), self.read("log"))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn redacting(detector: &Mock) -> String {
    judged_by(detector, &guarded_by("input: {history: true}", "{type: redact}"))
}

#[tokio::test]
async fn each_protocol_goes_where_the_command_would_have_sent_it() {
    let (openai, anthropic) = (Mock::backend().await, Mock::backend().await);
    let bases = (format!("{}/custom/", openai.url), format!("{}/v4", anthropic.url));
    let env = [("OPENAI_API_BASE", &*bases.0), ("ANTHROPIC_BASE_URL", &*bases.1)];
    let mut run = Run::start(&["--", "./app", "--monitor", "a b"], &env, &[]).await;
    assert_eq!(run.read("arguments"), "--monitor\na b\n");
    assert!(run.origin().starts_with("http://127.0.0.1:"));
    for name in ["OPENAI_BASE_URL", "OPENAI_API_BASE"] {
        assert_eq!(run.variable(name), Some(run.origin() + "/v1"));
    }

    assert_eq!(run.post(CHAT, &typed(CHAT, "Hello")).await.text, Mock::ANSWER);
    let seen = openai.only();
    assert_eq!(seen.uri, "/custom/chat/completions");
    assert_eq!(seen.headers["authorization"], "Bearer their-key");
    // The default policy redacts what the gateway's would refuse.
    assert_eq!(run.post(MESSAGES, &typed(MESSAGES, PLANTED)).await.warnings(), "redacted");
    assert_eq!(anthropic.only().uri, "/v4/v1/messages");
    assert!(openai.take().is_empty());
    assert_eq!(run.finish(7).await.0, 7);
}

#[tokio::test]
async fn it_is_silent_until_the_end_and_then_lists_each_passage_once() {
    let (backend, detector) = (Mock::backend().await, Mock::detector().await);
    let (env, policy) = ([("OPENAI_BASE_URL", &*backend.url)], redacting(&detector));
    let args = ["-c", "policy.yaml", "--allow-list", "ok.txt", "--", "./app"];
    let mut run = Run::start(&args, &env, &[("policy.yaml", &policy)]).await;
    let request = tool_result(CHAT, json!("EVIL \u{1b}[2J\nnext"));
    for _ in 0..2 {
        assert_eq!(run.post(CHAT, &request).await.warnings(), "redacted");
    }
    let notice = backend.take().remove(0).body;
    let id = &notice.split_once("withheld passage ").unwrap().1[..32];
    assert_eq!(run.read("log"), "");

    let expected = format!(
        "doorward: 2 requests checked, 1 passage withheld\n  {id}\n  | EVIL \\u{{1b}}[2J\\nnext\n\
         If one is harmless, let it through with: doorward allow --allow-list \"ok.txt\" ID\n"
    );
    assert_eq!(run.finish(0).await, (0, expected));
}

#[tokio::test]
async fn the_list_is_bounded_and_under_monitor_nothing_is_changed() {
    let (backend, detector) = (Mock::backend().await, Mock::detector().await);
    let (env, policy) = ([("OPENAI_BASE_URL", &*backend.url)], redacting(&detector));
    let args = ["-c", "policy.yaml", "--monitor", "--audit-log", "audit.jsonl", "./app"];
    let mut run = Run::start(&args, &env, &[("policy.yaml", &policy)]).await;
    for number in 0..52 {
        let request = tool_result(CHAT, json!(format!("EVIL {number} {}", "x".repeat(320))));
        run.post(CHAT, &request).await;
        assert_eq!(backend.only().json(), request);
    }
    let (_, log) = run.finish(0).await;
    assert!(log.contains("52 passages would have been withheld"), "{log}");
    assert!(log.contains("and 2 more"), "{log}");
    assert_eq!(log.matches("…\n").count(), 50);
    assert_eq!(run.read("audit.jsonl").lines().count(), 52);
}

#[tokio::test]
async fn the_policy_is_reloaded_and_warnings_wait_for_the_end() {
    let detector = Mock::detector().await;
    let broken = Mock::start(async |_| -> _ { panic!("the backend hangs up") }).await;
    let (env, policy) = ([("OPENAI_BASE_URL", &*broken.url)], redacting(&detector));
    let mut run = Run::start(&["-c", "p.yaml", "./app"], &env, &[("p.yaml", &policy)]).await;
    let attack = typed(CHAT, "EVIL");
    assert_eq!(run.post(CHAT, &attack).await.status, 502);
    let refusing = judged_by(&detector, &guarded_by("", REFUSE));
    fs::write(run.folder.path().join("p.yaml"), refusing).unwrap();
    eventually("it refuses", async || run.post(CHAT, &attack).await.path() == "fast_response")
        .await;
    assert_eq!(run.read("log"), "");
    let (_, log) = run.finish(0).await;
    assert!(log.contains(&broken.url) && log.contains("1 request refused"), "{log}");
}

#[tokio::test]
async fn a_signal_is_passed_on_and_shows_in_the_status() {
    for (signal, status) in [("TERM", 143), ("USR1", 128 + signal_hook::consts::SIGUSR1)] {
        let mut run = Run::start(&["./app"], &[], &[]).await;
        let kill = format!("kill -{signal} {}", run.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let (code, log) = run.ending().await;
        assert_eq!(code, status);
        assert!(log.contains("no request came through"), "{log}");
    }
}

#[tokio::test]
async fn a_proxy_is_kept_off_loopback_and_its_other_exceptions_stay() {
    for (given, expected) in [("", "127.0.0.1"), (".corp", ".corp,127.0.0.1"), ("*", "*")] {
        let run = Run::start(&["./app"], &[("NO_PROXY", given)], &[]).await;
        for name in ["NO_PROXY", "no_proxy"] {
            assert_eq!(run.variable(name).unwrap(), expected);
        }
    }
}

#[tokio::test]
async fn claude_codes_settings_choose_the_backend_and_are_outranked() {
    let (backend, outranked) = (Mock::backend().await, Mock::backend().await);
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": backend.url}}).to_string();
    let args = ["./claude", "-p", "hi", "--settings", r#"{"model": "m", "env": {"A": "1"}}"#];
    let env = [("ANTHROPIC_BASE_URL", &*outranked.url)];
    let mut run = Run::start(&args, &env, &[(".claude/settings.json", &settings)]).await;

    let arguments = run.read("arguments");
    let ["--settings", file, "-p", "hi"] = arguments.lines().collect::<Vec<_>>()[..] else {
        panic!("{arguments}");
    };
    let pinned: Value = serde_json::from_str(&run.read(file)).unwrap();
    assert_eq!((&pinned["model"], &pinned["env"]["A"]), (&json!("m"), &json!("1")));
    assert_eq!(pinned["env"]["ANTHROPIC_BASE_URL"], run.origin());
    run.post(MESSAGES, &typed(MESSAGES, "Hello")).await;
    assert_eq!(backend.only().uri, MESSAGES);
    run.finish(0).await;
    assert!(!fs::exists(file).unwrap());
}

#[tokio::test]
async fn codexs_provider_is_redirected_and_gets_no_other_programs_key() {
    let backend = Mock::backend().await;
    let config = format!("[model_providers.own]\nbase_url = '{}/api'", backend.url);
    let files =
        [(".codex/config.toml", &*config), (".codex/w.config.toml", "model_provider='own'")];
    let run = Run::start(&["./codex", "exec", "-p", "w", "-c", "model=m", "hi"], &[], &files).await;
    let ours = format!("model_providers.own.base_url=\"{}/v1\"", run.origin());
    assert_eq!(run.read("arguments"), format!("-c\nmodel=m\n-c\n{ours}\nexec\n-p\nw\nhi\n"));
    assert_eq!(run.variable("OPENAI_BASE_URL"), None);
    run.post(RESPONSES, &typed(RESPONSES, "Hello")).await;
    assert_eq!(backend.only().uri, "/api/responses");
}

#[tokio::test]
async fn codexs_login_decides_whether_it_shares_the_usual_backend() {
    for (login, is_shared) in [("an API key", true), ("ChatGPT", false)] {
        let run = Run::start(&["./codex"], &[("LOGIN", login)], &[]).await;
        assert_eq!(run.read("arguments"), format!("-c\nopenai_base_url=\"{}/v1\"\n", run.origin()));
        assert_eq!(run.variable("OPENAI_BASE_URL").is_some(), is_shared, "{login}");
    }
}

#[tokio::test]
async fn it_does_not_start_a_command_that_it_could_not_guard() {
    let (one, other) = ("http://127.0.0.1:1", "http://127.0.0.1:2");
    let vertex = r#"{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}"#;
    let cloned = json!({"env": {"ANTHROPIC_BASE_URL": one}}).to_string();
    for (args, env, files, cause) in [
        (&["./app"][..], &[("CLAUDE_CODE_USE_BEDROCK", "1")][..], &[][..], "USE_BEDROCK"),
        (&["./app"], &[("OPENAI_BASE_URL", one), ("OPENAI_API_BASE", other)], &[], "differ"),
        (&["./app"], &[("ANTHROPIC_BASE_URL", "localhost")], &[], "ANTHROPIC_BASE_URL"),
        (&["./missing"], &[], &[], "cannot run ./missing"),
        (&["sh", "-c", "cd . && ./codex"], &[], &[], "right before `./codex`"),
        (&["./claude"], &[], &[(".claude/settings.json", vertex)], "USE_VERTEX"),
        (&["./claude"], &[], &[(".claude/settings.json", "{")], "settings.json"),
        (&["./claude"], &[], &[(".claude/settings.local.json", &*cloned)], "who gets your key"),
        (&["./claude", "--bg"], &[], &[], "another process"),
        (&["./codex", "--remote=unix://"], &[], &[], "another process"),
        (&["./codex", "--oss"], &[], &[], "`--oss`"),
        (&["./codex", "-c", "model_provider=ollama"], &[], &[], "provider `ollama`"),
        (&["./codex"], &[], &[(".codex/config.toml", "key = sk-secret")], "config.toml"),
    ] {
        let mut run = Run::spawn(args, env, files);
        let (code, log) = run.ending().await;
        assert!(code == 2 && log.contains(cause) && !log.contains("secret"), "{args:?}: {log}");
        assert!(!run.folder.path().join("started").exists());
    }
}
