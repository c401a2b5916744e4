//! `POST /beta/litellm_basic_guardrail_api`: LiteLLM's generic guardrail API.
//!
//! LiteLLM shows a request twice. `structured_messages` (the rows) is the request in Chat form, with
//! roles. `texts` is some of its strings, without roles. Each can hold what the other lacks, so both
//! are read, and either can be sent back rewritten.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use bytes::Bytes;
use doorward_guard::{Action, Verdict};
use doorward_policy::evidence::{Channel, Content, Conversation, Item};
use doorward_wire::{
    ApiError, Edits, Protocol, Request,
    json::{self, MAX_DEPTH, Value},
};
use serde_json::json;

use super::{field, invalid, judge, string_field, written_in};
use crate::{body::compute, handle::Call, proxy, respond::unparsed, route::Guarded};

const MAX_TEXTS: usize = 500_000;
/// Each text that is no whole string of the rows costs a search through them, within this many bytes
/// altogether. The texts that are left over are read as evidence.
const MAX_SEARCHED: usize = 1 << 30;
/// The oldest release that we know to take rewritten rows. One that does not would say nothing, and
/// forward the attack.
const TAKES_ROWS: [u32; 3] = [1, 108, 22];
const PASS: &str = r#"{"action":"NONE"}"#;
const INEXPRESSIBLE: &str = "This request was blocked, because LiteLLM cannot apply the change that \
                             the security policy makes to it.";

struct Question<'a> {
    texts: Vec<Cow<'a, str>>,
    rows: &'a str,
    tools: &'a str,
    /// The rows and the tools, as a Chat request.
    request: Request,
    /// The request's evidence, with the texts that its rows lack at `strays`.
    conversation: Conversation,
    strays: Range<usize>,
    takes_rows: bool,
}

/// Gives JSON text, since rows go back as they came, lone surrogates and all.
pub(super) async fn answer(call: Call, body: Bytes) -> Result<String, ApiError> {
    let document =
        compute(body.len(), || json::parse(&body, call.max_depth())).map_err(unparsed)?;
    let root = document.root();
    let is_answer = match string_field(root, "input_type")?.as_deref() {
        Some("request") => false,
        Some("response") => true,
        _ => return Err(invalid("`input_type` must be `request` or `response`.")),
    };
    let question = compute(body.len(), || Question::read(root, call.max_depth()))?;
    if is_answer {
        return judge_answer(call, question, list(root, "tool_calls")?).await;
    }
    let exchange = judge(call, &question.conversation).await;
    Ok(match exchange.verdict.action() {
        Action::Forward => compute(body.len(), || question.rewritten(&exchange.verdict))
            .unwrap_or_else(|| blocked(INEXPRESSIBLE)),
        Action::Respond(message) | Action::Refuse(ApiError { message, .. }) => blocked(message),
    })
}

