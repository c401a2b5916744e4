//! The `doorward` command: arguments in, the crates wired together, an exit status out.

mod cmd;
mod config;
mod detectors;
mod input;
mod launch;
mod logs;
mod signals;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = cmd::Cli::parse().command;
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(command.run());
        // A thread may still be waiting for standard input.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| {
        let is_closed_pipe = error
            .downcast_ref::<io::Error>()
            .is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe);
        // Not exit 0, which would say that the rest of the input was clean.
        if !is_closed_pipe {
            let _ = writeln!(io::stderr(), "doorward: {error:#}");
        }
        ExitCode::from(2)
    })
}
