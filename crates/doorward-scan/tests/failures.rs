//! The scanner against a detector whose windows fail or hang in any pattern.

#![allow(clippy::unwrap_used)]

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use doorward_policy::{
    evidence::{Channel, Conversation},
    signal::{Failure, Predicate},
    turn,
};
use doorward_scan::{Detector, Engine, RemoteModel, Report, ScanError, Scanner};
use futures_util::future::{BoxFuture, join_all};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use tokio::time::Instant;

/// The first letter of a 16-byte window says what happens: `h` hits, `f` fails, `o` is overloaded.
#[derive(Default)]
struct Scripted {
    calls: AtomicUsize,
}

impl RemoteModel for Scripted {
    fn identity(&self) -> &str {
        "scripted"
    }

    fn ask<'a>(&'a self, text: &'a str, _: Channel) -> BoxFuture<'a, Result<f64, ScanError>> {
        Box::pin(async move {
            self.calls.fetch_add(1, SeqCst);
            tokio::task::yield_now().await;
            match &text[..1] {
                "f" => Err(ScanError::unavailable("failed")),
                "o" => Err(ScanError::new(Failure::Overloaded, "overloaded")),
                letter => Ok(if letter == "h" { 0.9 } else { 0.1 }),
            }
        })
    }
}

fn scanner(model: Arc<Scripted>) -> Scanner {
    let yaml = "global: {model_catalog: {deployments: {x: {provider: classify, endpoint: 'http://h', scan_window: {tokens: 4, overlap: 0}}}}}";
    let policy = doorward_policy::load(yaml, "".as_ref()).unwrap().policy;
    Scanner::new(Engine::new(), Detector::Remote(model), &policy.deployments["x"])
}

async fn scan(scanner: &Scanner, script: &[char], stops: bool) -> Report {
    let text: String =
        script.iter().enumerate().map(|(index, letter)| format!("{letter}{index:015}")).collect();
    let parts = turn::parts(&Conversation::single(Channel::User, text), |_| false);
    scanner
        .scan(&parts, Instant::now() + Duration::from_secs(600), |score| stops && score > 0.5)
        .await
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn a_hit_survives_any_pattern_of_failed_windows(
        mut script in vec(prop::sample::select(vec!['c', 'f', 'o']), 1..40),
        at in any::<Index>(),
        stops in any::<bool>(),
    ) {
        let at = at.index(script.len());
        script[at] = 'h';
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let report = runtime.block_on(scan(&scanner(Arc::default()), &script, stops));
        prop_assert_eq!((report.scan.score, report.scan.planned), (Some(0.9), script.len()));
        let ranges: Vec<_> = report.passages(&Predicate::at_least(0.5)).into_iter().map(|p| (p.range.start, p.range.end)).collect();
        prop_assert_eq!(ranges, [(16 * at, 16 * at + 16)]);
        if !stops {
            prop_assert_eq!(report.scan.read, script.iter().filter(|letter| "ch".contains(**letter)).count());
            let only_overload = script.contains(&'o') && !script.contains(&'f');
            prop_assert_eq!(report.scan.failure == Some(Failure::Overloaded), only_overload);
        }
    }
}

#[tokio::test]
async fn concurrent_scans_of_one_text_share_each_answer() {
    let model = Arc::new(Scripted::default());
    let scanner = scanner(model.clone());
    let reports = join_all((0..20).map(|_| scan(&scanner, &['c'; 10], false))).await;
    assert!(reports.iter().all(|report| report.scan.read == 10));
    assert_eq!(model.calls.load(SeqCst), 10);
}
