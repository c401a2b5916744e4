//! `doorward run`: a gateway that lives as long as one command.
//!
//! `plan` works out where the command would have sent its requests and how to point it at us, with
//! `claude` and `codex` for the agents whose own settings outrank the environment. `child` runs it,
//! and `summary` says afterwards what happened.

mod child;
mod claude;
mod codex;
mod plan;
mod summary;
mod words;

use std::{
    ffi::OsString,
    io::{self, Write},
    net::Ipv4Addr,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use doorward_policy::AGENT_POLICY;
use doorward_server::bind;
use futures_util::stream;

use self::{plan::Plan, summary::Summary};
use crate::launch::{GatewayArgs, Launch};

/// For requests of programs that the command has left running.
const GRACE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(mut_arg("config", |arg| {
    arg.help("The policy, reloaded when it changes [default: what `doorward init --agent` prints]")
}))]
pub struct Run {
    #[command(flatten)]
    gateway: GatewayArgs,
    /// The program and its arguments, such as `claude` or `codex`
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub async fn run(self) -> Result<ExitCode> {
        let socket = bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let plan = Plan::new(self.command, format!("http://{}", socket.address))?;
        let summary = Arc::new(Summary::default());
        summary.keep_warnings();

        let upstreams = plan.upstreams.clone();
        let mut launch = Launch::new(self.gateway, AGENT_POLICY, upstreams, Some(socket.address))?;
        let observer = summary.clone();
        let gateway = launch.gateway(Some(Box::new(move |verdict| observer.add(verdict)))).await?;
        ensure!(
            gateway.snapshot().guard.policy.listeners[0].tls.is_none(),
            "`run` speaks plain HTTP on loopback: take `tls` off the policy's first listener"
        );
        gateway.serve(socket, 0);

        // A hangup is the command's, so only a change of the file reloads the policy.
        let status = tokio::select! {
            never = launch.follow(&gateway, stream::pending()) => match never {},
            status = child::run(plan.command()) => status?,
        };
        let _ = tokio::time::timeout(GRACE, gateway.shut_down()).await;
        let allow_list = gateway.snapshot().guard.policy.allow_list.clone();
        let report = summary.report(launch.named_allow_list().or(allow_list).as_deref());
        // The terminal may be gone, which must not change the status.
        let _ = io::stderr().write_all(report.as_bytes());
        Ok(ExitCode::from(status))
    }
}
