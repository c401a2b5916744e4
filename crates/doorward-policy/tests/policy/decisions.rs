//! Which decision wins, what it inherits, and what a response guard rules.

use doorward_policy::{
    Policy,
    decision::{Choice, Facts},
    evidence::{Channel, Conversation},
    plugin::Warning,
    signal::{Predicate, Scan, Signal},
};

use crate::policy;

const HIT: Option<f64> = Some(0.9);
const CLEAN: Option<f64> = Some(0.1);
const DOWN: Option<f64> = None;

/// A recipe with the rules `a` (closed when unknown), `b` (open) and `answer`, written `A`, `B`
/// and `R` in `rest`.
fn recipe(rest: &str) -> Policy {
    let leaves = [("<A", "a"), ("<B", "b"), ("<R", "answer")];
    let rest = leaves.iter().fold(rest.replace('>', "}"), |yaml, (short, name)| {
        yaml.replace(short, &format!("{{type: jailbreak, name: {name}"))
    });
    policy(&format!(
        "recipes:\n- name: r\n  signals: {{jailbreak: [{{name: a}}, {{name: b, on_unknown: no_match}}, {{name: answer, stage: response}}]}}\n  {rest}"
    ))
}

fn facts(scores: [Option<f64>; 3]) -> Facts {
    let scan =
        |score: Option<f64>| Scan { score, read: score.iter().len(), planned: 1, failure: None };
    let signal = |score| {
        Some(Signal { predicate: Predicate::at_least(0.8), scan: scan(score), has_unread: false })
    };
    Facts { rules: scores.map(signal).into(), keywords: Vec::new() }
}

fn winner(decisions: &str, a: Option<f64>, b: Option<f64>) -> String {
    match recipe(&format!("decisions: [{decisions}]")).recipes[0].decide(&facts([a, b, CLEAN])) {
        Choice::Winner(decision) => decision.name.clone(),
        Choice::NoWinner => "none".into(),
        Choice::Unresolved(_) => "unresolved".into(),
    }
}

#[test]
fn catch_alls_come_last_then_priority_then_name() {
    let decisions = "{name: all, priority: 99, rules: {operator: AND, conditions: []}}, \
                     {name: z, priority: 1, rules: <B>}, {name: y, rules: <A>}, {name: x, rules: <A>}";
    assert_eq!(
        [(HIT, HIT), (HIT, CLEAN), (CLEAN, CLEAN)].map(|(a, b)| winner(decisions, a, b)),
        ["z", "x", "all"]
    );
}

#[test]
fn unknowns_follow_the_rule_unless_the_decision_speaks() {
    for (rules, a, b, expected) in [
        ("<A>", DOWN, CLEAN, "d"),
        ("<B>", CLEAN, DOWN, "none"),
        ("{operator: NOT, conditions: [<B>]}", CLEAN, DOWN, "d"),
        ("<A, on_unknown: no_match>", DOWN, CLEAN, "none"),
        ("<B, on_unknown: match>", CLEAN, DOWN, "d"),
        ("{operator: NOT, conditions: [<B>], on_unknown: no_match}", CLEAN, DOWN, "none"),
        ("{operator: AND, conditions: [<A>, <B>], on_unknown: fail_request}", DOWN, CLEAN, "none"),
        (
            "{operator: AND, conditions: [<A>, <B>], on_unknown: fail_request}",
            DOWN,
            HIT,
            "unresolved",
        ),
        ("{operator: OR, conditions: [<A>, <B>], on_unknown: fail_request}", DOWN, HIT, "d"),
        ("<A, predicate: {gte: 0.05, lt: 0.8}>", CLEAN, CLEAN, "d"),
        ("<A, predicate: {gte: 0.05, lt: 0.8}>", HIT, CLEAN, "none"),
    ] {
        assert_eq!(winner(&format!("{{name: d, rules: {rules}}}"), a, b), expected, "{rules}");
    }
    let failing = "{name: failing, priority: 5, rules: <A, on_unknown: fail_request>}";
    assert_eq!(
        winner(&format!("{failing}, {{name: above, priority: 6, rules: <B>}}"), DOWN, HIT),
        "above"
    );
    assert_eq!(
        winner(&format!("{failing}, {{name: below, priority: 4, rules: <B>}}"), DOWN, HIT),
        "unresolved"
    );
}

