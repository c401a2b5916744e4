//! One input item of the Responses protocol.

use doorward_policy::evidence::Channel;

use super::{
    collector::{Collector, Read},
    walk::{FIELDS, Scope},
};
use crate::{
    chain,
    json::{Kind, Value},
    shape,
};

/// Items that the model wrote, or that the operator steers it with.
#[rustfmt::skip]
const NOT_EVIDENCE: &[&str] = &[
    "reasoning", "function_call", "custom_tool_call", "computer_call", "local_shell_call",
    "shell_call", "apply_patch_call", "tool_search_call", "mcp_approval_request",
    "image_generation_call", "program", "clock_call", "video_metadata_call", "video_read_call",
    "multi_agent_call", "configuration_update", "current_time_reminder", "reasoning_deadline",
    "compaction_trigger",
];

/// Items that hold both the model's call and a third party's result.
const CALLS_WITH_RESULTS: &[&str] =
    &["mcp_call", "mcp_list_tools", "file_search_call", "web_search_call", "code_interpreter_call"];

/// The model's half of such an item.
const CALL_FIELDS: &[&str] = &["name", "server_label", "arguments", "queries", "action", "code"];

impl Collector {
    pub fn item(&mut self, item: Value) -> Read {
        item.check_keys(FIELDS)?;
        let tool = Scope::of(Channel::Tool);
        if chain::is_reference(item) {
            if !chain::is_our_message(item) {
                self.note_held_history();
            }
            return self.entry(item, tool, &[]);
        }
        let role = item.find("role").map(Value::text);
        let trusted = matches!(role.as_deref(), None | Some("assistant" | "system" | "developer"));
        match &*item.text_at("type") {
            "" | "message" if role.is_some() || item.kind() != Kind::Object => self.message(item),
            "message" => self.message(item),
            // A backend may go by the role and ignore the type, so the type excuses nothing.
            _ if !trusted => self.message(item),
            "additional_tools" => self.tools(item.find("tools")),
            "mcp_approval_response" => self.entry(item, Scope::of(Channel::User), &[]),
            "compaction" => {
                self.note_held_history();
                let sealed = shape::is_token(&item.text_at("encrypted_content"));
                self.entry(item, tool, if sealed { &["encrypted_content"] } else { &[] })
            }
            kind if CALLS_WITH_RESULTS.contains(&kind) => {
                self.entry(item, tool, CALL_FIELDS)?;
                let action = item.find("action");
                let mut sources = action.into_iter().flat_map(|a| a.elements_at("sources"));
                sources.try_for_each(|source| self.walk(source, tool))
            }
            kind if NOT_EVIDENCE.contains(&kind) => {
                item.find("output").map_or(Ok(()), |output| self.walk(output, tool))
            }
            _ => self.entry(item, tool, &[]),
        }
    }
}
