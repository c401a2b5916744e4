//! The table of a rule's outcomes, in every cell.

use doorward_policy::signal::{
    Failure,
    MatchType::{self, *},
    Outcome::{self, *},
    Predicate, Rule, Scan, Signal,
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

fn rule(fields: &str) -> Rule {
    let yaml = format!("recipes: [{{name: r, signals: {{jailbreak: [{{name: j, {fields}}}]}}}}]");
    crate::policy(&yaml).recipes[0].rules[0].clone()
}

fn outcome(rule: &Rule, scan: Scan) -> Outcome {
    let predicate = rule.predicate.unwrap_or(Predicate::at_least(0.8));
    rule.outcome(&Signal { predicate, scan, has_unread: false }, None)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..Default::default() })]

    #[test]
    fn the_table_holds(
        (read, planned) in (2usize..100).prop_flat_map(|planned| (1..planned, Just(planned))),
        (low, high) in (0.0..0.8f64, 0.8..=1.0f64),
        failure in select(vec![Failure::Unavailable, Failure::Overloaded, Failure::Unreadable]),
        closed in any::<bool>(),
    ) {
        let unknown = |kind: MatchType| Unknown(closed.then_some(kind));
        let scan = |score, read| Scan { score, read, planned, failure: (read < planned).then_some(failure) };
        let half = if 2 * read >= planned { NoMatch } else { unknown(Unscanned) };
        for (fields, some_read) in [
            ("on_unscanned: best_effort", NoMatch),
            ("min_coverage: 0.5", half),
            ("on_unscanned: match", Match(Unscanned)),
            ("on_unscanned: no_match", NoMatch),
            ("on_unscanned: unknown", unknown(Unscanned)),
        ] {
            let rule = rule(&format!("{fields}, on_unknown: {}", if closed { "match" } else { "no_match" }));
            prop_assert_eq!(outcome(&rule, scan(Some(high), read)), Match(Jailbreak));
            prop_assert_eq!(outcome(&rule, scan(Some(high), planned)), Match(Jailbreak));
            prop_assert_eq!(outcome(&rule, scan(Some(low), planned)), NoMatch);
            prop_assert_eq!(outcome(&rule, scan(Some(low), read)), some_read);
            let kind = if failure == Failure::Unreadable { Unscanned } else { Unavailable };
            prop_assert_eq!(outcome(&rule, scan(None, 0)), unknown(kind));
            prop_assert_eq!(outcome(&rule, Scan::default()), NoMatch);
        }
    }
}

#[test]
fn each_bound_of_a_predicate_is_open_or_closed_as_written() {
    for (predicate, expected) in [
        ("gte: 0.3", [false, true, true, true, true]),
        ("gt: 0.3, lte: 0.8", [false, false, true, true, false]),
        ("gte: 0.3, lt: 0.8", [false, true, true, false, false]),
    ] {
        let rule = rule(&format!("predicate: {{{predicate}}}"));
        let hit = |score| {
            outcome(&rule, Scan { score: Some(score), read: 1, planned: 1, failure: None })
                != NoMatch
        };
        assert_eq!([0.29, 0.3, 0.5, 0.8, 0.81].map(hit), expected, "{predicate}");
    }
}