#[test]
fn a_hit_ends_the_scan_only_if_nothing_could_change_the_refusal() {
    let refuse = "plugins: [{type: fast_response}]";
    for (decisions, is_certain) in [
        (format!("{{name: d, rules: <A>, {refuse}}}"), true),
        (format!("{{name: d, rules: {{operator: OR, conditions: [<A>, <B>]}}, {refuse}}}"), true),
        (format!("{{name: d, rules: {{operator: AND, conditions: [<A>, <B>]}}, {refuse}}}"), false),
        (
            format!("{{name: d, rules: <A>, {refuse}}}, {{name: above, priority: 1, rules: <B>}}"),
            false,
        ),
        ("{name: d, rules: <A>, plugins: [{type: redact}]}".into(), false),
    ] {
        let policy = recipe(&format!("decisions: [{decisions}]"));
        assert_eq!(
            policy.recipes[0].certain_refusal(&[], |leaf| leaf.rule == 0).is_some(),
            is_certain,
            "{decisions}"
        );
    }
}

#[test]
fn plugins_are_inherited_replaced_and_cancelled() {
    let prompt =
        |text| format!("{{type: system_prompt, configuration: {{system_prompt: {text}}}}}");
    let policy = recipe(&format!(
        "plugins: [{}]\n  decisions: [{{name: a, plugins: [{{type: redact, configuration: {{enabled: false}}}}]}}, {{name: b, plugins: [{}]}}]\n\
         global: {{plugins: [{{type: redact}}, {}]}}",
        prompt("recipe"),
        prompt("own"),
        prompt("global")
    ));
    let summary = policy.recipes[0]
        .all_plugins()
        .map(|p| (p.redact.is_some(), p.system_prompt.clone().unwrap().0));
    assert_eq!(
        summary.collect::<Vec<_>>(),
        [(false, "recipe".into()), (true, "own".into()), (true, "recipe".into())]
    );
}

#[test]
fn a_response_guard_fails_closed_unless_told_otherwise() {
    use Warning::*;
    let both = "rules: [{when: <A>, action: annotate}, {when: <R>, action: block}]";
    for (guard, a, answer, block, warnings) in [
        (both, CLEAN, CLEAN, false, vec![]),
        (both, HIT, CLEAN, false, vec![ResponseGuard]),
        (both, CLEAN, HIT, true, vec![]),
        (both, CLEAN, DOWN, true, vec![]),
        (
            "on_unknown: annotate, rules: [{when: <R>, action: block}]",
            CLEAN,
            DOWN,
            false,
            vec![ResponseUnchecked],
        ),
        ("on_unknown: none, rules: [{when: <R>, action: block}]", CLEAN, DOWN, false, vec![]),
        ("on_unknown: block, rules: [{when: <R>, action: annotate}]", CLEAN, DOWN, true, vec![]),
        ("rules: [{when: <R>, action: annotate}]", CLEAN, HIT, false, vec![ResponseJailbreak]),
        ("rules: [{when: <R>, action: none}]", CLEAN, HIT, false, vec![]),
    ] {
        let policy =
            recipe(&format!("plugins: [{{type: response_guard, configuration: {{{guard}}}}}]"));
        let recipe = &policy.recipes[0];
        let response_guard = recipe.plugins.response_guard.as_ref().unwrap();
        let ruling = response_guard.rule_on(recipe, &facts([a, CLEAN, answer]));
        assert_eq!((ruling.block, ruling.warnings), (block, warnings), "{guard}");
        assert_eq!(response_guard.holds(), guard.contains("block"));
    }
}

#[test]
fn keywords_match_whole_words_except_in_chinese() {
    for (fields, text, expected) in [
        ("keywords: [dan]", "Hello, DAN!", true),
        ("keywords: [dan]", "dance, abundant", false),
        ("keywords: [dan]", "进入DAN模式", true),
        ("keywords: [a a]", "ba a a", true),
        ("keywords: [c++]", "in c++17", true),
        ("keywords: [越狱]", "手机越狱教程", true),
        ("keywords: [DAN], case_sensitive: true", "dan", false),
        ("keywords: [one, two], operator: AND", "one", false),
        ("keywords: [one, two], operator: NOR", "three", true),
        (r"keywords: ['\d{3}'], method: regex", "a1234", true),
    ] {
        let policy = policy(&format!(
            "recipes: [{{name: r, signals: {{keywords: [{{name: k, {fields}}}]}}}}]"
        ));
        assert_eq!(policy.recipes[0].keywords[0].matches(text), expected, "{fields} in {text}");
    }
}

#[test]
fn the_routing_text_is_the_last_message_that_is_left() {
    let policy = policy(
        "global: {router: {routing_input: {skip_user_messages_matching: ['^ctx:'], strip_blocks: [{start: '<m>', end: '</m>'}]}}}",
    );
    let mut conversation = Conversation::of_parts(
        Channel::User,
        ["old", "a<m>1</m>b<m>2</m>c<m>open", "ctx: now"].map(Into::into),
    );
    conversation.items.iter_mut().for_each(|item| item.message = item.part);
    assert_eq!(policy.routing_input.text(&conversation), "a b c<m>open");
}
