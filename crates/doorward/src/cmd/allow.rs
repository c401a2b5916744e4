//! `doorward allow`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use doorward_guard::AllowList;
use doorward_policy::DEFAULT_POLICY;

use crate::config::{AllowListArg, Source};

#[derive(clap::Args)]
pub struct Allow {
    /// From a redaction notice, the audit log or `doorward scan`
    id: String,
    /// The gateway's configuration, if it sets `global.router.allow_list`
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    list: AllowListArg,
}

impl Allow {
    pub fn run(self) -> Result<()> {
        let policy = Source::or_builtin(self.config.as_deref(), DEFAULT_POLICY)?.load_aloud()?;
        let file = self
            .list
            .file(&policy)
            .context("there is no home folder: name a file with --allow-list")?;
        let added = AllowList::new(Some(file.clone())).add(&self.id);
        let is_new =
            added.with_context(|| format!("cannot add `{}` to {}", self.id, file.display()))?;
        let verb = if is_new { "is now" } else { "was already" };
        Ok(writeln!(io::stdout(), "{} {verb} allowed in {}", self.id, file.display())?)
    }
}
