//! A backend is reached directly or through a proxy, and both ways behave alike.

use futures_util::{StreamExt, stream::iter, stream::pending};
use tempfile::TempDir;

use crate::support::*;

async fn gateway(upstream: &Mock, env: &[(&str, &str)]) -> Gateway {
    let recipe = guarded_by("", REFUSE);
    let policy = format!("listeners: [{{timeout: 1s}}]\nrecipes:\n  - name: r\n{recipe}");
    Gateway::start_in(TempDir::new().unwrap(), &policy, &["--upstream", &upstream.url], env).await
}

#[tokio::test]
async fn the_proxy_variables_decide_the_way() {
    let (backend, proxy) = (Mock::backend().await, Mock::backend().await);
    let path = format!("{CHAT}?beta=true");
    let proxied = [("HTTP_PROXY", &*proxy.url)];
    let exempt = [("http_proxy", &*proxy.url), ("NO_PROXY", "127.0.0.1")];
    for (env, receiver, uri) in [
        (&[][..], &backend, path.clone()),
        (&proxied, &proxy, format!("{}{path}", backend.url)),
        (&[("ALL_PROXY", &*proxy.url)], &proxy, format!("{}{path}", backend.url)),
        (&exempt, &backend, path.clone()),
    ] {
        let reply = gateway(&backend, env).await.post(&path, &typed(CHAT, "Hi")).await;
        assert_eq!(reply.text, Mock::ANSWER, "{env:?}");
        let seen = receiver.only();
        assert_eq!(seen.uri, uri);
        assert_eq!(seen.headers["host"], backend.url["http://".len()..]);
        assert_eq!(seen.headers["content-length"], seen.body.len().to_string());
    }
}

#[tokio::test]
async fn silence_and_a_broken_connection_are_errors_on_both_ways() {
    let backend = Mock::start(async |seen: Seen| match () {
        () if seen.body.contains("mute") => std::future::pending().await,
        () if seen.body.contains("stall") => {
            stream(iter([Ok("data: 1\n\n".into())]).chain(pending()))
        }
        // This ends the connection's task, and so closes it.
        () => std::panic::resume_unwind(Box::new(())),
    })
    .await;
    for env in [&[][..], &[("HTTP_PROXY", &*backend.url)]] {
        let gateway = gateway(&backend, env).await;
        for (word, status, code) in
            [("mute", 504, "backend_timeout"), ("quit", 502, "backend_failed")]
        {
            let reply = gateway.post(&format!("{CHAT}?key=hush"), &typed(CHAT, word)).await;
            assert_eq!(reply.error(), (status, code.into()), "{env:?}");
        }
        let stalled = gateway.request(CHAT, typed(CHAT, "stall").to_string()).send().await.unwrap();
        assert_eq!(stalled.status(), 200);
        assert!(stalled.text().await.is_err(), "{env:?}");
        assert!(!gateway.log().contains("hush"));
    }
}
