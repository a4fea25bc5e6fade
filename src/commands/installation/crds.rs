//! `pawl crds`: prints the CustomResourceDefinitions, and on request the admission policy for pinned versions.

use std::process::ExitCode;

use anyhow::{Context, Result};
use pawl_api::pinning::{API_VERSIONS, NO_API, POLICY_KIND, admission_policy};
use pawl_runtime::client::discovery;
use pawl_runtime::metrics::Metrics;

use crate::cli::cluster::ClusterArgs;
use crate::cli::output::Format;

#[derive(clap::Args)]
pub struct Args {
    /// The output format
    #[arg(short, long, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
    /// Also print the MutatingAdmissionPolicy that pinned ConfigMaps need. Without a version, Pawl asks the cluster
    /// which one it serves
    #[arg(long, value_name = "VERSION", require_equals = true)]
    pinning: Option<Option<Version>>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Version {
    V1,
    V1beta1,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let [v1, v1beta1] = API_VERSIONS;
    // This comes before any output, so that `kubectl apply` gets all or nothing.
    let api_version = match args.pinning {
        None => None,
        Some(Some(Version::V1)) => Some(v1),
        Some(Some(Version::V1beta1)) => Some(v1beta1),
        Some(None) => Some(served_version(&args.cluster).await?),
    };
    let mut manifests = pawl_api::crds()?.into_iter().chain(api_version.into_iter().flat_map(admission_policy));
    manifests.try_for_each(|manifest| args.output.print(&manifest))?;
    Ok(ExitCode::SUCCESS)
}

async fn served_version(cluster: &ClusterArgs) -> Result<&'static str> {
    const FAILED: &str =
        "cannot ask the cluster which version it serves (--pinning=v1 or --pinning=v1beta1 needs none)";
    let kube = cluster.connect(Metrics::default()).await.context(FAILED)?.kube;
    discovery::first_served(&kube, &API_VERSIONS, POLICY_KIND).await.context(FAILED)?.context(NO_API)
}
