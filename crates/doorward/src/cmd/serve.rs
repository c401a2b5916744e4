//! `doorward serve`.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use doorward_policy::DEFAULT_POLICY;
use doorward_server::{Admin, Gateway, Upstreams, bind};

use crate::{
    launch::{GatewayArgs, Launch},
    logs,
    signals::Signals,
};

const ADMIN_ADDRESS: ([u8; 4], u16) = ([127, 0, 0, 1], 8898);

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    gateway: GatewayArgs,
    /// Where requests go, with the caller's own key; may be given once for each vendor's API
    #[arg(long = "upstream", short, value_name = "[openai=|anthropic=]URL")]
    upstreams: Vec<String>,
    /// The first listener's address [default: 127.0.0.1:8899]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The address for metrics and the console [default: 127.0.0.1:8898]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    admin_listen: Option<SocketAddr>,
    /// Also serve Envoy's external processor (gRPC) on this address
    #[arg(long, value_name = "ADDR", value_parser = address)]
    ext_proc_listen: Option<SocketAddr>,
    /// The admin listener's key; needed beyond loopback
    #[arg(long, value_name = "KEY", env = "DOORWARD_ADMIN_KEY", hide_env_values = true)]
    admin_key: Option<String>,
    /// Write logs as JSON lines
    #[arg(long, env = "DOORWARD_LOG_JSON")]
    log_json: bool,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let _logs = logs::start(self.log_json)?;
        let mut launch =
            Launch::new(self.gateway, DEFAULT_POLICY, upstreams(&self.upstreams)?, self.listen)?;
        let gateway = launch.gateway(None).await?;
        let (mut signals, hangups) = (Signals::new()?, Signals::hangups()?);

        let snapshot = gateway.snapshot();
        let listeners = &snapshot.guard.policy.listeners;
        let sockets = listeners
            .iter()
            .map(|listener| bind(listener.address))
            .collect::<Result<Vec<_>, _>>()?;
        serve_admin(&gateway, self.admin_listen, self.admin_key)?;
        if let Some(socket) = self.ext_proc_listen.map(bind).transpose()? {
            tracing::info!("Envoy's external processor on {}", socket.address);
            gateway.serve_ext_proc(socket);
        } else if !snapshot.has_backends() {
            tracing::warn!(
                "there is no --upstream and no provider, so only the guard APIs are served"
            );
        }
        for (door, socket) in sockets.into_iter().enumerate() {
            let scheme = if listeners[door].tls.is_some() { "https" } else { "http" };
            tracing::info!("listening on {scheme}://{}", socket.address);
            gateway.serve(socket, door);
        }
        drop(snapshot);

        tokio::select! {
            never = launch.follow(&gateway, hangups) => match never {},
            () = signals.stop() => tracing::info!("stopping once the requests in flight have finished"),
        }
        tokio::select! {
            () = gateway.shut_down() => Ok(()),
            () = signals.stop() => bail!("stopped with requests in flight"),
        }
    }
}

/// A second gateway on one machine goes without the default admin address, and says so.
fn serve_admin(
    gateway: &Arc<Gateway>,
    address: Option<SocketAddr>,
    key: Option<String>,
) -> Result<()> {
    match bind(address.unwrap_or(ADMIN_ADDRESS.into())) {
        Err(error) if address.is_none() => {
            tracing::warn!("no metrics or console ({error}); use --admin-listen")
        }
        socket => {
            let socket = socket?;
            let address = socket.address;
            Admin::serve(gateway, socket, key)?;
            tracing::info!("console and metrics on http://{address}");
        }
    }
    Ok(())
}

pub fn address(text: &str) -> Result<SocketAddr> {
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min());
    found.context("expected an address and a port, such as 127.0.0.1:8899")
}

/// One with a vendor's name outranks one without.
fn upstreams(written: &[String]) -> Result<Upstreams> {
    let (mut named, mut both) = (Upstreams::default(), None);
    for text in written {
        let (place, url) = match text.split_once('=') {
            Some(("openai", url)) => (&mut named.openai, url),
            Some(("anthropic", url)) => (&mut named.anthropic, url),
            _ => (&mut both, &**text),
        };
        let url = url
            .parse()
            .map_err(anyhow::Error::msg)
            .context("--upstream takes [openai=|anthropic=]URL")?;
        ensure!(
            place.replace(url).is_none(),
            "--upstream is given twice for one API; write openai=URL and anthropic=URL"
        );
    }
    Ok(Upstreams { openai: named.openai.or(both.clone()), anthropic: named.anthropic.or(both) })
}