async fn judge_answer(
    call: Call,
    Question { mut texts, request, .. }: Question<'_>,
    tool_calls: Option<Value<'_>>,
) -> Result<String, ApiError> {
    let calls = format!(r#"{{"tool_calls":{}}}"#, tool_calls.map_or("[]", Value::raw));
    let written = written_in(&[&calls])
        .map(|calls| texts.iter().map(|text| Arc::from(&**text)).chain(calls).collect());
    let mut exchange = judge(call, request.conversation()).await;
    Ok(match (exchange.judge_answer(written).await, texts.first_mut()) {
        (Err(error), _) => blocked(&error.message),
        (Ok(Some(note)), Some(first)) => {
            *first = format!("{note}\n\n{first}").into();
            intervened(&texts, "")
        }
        (Ok(_), _) => PASS.into(),
    })
}

impl<'a> Question<'a> {
    fn read(root: Value<'a>, max_depth: usize) -> Result<Self, ApiError> {
        let texts = list(root, "texts")?.into_iter().flat_map(Value::elements);
        let texts: Option<Vec<_>> = texts.take(MAX_TEXTS + 1).map(Value::as_str).collect();
        let texts = texts.filter(|texts| texts.len() <= MAX_TEXTS).ok_or_else(|| {
            invalid(format!("`texts` must be a list of at most {MAX_TEXTS} strings."))
        })?;
        let rows = list(root, "structured_messages")?.map_or("[]", Value::raw);
        let tools = list(root, "tools")?.map_or("[]", Value::raw);
        let chat = format!(r#"{{"messages":{rows},"tools":{tools}}}"#);
        let request = proxy::parse(Guarded::Generate(Protocol::Chat), chat.into(), max_depth)?;

        let channel = Channel::User;
        let has_images = list(root, "images")?.is_some_and(|all| all.elements().next().is_some());
        let strays = missing_from(rows, &texts)
            .map(|text| Content::Text { channel, text: text.into() })
            .chain((has_images && rows == "[]").then_some(Content::Unread { channel }));
        // They join the turn, ahead of any prefill, so all that can be edited keeps its index.
        let mut conversation = request.conversation().clone();
        let items = &mut conversation.items;
        let is_evidence = |item: &Item| !matches!(item.content, Content::Reply { .. });
        let (start, known) =
            (items.iter().rposition(is_evidence).map_or(0, |i| i + 1), items.len());
        let message = items.last().map_or(0, |item| item.message + 1);
        let strays = strays.enumerate().map(|(part, content)| Item { message, part, content });
        items.splice(start..start, strays);
        let strays = start..start + items.len() - known;

        let version = string_field(root, "litellm_version")?.unwrap_or_default();
        let takes_rows = version.split('.').map_while(|n| n.parse::<u32>().ok()).ge(TAKES_ROWS);
        Ok(Self { texts, rows, tools, request, conversation, strays, takes_rows })
    }

    /// The answer that makes the verdict's changes, if LiteLLM can be made to apply all of them.
    ///
    /// It patches `texts` into the caller's request in place, but rebuilds a Responses or Anthropic
    /// request from the rows. So rows are sent only for a cut that `texts` cannot make.
    fn rewritten(&self, verdict: &Verdict) -> Option<String> {
        let mut edits = Edits { system: None, ..verdict.edits() };
        if edits.texts.is_empty() && edits.tools.is_none() {
            return Some(PASS.into());
        }
        let mut cuts: HashMap<&str, Cut> = HashMap::new();
        for (index, new) in &verdict.texts {
            let content = &self.conversation.items.get(*index)?.content;
            if !matches!(content, Content::Definition { .. }) {
                let old = content.text().map_or("", |text| &**text);
                let cut = cuts.entry(old).or_insert(Cut { new, items: 0, texts: 0, agree: true });
                cut.items += 1;
                cut.agree &= cut.new == new;
            }
        }
        let mut texts = Vec::new();
        for text in &self.texts {
            let cut = cuts.get_mut(&**text);
            texts.push(Cow::Borrowed(cut.map_or(&**text, |cut| {
                cut.texts += 1;
                cut.new
            })));
        }
        edits.texts.retain(|index, _| !self.strays.contains(index));
        let cuts_strays = edits.texts.len() < verdict.texts.len();

        let edited = self.request.edited(&edits);
        let edited = json::parse(&edited, MAX_DEPTH).ok()?;
        let (rows, tools) =
            (edited.root().get("messages").ok()??, edited.root().get("tools").ok()?);
        let mut fields = String::new();
        if !self.texts_suffice(&cuts) {
            // Given rows, LiteLLM ignores `texts`.
            if cuts_strays || !self.takes_rows {
                return None;
            }
            fields += &format!(r#","structured_messages":{}"#, rows.raw());
        }
        if tools.map_or("[]", Value::raw) != self.tools {
            // It takes an empty list to mean no change.
            let tools = tools.filter(|tools| tools.elements().next().is_some())?;
            fields += &format!(r#","tools":{}"#, tools.raw());
        }
        Some(match cuts.is_empty() && fields.is_empty() {
            true => PASS.into(),
            false => intervened(&texts, &fields),
        })
    }

    /// Whether `texts` holds every copy of each string that is cut. Copies are all that tells which
    /// text is which row, and a copy that is only in the rows may be the very one that was flagged.
    fn texts_suffice(&self, cuts: &HashMap<&str, Cut>) -> bool {
        let mut in_rows: HashMap<Cow<str>, usize> = HashMap::new();
        for string in strings(self.rows).into_iter().filter(|s| cuts.contains_key(&**s)) {
            *in_rows.entry(string).or_default() += 1;
        }
        cuts.iter().all(|(old, cut)| {
            let copies = in_rows.get(*old).copied().unwrap_or_default();
            cut.agree && cut.texts >= cut.items.max(copies)
        })
    }
}

/// What becomes of one string, wherever it stands.
struct Cut<'a> {
    new: &'a str,
    /// How many copies of it the verdict cuts, and how many are in `texts`.
    items: usize,
    texts: usize,
    /// Whether all copies are cut alike.
    agree: bool,
}

/// The texts that LiteLLM lost in making the rows, which is all of them for a call that has none.
/// It may have joined several into one string.
fn missing_from<'t>(rows: &str, texts: &'t [Cow<str>]) -> impl Iterator<Item = &'t str> {
    let strings = strings(rows);
    let joined = strings.join("\0");
    let whole: HashSet<_> = strings.into_iter().collect();
    let mut searches = MAX_SEARCHED / joined.len().max(1);
    texts.iter().map(|text| &**text).filter(move |text| {
        if text.is_empty() || whole.contains(*text) {
            return false;
        }
        searches = searches.saturating_sub(1);
        searches == 0 || !joined.contains(text)
    })
}

/// Every string value in a piece of JSON.
fn strings(text: &str) -> Vec<Cow<'_, str>> {
    let Ok(document) = json::parse(text.as_bytes(), MAX_DEPTH) else { return Vec::new() };
    let values = document.strings().filter(|(_, is_key)| !is_key);
    values.map(|(span, _)| json::unescape(&text[span])).collect()
}

fn list<'a>(object: Value<'a>, key: &str) -> Result<Option<Value<'a>>, ApiError> {
    match field(object, key)? {
        Some(value) if value.as_array().is_none() => {
            Err(invalid(format!("`{key}` must be a list.")))
        }
        value => Ok(value),
    }
}

fn blocked(reason: &str) -> String {
    json!({"action": "BLOCKED", "blocked_reason": reason}).to_string()
}

/// `fields` is further members, each after a comma.
fn intervened(texts: &[Cow<str>], fields: &str) -> String {
    format!(r#"{{"action":"GUARDRAIL_INTERVENED","texts":{}{fields}}}"#, json!(texts))
}
