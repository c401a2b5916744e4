//! Reading a configuration, and showing its faults.

use std::{
    env,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use doorward_policy::{Fault, Loaded, Policy};

use crate::input;

#[derive(Clone, PartialEq)]
pub struct Source {
    file: PathBuf,
    yaml: String,
}

impl Source {
    pub fn read(file: &Path) -> Result<Self> {
        Ok(Self { file: file.into(), yaml: input::read(file)? })
    }

    pub fn or_builtin(file: Option<&Path>, builtin: &str) -> Result<Self> {
        file.map_or_else(
            || Ok(Self { file: "the default policy".into(), yaml: builtin.into() }),
            Self::read,
        )
    }

    /// For a person at a terminal: each fault with its line.
    pub fn load_aloud(&self) -> Result<Policy> {
        self.load(|fault, name| drop(writeln!(io::stderr(), "{}", fault.render(name, &self.yaml))))
    }

    /// For the log, which gets none of the file's lines, since one may hold a key.
    pub fn load_to_log(&self) -> Result<Policy> {
        self.load(|fault, name| tracing::warn!("{}", fault.summary(name)))
    }

    fn load(&self, show: impl Fn(&Fault, &str)) -> Result<Policy> {
        let name = self.file.display().to_string();
        let loaded = doorward_policy::load(&self.yaml, self.file.parent().unwrap_or(Path::new("")));
        let (Ok(Loaded { warnings: faults, .. }) | Err(faults)) = &loaded;
        faults.iter().for_each(|fault| show(fault, &name));
        loaded.map(|loaded| loaded.policy).map_err(|faults| match faults.len() {
            1 => anyhow!("{name} has an error"),
            count => anyhow!("{name} has {count} errors"),
        })
    }
}

#[derive(clap::Args)]
pub struct AllowListArg {
    /// The file of allowed passages [default: ~/.config/doorward/allow.txt]
    #[arg(long, value_name = "FILE", env = "DOORWARD_ALLOW_LIST")]
    pub allow_list: Option<PathBuf>,
}

impl AllowListArg {
    /// Never in the working folder by default, where a cloned repository could bring its own.
    pub fn file(&self, policy: &Policy) -> Option<PathBuf> {
        let xdg =
            env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let folder = xdg.or_else(|| Some(env::home_dir()?.join(".config")));
        self.allow_list
            .clone()
            .or(policy.allow_list.clone())
            .or_else(|| Some(folder?.join("doorward/allow.txt")))
    }
}
