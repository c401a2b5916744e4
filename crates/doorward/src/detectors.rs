//! From a deployment's settings to a scanner with its model loaded.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use doorward_model::{builtin::Builtin, runtime::Classifier};
use doorward_policy::{
    DEFAULT_POLICY,
    deployment::{Deployment, Provider},
};
use doorward_remote::{RemoteDeployment, hub};
use doorward_scan::{Detector, Engine, Scanner};
use tokio::task::block_in_place;

use crate::config::Source;

/// Which detector a command-line scan uses.
#[derive(clap::Args)]
pub struct DetectorArgs {
    /// Use this configuration's detector
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A deployment of that configuration [default: the one that answers its rules]
    #[arg(long, value_name = "NAME")]
    deployment: Option<String>,
    /// A file from `doorward tune`, for the built-in detector
    #[arg(long, value_name = "FILE")]
    adapter: Option<PathBuf>,
}

impl DetectorArgs {
    pub async fn scanner(&self) -> Result<Scanner> {
        let mut policy =
            Source::or_builtin(self.config.as_deref(), DEFAULT_POLICY)?.load_aloud()?;
        let name = self.deployment.as_ref().unwrap_or(&policy.default_deployment);
        let known = policy.deployments.keys().cloned().collect::<Vec<_>>().join(", ");
        let deployment = policy.deployments.get_mut(name);
        let deployment = deployment
            .with_context(|| format!("there is no deployment `{name}`, only: {known}"))?;
        match (&mut deployment.provider, &self.adapter) {
            (Provider::Builtin { adapter, .. }, Some(file)) => *adapter = Some(file.clone()),
            (_, Some(_)) => {
                bail!("--adapter fits only the built-in detector, and `{name}` is another")
            }
            (_, None) => {}
        }
        scanner(&Engine::new(), name, deployment).await
    }
}

pub async fn scanner(engine: &Arc<Engine>, name: &str, deployment: &Deployment) -> Result<Scanner> {
    let detector = detector(deployment).await.with_context(|| format!("deployment `{name}`"))?;
    Ok(Scanner::new(engine.clone(), detector, deployment))
}

async fn detector(deployment: &Deployment) -> Result<Detector> {
    Ok(match &deployment.provider {
        Provider::Builtin { adapter, skim } => {
            let load = || Builtin::load(deployment.window, *skim)?.adapted(adapter.as_deref());
            Detector::Local(Arc::new(block_in_place(load)?))
        }
        Provider::Runtime(runtime) => {
            let is_path = runtime.artifact.starts_with(['.', '/']) || runtime.folder.exists();
            let folder = match is_path {
                true => runtime.folder.clone(),
                false => hub::fetch(&runtime.artifact, runtime.revision.as_deref()).await?,
            };
            let load = || Classifier::load(&folder, &runtime.positive_labels, deployment.window);
            Detector::Local(Arc::new(block_in_place(load)?))
        }
        Provider::Remote(remote) => Detector::Remote(Arc::new(RemoteDeployment::new(remote)?)),
    })
}
