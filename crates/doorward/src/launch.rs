//! Building a gateway from its arguments, and rebuilding its policy when the file changes.

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use doorward_guard::{AllowList, Guard, audit::AuditLog};
use doorward_policy::{Policy, serving::Listener};
use doorward_scan::Engine;
use doorward_server::{Gateway, Observer, Settings, Snapshot, Upstreams};
use futures_util::{Stream, StreamExt};

use crate::{
    config::{AllowListArg, Source},
    detectors,
};

/// The file is read this often. Reading it, unlike watching it, survives every way of replacing one.
const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct GatewayArgs {
    /// The policy, reloaded when it changes [default: what `doorward init` prints]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Evaluate and record everything, but refuse, edit and reroute nothing
    #[arg(long)]
    monitor: bool,
    /// Append one JSON line for each request
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// Put the flagged text, or else the request's last text, in the audit log
    #[arg(long, requires = "audit_log")]
    audit_excerpts: bool,
    #[command(flatten)]
    allow_list: AllowListArg,
}

pub struct Launch {
    args: GatewayArgs,
    source: Source,
    upstreams: Upstreams,
    listen: Option<SocketAddr>,
    engine: Arc<Engine>,
}

impl Launch {
    /// `listen` replaces the first listener's address.
    pub fn new(
        args: GatewayArgs,
        builtin: &str,
        upstreams: Upstreams,
        listen: Option<SocketAddr>,
    ) -> Result<Self> {
        let source = Source::or_builtin(args.config.as_deref(), builtin)?;
        Ok(Self { args, source, upstreams, listen, engine: Engine::new() })
    }

    /// The allow list's file, if an argument names one.
    pub fn named_allow_list(&self) -> Option<PathBuf> {
        self.args.allow_list.allow_list.clone()
    }

    /// Everything is loaded and checked here, before any port is opened.
    pub async fn gateway(&self, observer: Option<Observer>) -> Result<Arc<Gateway>> {
        // Each stream takes two descriptors, and the usual soft limit is 1024.
        let _ = rlimit::increase_nofile_limit(1 << 20);
        let snapshot = self.snapshot(self.source.load_aloud()?).await?;
        let open = |file: &PathBuf| {
            AuditLog::open(file.clone()).with_context(|| format!("cannot open {}", file.display()))
        };
        let settings = Settings {
            monitor: self.args.monitor,
            audit: self.args.audit_log.as_ref().map(open).transpose()?,
            excerpts: self.args.audit_excerpts,
            observer,
        };
        if settings.monitor {
            tracing::warn!("--monitor: verdicts are recorded, and nothing is refused or changed");
        }
        Ok(Gateway::new(snapshot, self.engine.clone(), settings))
    }

    async fn snapshot(&self, mut policy: Policy) -> Result<Snapshot> {
        if let Some(address) = self.listen {
            policy.listeners[0].address = address;
            if let Some(why) = policy.exposure(&policy.listeners[0]) {
                bail!(why);
            }
        }
        let mut scanners = std::collections::BTreeMap::new();
        for (name, deployment) in policy.used_deployments() {
            scanners.insert(name.into(), detectors::scanner(&self.engine, name, deployment).await?);
        }
        let allow = AllowList::new(self.args.allow_list.file(&policy));
        Ok(Snapshot::new(Guard::new(policy, scanners, allow), &self.upstreams)?)
    }

    /// Reloads on each of `hangups`, and when the file has changed and then stayed the same for one
    /// poll, so that half a write is not taken for a policy.
    pub async fn follow(
        &mut self,
        gateway: &Gateway,
        mut hangups: impl Stream<Item = ()> + Unpin,
    ) -> Infallible {
        let mut last_seen = None;
        loop {
            let is_asked = tokio::time::timeout(POLL, hangups.next()).await.is_ok();
            let seen = self.args.config.as_deref().map(Source::read).transpose();
            let seen = seen
                .map(|source| source.unwrap_or(self.source.clone()))
                .map_err(|error| format!("{error:#}"));
            let is_settled = last_seen.replace(seen.clone()).as_ref() == Some(&seen);
            let result = match seen {
                Ok(source) if is_asked || (is_settled && source != self.source) => {
                    self.reload(gateway, source).await
                }
                Err(why) if is_asked || !is_settled => Err(anyhow!(why)),
                _ => continue,
            };
            match result {
                Ok(()) => tracing::info!("the policy is reloaded"),
                Err(error) => tracing::error!("the old policy stays: {error:#}"),
            }
        }
    }

    async fn reload(&mut self, gateway: &Gateway, source: Source) -> Result<()> {
        self.source = source;
        let snapshot = self.snapshot(self.source.load_to_log()?).await?;
        let addresses = |listeners: &[Listener]| {
            listeners.iter().map(|listener| listener.address).collect::<Vec<_>>()
        };
        let (new, old) =
            (&snapshot.guard.policy.listeners, &gateway.snapshot().guard.policy.listeners);
        ensure!(
            addresses(new) == addresses(old),
            "a change of the listeners' addresses needs a restart"
        );
        gateway.reload(snapshot);
        Ok(())
    }
}
