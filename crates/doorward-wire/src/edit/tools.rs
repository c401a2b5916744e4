//! Removes tools from a request, and whatever would then point at nothing.

use std::collections::HashSet;

use super::ToolFilter;
use crate::json::{Kind, Splices, Value};

/// A namespace's name is copied for each of its tools, so a huge one must not be.
const MAX_NAMESPACE_BYTES: usize = 256;

/// Filters the top-level tools, and those that the messages or items under `list` bring.
pub(super) fn filter(root: Value, list: &str, filter: &ToolFilter, splices: &mut Splices) {
    let mut sieve = Sieve { filter, kept: HashSet::new(), removed: HashSet::new() };
    let mut dropped = Vec::new();
    for key in ["tools", "functions", "mcp_servers"] {
        if root.member(key).is_some_and(|tools| sieve.list(tools, None, splices) == 0) {
            dropped.push(key);
        }
    }
    if let Some(entries) = root.find(list) {
        splices.retain(entries, |splices, entry| sieve.entry(entry, splices));
    }
    if !sieve.permits(&["web_search".into()], false) {
        dropped.push("web_search_options");
    }
    for key in ["tool_choice", "function_call"] {
        if root.find(key).is_some_and(|choice| !sieve.choice(choice, splices)) {
            dropped.push(key);
        }
    }
    if sieve.kept.is_empty() {
        dropped.extend(["tool_choice", "function_call", "parallel_tool_calls"]);
    }
    splices.remove_members(root, &dropped);
}

struct Sieve<'a> {
    filter: &'a ToolFilter,
    /// The names of the tools seen so far, by their fate.
    kept: HashSet<String>,
    removed: HashSet<String>,
}

/// The namespace that a tool is in.
#[derive(Clone, Copy)]
struct Namespace<'a> {
    name: &'a str,
    is_allowed: bool,
    is_blocked: bool,
}

impl Sieve<'_> {
    /// Filters a list of tools, and returns how many are left.
    fn list(&mut self, tools: Value, within: Option<Namespace>, splices: &mut Splices) -> usize {
        splices.retain(tools, |splices, tool| self.tool(tool, within, splices))
    }

    fn tool(&mut self, tool: Value, within: Option<Namespace>, splices: &mut Splices) -> bool {
        let mut names = names(tool);
        if let (Some(namespace), Some(name)) = (within, names.first())
            && namespace.name.len() <= MAX_NAMESPACE_BYTES
        {
            names.push(format!("{}.{name}", namespace.name));
        }
        let is_allowed = within.is_some_and(|namespace| namespace.is_allowed);
        let is_blocked = within.is_some_and(|namespace| namespace.is_blocked);
        let keep = match tool.find("tools").filter(|_| tool.text_at("type") == "namespace") {
            Some(tools) => {
                let namespace = Namespace {
                    name: &tool.text_at("name"),
                    is_allowed: self.permits(&names, is_allowed),
                    is_blocked: is_blocked || !self.permits(&names, true),
                };
                self.list(tools, Some(namespace), splices) > 0
            }
            None => {
                !is_blocked && self.permits(&names, is_allowed) && self.server_tools(tool, splices)
            }
        };
        if keep { &mut self.kept } else { &mut self.removed }.extend(names);
        keep
    }

    /// Takes blocked tools off an MCP server's own list, and says whether the server has any left.
    fn server_tools(&mut self, server: Value, splices: &mut Splices) -> bool {
        let Some(listed) = server.find("allowed_tools") else { return true };
        let listed = listed.find("tool_names").unwrap_or(listed);
        listed.kind() != Kind::Array
            || splices.retain(listed, |_, name| {
                let name = [name.text().into_owned()];
                let keep = self.permits(&name, true);
                if !keep {
                    self.removed.extend(name);
                }
                keep
            }) > 0
    }

    /// Filters the tools that a message or item brings, and says whether it still has a purpose.
    fn entry(&mut self, entry: Value, splices: &mut Splices) -> bool {
        match (&*entry.text_at("type"), entry.find("tools"), entry.find("content")) {
            ("additional_tools", Some(tools), _) => self.list(tools, None, splices) > 0,
            // The result of a search has to stay, even empty, because its call does.
            ("tool_search_output", Some(tools), _) => {
                self.list(tools, None, splices);
                true
            }
            (_, _, Some(blocks)) if entry.text_at("role") == "system" => {
                let left = splices.retain(blocks, |splices, block| {
                    block.text_at("type") != "tool_addition"
                        || self.tool(block.find("tool").unwrap_or(block), None, splices)
                });
                left > 0 || blocks.elements().next().is_none()
            }
            _ => true,
        }
    }

    /// Whether a `tool_choice` can stay. One that lists tools is narrowed to those that are left.
    fn choice(&self, choice: Value, splices: &mut Splices) -> bool {
        if let Some(listed) = choice.find("allowed_tools").unwrap_or(choice).find("tools") {
            return splices.retain(listed, |splices, tool| self.choice(tool, splices)) > 0;
        }
        !names(choice).iter().any(|name| self.removed.contains(name) && !self.kept.contains(name))
    }

    fn permits(&self, names: &[String], already_allowed: bool) -> bool {
        let ToolFilter::Filtered { allow, block } = self.filter else { return false };
        let lists = |list: &[String]| names.iter().any(|name| list.contains(name));
        !lists(block) && (already_allowed || allow.is_empty() || lists(allow))
    }
}

/// Every name that a tool, or a choice of one, goes by.
fn names(tool: Value) -> Vec<String> {
    let kind = tool.text_at("type");
    let inner = tool.find("function").or_else(|| tool.find("custom")).unwrap_or(tool);
    let mut names: Vec<String> = ["name", "server_label", "mcp_server_name"]
        .into_iter()
        .filter_map(|key| Some(inner.find(key)?.as_str()?.into_owned()))
        .collect();
    match &*kind {
        // Messages declares a server and its tools apart, and the two must share a fate.
        "url" | "mcp_toolset" => names.push("mcp".into()),
        "" | "function" | "custom" | "namespace" | "tool" | "tool_reference" => {}
        hosted => names.push(hosted.into()),
    }
    names
}
