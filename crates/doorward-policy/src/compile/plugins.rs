//! Plugins, and how an inner one replaces or cancels the one that it inherits.

use std::mem::discriminant;

use super::{Compiler, condition::Signals};
use crate::{
    config::{self, GuardAction, Plugin, Stage, ToolMode, ToolPolicy},
    load::fault::Path,
    plugin::{FastResponse, GuardRule, Plugins, Redact, ResponseGuard},
};

const DEFAULT_REFUSAL: &str = "This request was blocked by the security policy.";

impl Compiler<'_> {
    /// Lays the `plugins` lists of `layers`, outermost first, over the inherited `plugins`.
    pub(super) fn plugins(
        &mut self,
        layers: &[(Path, &[Plugin])],
        mut plugins: Plugins,
        signals: &mut Signals,
    ) -> Plugins {
        let mut winners: Vec<(Path, &Plugin)> = Vec::new();
        for (owner, list) in layers {
            for (index, (at, plugin)) in owner.each("plugins", list).enumerate() {
                let same_type = |other: &Plugin| discriminant(other) == discriminant(plugin);
                if list[..index].iter().any(same_type) {
                    self.error(at.key("type"), "this plugin type is repeated in one list");
                }
                winners.retain(|(_, outer)| !same_type(outer));
                winners.push((at.key("configuration"), plugin));
            }
        }
        for (at, plugin) in winners {
            self.apply(&at, plugin, &mut plugins, signals);
        }
        plugins
    }

    fn apply(&mut self, at: &Path, plugin: &Plugin, plugins: &mut Plugins, signals: &mut Signals) {
        let on = |enabled: Option<bool>| enabled != Some(false);
        match plugin {
            Plugin::FastResponse { configuration: c } => {
                plugins.fast_response = on(c.enabled).then(|| self.fast_response(at, c));
            }
            Plugin::Redact { configuration: c } => {
                plugins.redact = on(c.enabled).then(|| Redact { notice: c.notice.clone() });
            }
            Plugin::Tools { configuration: c } => {
                plugins.tools = on(c.enabled).then(|| self.tools(at, c)).flatten();
            }
            Plugin::SystemPrompt { configuration: c } => {
                let text = c.system_prompt.clone().ok_or("this plugin needs a `system_prompt`");
                let text = on(c.enabled).then(|| self.or_error(at.clone(), text)).flatten();
                plugins.system_prompt = text.map(|text| (text, c.mode));
            }
            Plugin::ResponseGuard { configuration: c } => {
                plugins.response_guard = on(c.enabled).then(|| self.response_guard(at, c, signals));
            }
        }
    }

    fn fast_response(&mut self, at: &Path, written: &config::FastResponse) -> FastResponse {
        let message = written.message.as_deref().unwrap_or(DEFAULT_REFUSAL);
        if message.trim().is_empty() {
            self.error(at.key("message"), "`message` is empty");
        }
        FastResponse { message: message.into(), block: written.block }
    }

    fn tools(&mut self, at: &Path, written: &config::Tools) -> Option<ToolPolicy> {
        let policy = written.policy.clone().ok_or("the `tools` plugin needs a `policy`");
        let policy = self.or_error(at.clone(), policy)?;
        let has_lists = !policy.allow_tools.is_empty() || !policy.block_tools.is_empty();
        if has_lists != (policy.mode == ToolMode::Filtered) {
            let message = "`mode: filtered` needs `allow_tools` or `block_tools`, and no other mode takes them";
            self.error(at.key("policy").key("mode"), message);
        }
        Some(policy)
    }

    fn response_guard(
        &mut self,
        at: &Path,
        written: &config::ResponseGuard,
        signals: &mut Signals,
    ) -> ResponseGuard {
        if written.rules.is_empty() {
            self.error(at.key("rules"), "`response_guard` needs at least one of `rules`");
        }
        let rules = at.each("rules", &written.rules).map(|(at, rule)| {
            if rule.details && rule.action != GuardAction::Annotate {
                self.warn(
                    at.key("details"),
                    "`details` only has an effect with `action: annotate`",
                );
            }
            let when = self.condition(&at.key("when"), &rule.when, Stage::Response, signals);
            let details = rule.details && rule.action == GuardAction::Annotate;
            GuardRule { when, action: rule.action, details }
        });
        ResponseGuard { rules: rules.collect(), on_unknown: written.on_unknown }
    }
}
