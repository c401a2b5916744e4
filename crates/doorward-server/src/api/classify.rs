//! The raw score, for Semantic Router or another doorward that uses this one as its model:
//! `/classify` and `/predict` as Text Embeddings Inference has them, and `/v1/systemone`.

use doorward_policy::{evidence::Channel, signal::Failure};
use doorward_wire::{ApiError, json};
use serde_json::{Map, Value, json};

use super::{field, invalid, string_field};
use crate::{
    body::compute,
    handle::Call,
    respond::{error, unparsed},
};

const MAX_BATCH: usize = 1024;

async fn score(call: &Call, text: String, channel: Channel) -> Result<f64, ApiError> {
    let scanner = call.snapshot.guard.default_scanner();
    let scored = scanner.score_within(text.into(), channel, scanner.timeout()).await;
    scored.map(|scored| scored.score).map_err(|why| {
        let message = format!("The detector gave no score: {why}.");
        match why.failure {
            Failure::Overloaded => error(429, "guard_overloaded", message),
            Failure::Unavailable => error(503, "guard_unavailable", message),
            Failure::Unreadable => error(413, "max_length_exceeded", message),
        }
    })
}

pub(super) async fn classify(call: &Call, body: &[u8]) -> Result<Value, ApiError> {
    let document = compute(body.len(), || json::parse(body, call.max_depth())).map_err(unparsed)?;
    let wrong = || {
        invalid(
            "`inputs` must be a string, a pair of strings, or a list of up to 1024 lists like [\"text\"].",
        )
    };
    let inputs = field(document.root(), "inputs")?.ok_or_else(wrong)?;
    if let Some(text) = sequence(inputs) {
        return Ok(labels(score(call, text, Channel::User).await?));
    }
    let listed = |input: json::Value| input.as_array().and_then(|_| sequence(input));
    let batch: Option<Vec<_>> =
        inputs.as_array().and_then(|batch| batch.take(MAX_BATCH + 1).map(listed).collect());
    let mut answers = Vec::new();
    for text in batch.filter(|batch| (1..=MAX_BATCH).contains(&batch.len())).ok_or_else(wrong)? {
        answers.push(labels(score(call, text, Channel::User).await?));
    }
    Ok(answers.into())
}

/// A string, or a flat list of one or two, which is one input and not a batch.
fn sequence(input: json::Value) -> Option<String> {
    let Some(pair) = input.as_array() else { return input.as_str().map(Into::into) };
    let texts: Vec<_> = pair.take(3).map(json::Value::as_str).collect::<Option<_>>()?;
    (1..=2).contains(&texts.len()).then(|| texts.join("\n"))
}

/// The likelier label comes first.
fn labels(score: f64) -> Value {
    let mut labels = [("benign", 1.0 - score), ("jailbreak", score)];
    labels.sort_by(|a, b| b.1.total_cmp(&a.1));
    labels.iter().map(|(label, score)| json!({"label": label, "score": score})).collect()
}

pub(super) async fn system_one(call: &Call, body: &[u8]) -> Result<Value, ApiError> {
    let document = compute(body.len(), || json::parse(body, call.max_depth())).map_err(unparsed)?;
    let root = document.root();
    let wrong_state = || invalid("`state` must be a string, or an object with an `answer`.");
    let state = field(root, "state")?.ok_or_else(wrong_state)?;
    let (text, channel) = match state.as_str() {
        Some(text) => (text.into(), Channel::User),
        None => (string_field(state, "answer")?.ok_or_else(wrong_state)?, Channel::Assistant),
    };
    let mut names = Vec::new();
    for (name, question) in field(root, "questions")?.into_iter().flat_map(json::Value::members) {
        let criteria = field(question, "criteria")?.map(|criteria| field(criteria, "jailbreak"));
        criteria.transpose()?.flatten().ok_or_else(|| {
            invalid("Only the question with the criterion `jailbreak` is answered.")
        })?;
        names.extend(name.as_str().map(String::from));
    }
    if names.is_empty() {
        return Err(invalid("`questions` is missing or empty."));
    }
    let (model, score) = (string_field(root, "model")?, score(call, text, channel).await?);
    let answer = json!({
        "type": "choice",
        "choice": if score > 0.5 { "jailbreak" } else { "benign" },
        "probabilities": {"benign": 1.0 - score, "jailbreak": score},
    });
    let answers: Map<_, _> = names.into_iter().map(|name| (name, answer.clone())).collect();
    Ok(json!({"model": model, "answers": answers}))
}
