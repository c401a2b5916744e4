//! Holds a document to the configuration's schema.
//!
//! Serde stops at the first fault, and a general validator cannot say which name was meant. This
//! walk reports every fault and removes the faulty nodes, so that the rest can still be checked for
//! meaning in the same run. It knows only the keywords that our types generate.

use serde_json::Value;

use super::{
    fault::{Fault, Position, suggest},
    tree::{Entry, Kind, Node},
};

/// Spellings of earlier Semantic Router versions: the type that had one, the key, and what to write.
const RENAMED: [(&str, &str, &str); 3] = [
    ("Config", "routing", "move its `signals` and `decisions` into an entry of `recipes`"),
    ("JailbreakRule", "threshold", "write `predicate: {gte: ...}`"),
    ("JailbreakRule", "include_history", "write `input: {history: true}`"),
];

pub fn check(root: &mut Node, schema: &Value) -> Vec<Fault> {
    let mut walk = Walk { definitions: &schema["$defs"], faults: Vec::new() };
    walk.node(root, schema, "the configuration", "Config");
    walk.faults
}

struct Walk<'a> {
    definitions: &'a Value,
    faults: Vec<Fault>,
}

impl<'a> Walk<'a> {
    /// Whether `node`, the value of `field`, may stay.
    fn node(&mut self, node: &mut Node, schema: &'a Value, field: &str, type_name: &str) -> bool {
        if let Some(name) = schema["$ref"].as_str().and_then(|r| r.rsplit('/').next()) {
            return self.node(node, &self.definitions[name], field, name);
        }
        if let Some(options) = schema["anyOf"].as_array() {
            let fitting = options.iter().find(|option| self.admits(option, node));
            return self.node(node, fitting.unwrap_or(&options[0]), field, type_name);
        }
        if let Some(variants) = schema["oneOf"].as_array() {
            return self.tagged(node, variants, type_name);
        }
        if !self.admits(schema, node) {
            let message = format!("`{field}` must be {}{}", expected(schema), found(node, schema));
            return self.fault(node.at, message);
        }
        match &mut node.kind {
            Kind::Scalar(value) => self.scalar(value, node.at, schema, field),
            Kind::List(items) => {
                let before = items.len();
                items.retain_mut(|item| self.node(item, &schema["items"], field, type_name));
                node.pruned = items.len() < before;
                true
            }
            Kind::Map(entries) => {
                entries.retain(|e| !e.value.is_null() || field_schema(schema, &e.key).is_none());
                let has =
                    |entries: &[Entry], key: &str| entries.iter().any(|entry| entry.key == key);
                for key in strings(&schema["required"]).filter(|key| !has(entries, key)) {
                    self.fault(node.at, format!("`{key}` is missing in `{field}`"));
                }
                let before = entries.len();
                entries.retain_mut(|entry| self.entry(entry, schema, type_name));
                node.pruned = entries.len() < before;
                strings(&schema["required"]).all(|key| has(entries, key))
            }
        }
    }

    fn entry(&mut self, entry: &mut Entry, parent: &'a Value, type_name: &str) -> bool {
        let key = &entry.key;
        if let Some(schema) = field_schema(parent, key) {
            return self.node(&mut entry.value, schema, key, type_name);
        }
        let renamed = RENAMED.iter().find(|old| (old.0, old.1) == (type_name, key));
        let known = parent["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
        let hint = suggest(key, known.map(String::as_str));
        let message = match renamed {
            Some((_, _, advice)) => format!("`{key}` is an older spelling: {advice}"),
            None if type_name == "Signals" => format!("unsupported signal type `{key}`; {hint}"),
            None => format!("unknown field `{key}`; {hint}"),
        };
        self.fault(entry.at, message)
    }

    /// A plugin: its `type` picks the variant.
    fn tagged(&mut self, node: &mut Node, variants: &'a [Value], type_name: &str) -> bool {
        let tag = |variant: &'a Value| variant["properties"]["type"]["const"].as_str();
        let Some(Node { kind: Kind::Scalar(Value::String(written)), at, .. }) =
            node.get("type").map(|entry| &entry.value)
        else {
            return self.fault(node.at, "a plugin needs a `type`".into());
        };
        match variants.iter().find(|variant| tag(variant) == Some(written)) {
            Some(variant) => self.node(node, variant, "plugins", type_name),
            None => {
                let hint = suggest(written, variants.iter().filter_map(tag));
                self.fault(*at, format!("unsupported plugin `{written}`; {hint}"))
            }
        }
    }

    fn scalar(&mut self, value: &Value, at: Position, schema: &Value, field: &str) -> bool {
        if let Some(text) = value.as_str()
            && schema["enum"].is_array()
            && !strings(&schema["enum"]).any(|valid| valid == text)
        {
            let hint = suggest(text, strings(&schema["enum"]));
            return self.fault(at, format!("unsupported `{field}` value `{text}`; {hint}"));
        }
        let Some(number) = value.as_f64() else { return true };
        let range = match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
            (Some(min), Some(max)) if number < min || number > max => format!("{min} to {max}"),
            (Some(min), None) if number < min => format!("at least {min}"),
            _ => return true,
        };
        self.fault(at, format!("`{field}` is {value}, out of range: it must be {range}"))
    }

    fn admits(&self, schema: &Value, node: &Node) -> bool {
        if let Some(name) = schema["$ref"].as_str().and_then(|r| r.rsplit('/').next()) {
            return self.admits(&self.definitions[name], node);
        }
        schema["type"].is_null()
            || strings(&schema["type"]).any(|name| match (&node.kind, name) {
                (Kind::Map(_), "object") | (Kind::List(_), "array") => true,
                (Kind::Scalar(value), "string") => value.is_string(),
                (Kind::Scalar(value), "boolean") => value.is_boolean(),
                (Kind::Scalar(value), "number") => value.is_number(),
                (Kind::Scalar(value), "integer") => value.is_i64(),
                _ => false,
            })
    }

    fn fault(&mut self, at: Position, message: String) -> bool {
        self.faults.push(Fault::error(at, message));
        false
    }
}

fn field_schema<'a>(parent: &'a Value, key: &str) -> Option<&'a Value> {
    [&parent["properties"][key], &parent["additionalProperties"]]
        .into_iter()
        .find(|schema| schema.is_object())
}

/// A string, or each string of an array.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), |v| v).iter().filter_map(Value::as_str)
}

fn expected(schema: &Value) -> &'static str {
    match strings(&schema["type"]).next() {
        Some("object") => "a mapping",
        Some("array") => "a list",
        Some("boolean") => "true or false",
        Some("number") => "a number",
        Some("integer") => "a whole number",
        _ => "text",
    }
}

fn found(node: &Node, schema: &Value) -> String {
    match &node.kind {
        Kind::Map(_) => ", not a mapping".into(),
        Kind::List(_) => ", not a list".into(),
        Kind::Scalar(Value::Null) => ", not empty".into(),
        Kind::Scalar(_) if schema["enum"].is_array() => {
            format!(": one of `{}`", strings(&schema["enum"]).collect::<Vec<_>>().join("`, `"))
        }
        Kind::Scalar(_) if expected(schema) == "text" => ": put the value in quotes".into(),
        Kind::Scalar(_) => String::new(),
    }
}
