//! What is wrong with a configuration, and where.

use std::fmt::Write;

/// Counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub severity: Severity,
    pub at: Position,
    pub message: String,
}

/// Characters of the offending line that are shown on each side of the fault.
const SHOWN: usize = 100;

impl Fault {
    pub(crate) fn error(at: Position, message: String) -> Self {
        Self { severity: Severity::Error, at, message }
    }

    /// One line, without the file's text, which may hold a key.
    pub fn summary(&self, file: &str) -> String {
        let severity = if self.severity == Severity::Error { "error" } else { "warning" };
        format!("{file}:{}:{}: {severity}: {}", self.at.line, self.at.column, self.message)
    }

    /// The summary, and under it the offending line with a caret.
    pub fn render(&self, file: &str, yaml: &str) -> String {
        let mut out = self.summary(file);
        if let Some(line) = yaml.trim_start_matches('\u{feff}').lines().nth(self.at.line - 1) {
            let skip = self.at.column.saturating_sub(SHOWN);
            let shown: String = line.chars().skip(skip).take(2 * SHOWN).collect();
            let shown = shown.replace(char::is_control, " ");
            let caret = self.at.column - skip;
            let _ = write!(out, "\n{:>5} | {shown}\n      | {:>caret$}", self.at.line, '^');
        }
        out
    }
}

/// A way from the document's root to one of its nodes.
#[derive(Clone, Debug, Default)]
pub struct Path(Vec<Step>);

#[derive(Clone, Debug)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Path {
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Step::Key((*key).into())).collect())
    }

    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.into()))
    }

    /// The items of the list under `key`, each with its path.
    pub fn each<'a, T>(
        &self,
        key: &str,
        items: &'a [T],
    ) -> impl Iterator<Item = (Path, &'a T)> + use<'a, T> {
        let list = self.key(key);
        items.iter().enumerate().map(move |(i, item)| (list.then(Step::Index(i)), item))
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

/// The end of a message about a wrong name: the nearest valid one, or else all of them.
pub fn suggest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<_> = valid.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&wrong.to_lowercase(), &name.to_lowercase());
    match valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "none is defined".into(),
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("expected one of `{}`", valid.join("`, `")),
    }
}
