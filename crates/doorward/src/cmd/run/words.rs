//! A command line: which agent it starts, and the options that it gives it.

use std::{ffi::OsString, process::Command};

use anyhow::{Result, bail};

/// They run the package that they are given, with the arguments that follow it.
const LAUNCHERS: [&str; 6] = ["npx", "bunx", "pnpx", "pnpm", "yarn", "node"];
/// They start another program, in an environment or with arguments that we cannot foresee.
const WRAPPERS: [&str; 15] = [
    "sh", "bash", "zsh", "dash", "fish", "env", "sudo", "nice", "nohup", "time", "timeout",
    "xargs", "npm", "tmux", "docker",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
}

impl Agent {
    /// By its program or its npm package, with any folder, extension or version.
    fn named(word: &str) -> Option<Self> {
        match stem(word) {
            "claude" | "claude-code" => Some(Self::Claude),
            "codex" => Some(Self::Codex),
            name if name.starts_with("codex-x86_64-") || name.starts_with("codex-aarch64-") => {
                Some(Self::Codex)
            }
            _ => None,
        }
    }
}

fn stem(word: &str) -> &str {
    word.rsplit('/').next().and_then(|name| name.split(['.', '@']).next()).unwrap_or(word)
}

pub struct Words {
    pub agent: Option<Agent>,
    /// The program, and after a launcher the words up to the agent's name.
    head: Vec<OsString>,
    pub arguments: Vec<OsString>,
}

impl Words {
    pub fn new(mut head: Vec<OsString>) -> Result<Self> {
        let texts: Vec<_> = head.iter().map(|word| word.to_string_lossy()).collect();
        let program = texts.first().map_or("", |word| stem(word));
        let is_skipped = |word: &str| word.starts_with('-') || matches!(word, "dlx" | "exec");
        let at = match LAUNCHERS.contains(&program) {
            true => texts.iter().skip(1).position(|word| !is_skipped(word)).map_or(0, |at| at + 1),
            false => 0,
        };
        let agent = texts.get(at).and_then(|word| Agent::named(word));
        if agent.is_none() && WRAPPERS.contains(&program) {
            let is_gap = |c: char| c.is_whitespace() || ";&|()'\"".contains(c);
            let mut inner = texts.iter().flat_map(|word| word.split(is_gap));
            if let Some(name) = inner.find(|word| Agent::named(word).is_some()) {
                bail!(
                    "behind `{program}`, `{name}` cannot be pointed at the gateway: \
                     put `doorward run --` right before `{name}`"
                );
            }
        }
        let arguments = head.split_off(head.len().min(at + 1));
        Ok(Self { agent, head, arguments })
    }

    /// The program, without its arguments.
    pub fn program(&self) -> Command {
        let mut command = Command::new(self.head.first().cloned().unwrap_or_default());
        command.args(self.head.iter().skip(1));
        command
    }

    fn options(&self) -> &[OsString] {
        self.arguments.split(|word| word == "--").next().unwrap_or_default()
    }

    /// The first of `names` that is given, with or without a value.
    pub fn find<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        let is_given = |name: &&str| {
            self.options().iter().any(|word| word.to_string_lossy().split('=').next() == Some(name))
        };
        names.iter().copied().find(is_given)
    }

    /// The values of the option with these spellings, in order.
    pub fn values(&self, names: &[&str]) -> Vec<String> {
        self.split(names).0
    }

    /// As [`Self::values`], and takes the option off the command line.
    pub fn take(&mut self, names: &[&str]) -> Vec<String> {
        let values;
        (values, self.arguments) = self.split(names);
        values
    }

    fn split(&self, names: &[&str]) -> (Vec<String>, Vec<OsString>) {
        let (mut values, mut rest) = (Vec::new(), Vec::new());
        let mut options = self.options().iter();
        while let Some(word) = options.next() {
            let text = word.to_string_lossy();
            let attached = |name: &&str| {
                let value = text.strip_prefix(name)?;
                value.strip_prefix('=').or((!name.starts_with("--")).then_some(value))
            };
            if names.contains(&&*text) {
                values.extend(options.next().map(|value| value.to_string_lossy().into()));
            } else if let Some(value) = names.iter().find_map(attached) {
                values.push(value.into());
            } else {
                rest.push(word.clone());
            }
        }
        rest.extend_from_slice(&self.arguments[self.options().len()..]);
        (values, rest)
    }

    pub fn prepend(&mut self, words: impl IntoIterator<Item = impl Into<OsString>>) {
        self.arguments.splice(..0, words.into_iter().map(Into::into));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Result<Words> {
        Words::new(line.split(' ').map(Into::into).collect())
    }

    #[test]
    fn an_agent_is_known_by_its_program_or_package_and_not_by_an_argument() {
        for (line, agent, head) in [
            ("/opt/bin/claude -p codex", Some(Agent::Claude), 1),
            ("npx -y @openai/codex@latest exec", Some(Agent::Codex), 3),
            ("pnpm dlx @anthropic-ai/claude-code", Some(Agent::Claude), 3),
            ("python app.py --model claude", None, 1),
            ("node app.js codex", None, 2),
        ] {
            let words = words(line).unwrap();
            assert_eq!((words.agent, words.head.len()), (agent, head), "{line}");
        }
        assert!(words("env A=1 codex").is_err());
        assert!(words("sh -c true;claude").is_err());
    }

    #[test]
    fn an_option_is_found_in_every_spelling_up_to_the_double_dash() {
        let mut words =
            words("codex -c a -cb --config=c --configure x --config d -- -c e").unwrap();
        assert_eq!(words.take(&["-c", "--config"]), ["a", "b", "c", "d"]);
        assert_eq!(words.arguments, ["--configure", "x", "--", "-c", "e"]);
        assert_eq!(words.find(&["-c", "--configure"]), Some("--configure"));
    }
}
