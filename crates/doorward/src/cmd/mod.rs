//! The commands.

mod allow;
mod eval;
mod run;
mod scan;
mod scan_rows;
mod serve;
mod tune;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use doorward_policy::{AGENT_POLICY, DEFAULT_POLICY};

use crate::config::Source;

/// Stops prompt injection and jailbreaks between an application and its LLM.
#[derive(Parser)]
#[command(name = "doorward", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the gateway
    Serve(serve::Serve),
    /// Run a command, such as a coding agent, behind a gateway of its own
    Run(run::Run),
    /// Score text, files or standard input. Exits 0 if clean, 1 if flagged
    Scan(scan::Scan),
    /// Check a configuration, contacting nothing and reading no secret
    Validate { file: PathBuf },
    /// Print the default policy
    Init {
        /// The policy for coding agents, which only redacts
        #[arg(long)]
        agent: bool,
    },
    /// Let the exact passage with this id through from now on
    Allow(allow::Allow),
    /// Measure a detector on labelled rows: recall, false alarms and the worst mistakes
    Eval(eval::Eval),
    /// Fit an adapter for the built-in detector to your own labelled rows
    Tune(tune::Tune),
    /// Print the configuration's JSON Schema, for editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        let mut out = io::stdout();
        match self {
            Self::Serve(serve) => serve.run().await?,
            Self::Run(run) => return run.run().await,
            Self::Scan(scan) => return scan.run().await,
            Self::Validate { file } => {
                Source::read(&file)?.load_aloud()?;
                writeln!(out, "{} is valid", file.display())?;
            }
            Self::Init { agent } => {
                write!(out, "{}", if agent { AGENT_POLICY } else { DEFAULT_POLICY })?
            }
            Self::Allow(allow) => allow.run()?,
            Self::Eval(eval) => eval.run().await?,
            Self::Tune(tune) => tune.run()?,
            Self::Schema => writeln!(out, "{:#}", doorward_policy::config::schema())?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "doorward", &mut script);
                out.write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
