//! Processes as they are deployed: a list of versions for each name, and each version's text by its hash.

use super::{State, sha256};
use crate::{limits, plan::Plan, process::Process, requirement::Requirement};
use futures_util::{StreamExt, TryStreamExt, stream};
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use soapbox_platform::{Bucket, Objects, Platform, Record, Revision};
use soapbox_protocol::adaff::{
    self, DeployProcess, ListProcesses, ListVersions, PlanDocument, PlanProcess, RemoveProcess, ShowProcess,
};
use soapbox_protocol::{Error, ErrorCode, Name, Page, broker::Removed};
use std::{sync::Arc, time::SystemTime};
use tokio::time::{Instant, sleep};

/// One version of a process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Edition {
    pub(super) version: u32,
    pub(super) sha256: String,
    #[serde(with = "humantime_serde")]
    deployed: SystemTime,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Deployed {
    /// Oldest first.
    versions: Vec<Edition>,
}

impl Record for Deployed {
    const NAME: &'static str = "processes";
    const FORMAT: u32 = 1;
}

impl Deployed {
    fn edition(&self, version: Option<u32>) -> Option<&Edition> {
        self.versions.iter().rfind(|edition| version.is_none_or(|version| version == edition.version))
    }
}

pub(super) struct Processes {
    bucket: Bucket<Deployed>,
    /// A text is never removed, as a run may need it to be shown or taken up again.
    texts: Objects,
    /// With the time at which each was asked for.
    recent: Cache<Name, (Instant, Arc<Deployed>)>,
    parsed: Cache<String, Arc<Process>>,
}

impl Processes {
    pub(super) async fn open(platform: &Platform) -> Result<Self, Error> {
        let texts = Objects::named(platform, "process_files_v1");
        texts.create().await?;
        let (recent, parsed) = (Cache::new(limits::PROCESSES_CACHED), Cache::new(limits::PROCESSES_CACHED));
        Ok(Self { bucket: Bucket::open(platform).await?, texts, recent, parsed })
    }

    /// The latest version, unless another is named. It reflects every change that has been answered.
    pub(super) async fn edition(&self, name: &Name, version: Option<u32>) -> Result<Edition, Error> {
        if let Some((asked, deployed)) = self.recent.get(name)
            && asked.elapsed() < limits::PROCESS_TRUST
            && let Some(edition) = deployed.edition(version)
        {
            return Ok(edition.clone());
        }
        let asked = Instant::now();
        let deployed = Arc::new(self.read(name).await?.0);
        self.recent.insert(name.clone(), (asked, Arc::clone(&deployed)));
        deployed.edition(version).cloned().ok_or_else(|| {
            let (wanted, latest) = (version.unwrap_or(1), deployed.edition(None).map_or(0, |latest| latest.version));
            Error::new(ErrorCode::NotFound, format!("{name} has no version {wanted}: its latest is {latest}"))
        })
    }

    pub(super) async fn process(&self, sha256: &str) -> Result<Arc<Process>, Error> {
        let parse = async { Process::parse_within(&self.text(sha256).await?, usize::MAX).map(Arc::new) };
        self.parsed.get_or_insert_async(sha256, Box::pin(parse)).await
    }

    async fn text(&self, sha256: &str) -> Result<String, Error> {
        String::from_utf8(self.texts.get(sha256).await?).map_err(|cause| Error::new(ErrorCode::Internal, cause))
    }

    async fn read(&self, name: &Name) -> Result<(Deployed, Revision), Error> {
        let missing = || format!("there is no process {name}: `soapbox process list` shows those deployed");
        self.bucket.get(name).await?.ok_or_else(|| Error::new(ErrorCode::NotFound, missing()))
    }

    async fn describe(&self, name: &Name, edition: &Edition) -> Result<adaff::Process, Error> {
        let mut described = adaff::Process::new(name.clone(), edition.version, edition.deployed);
        described.activities = self.process(&edition.sha256).await?.outline();
        Ok(described)
    }
}

pub(super) async fn deploy(state: Arc<State>, _: Name, request: DeployProcess) -> Result<adaff::Process, Error> {
    let (processes, process) = (&state.processes, Process::parse_within(&request.source, state.settings.activities)?);
    state.catalog.catch_up().await?;
    let tasks: Vec<_> = process.groups().iter().flat_map(|group| state.catalog.task_names(group)).collect();
    process.require_tasks(&tasks)?;

    let (name, sha256) = (process.name(), sha256(request.source.as_bytes()));
    processes.texts.put(&sha256, request.source.as_bytes()).await?;
    loop {
        let (mut deployed, revision) =
            processes.bucket.get(name).await?.unwrap_or((Deployed::default(), Revision::ABSENT));
        let version = match deployed.edition(None) {
            Some(latest) if latest.sha256 == sha256 => return processes.describe(name, latest).await,
            latest => latest.map_or(1, |latest| latest.version + 1),
        };
        let edition = Edition { version, sha256: sha256.clone(), deployed: SystemTime::now() };
        deployed.versions.push(edition.clone());
        deployed.versions.drain(..deployed.versions.len().saturating_sub(limits::VERSIONS));
        if processes.bucket.swap(name, &deployed, revision).await?.is_some() {
            if version > 1 {
                sleep(limits::PROCESS_TRUST).await;
            }
            return processes.describe(name, &edition).await;
        }
    }
}

pub(super) async fn show(state: Arc<State>, _: Name, request: ShowProcess) -> Result<adaff::Process, Error> {
    let edition = state.processes.edition(&request.name, request.version).await?;
    let mut described = state.processes.describe(&request.name, &edition).await?;
    described.source = Some(state.processes.text(&edition.sha256).await?);
    Ok(described)
}

pub(super) async fn list(state: Arc<State>, _: Name, request: ListProcesses) -> Result<Page<adaff::Process>, Error> {
    let processes = &state.processes;
    let names = processes.bucket.keys("*").await?.into_iter().filter_map(|key| key.parse::<Name>().ok());
    let page = Page::of(names.map(|name| (name.clone(), name)), request.after.as_ref(), request.limit);
    let describe = |name: Name| async move {
        match processes.edition(&name, None).await {
            Err(error) if error.code == ErrorCode::NotFound => Ok(None),
            edition => processes.describe(&name, &edition?).await.map(Some),
        }
    };
    let found: Vec<_> =
        stream::iter(page.items.clone()).map(describe).buffered(limits::READS_AT_ONCE).try_collect().await?;
    Ok(page.with_items(found.into_iter().flatten().collect()))
}

pub(super) async fn versions(state: Arc<State>, _: Name, request: ListVersions) -> Result<Page<adaff::Process>, Error> {
    let (deployed, _) = state.processes.read(&request.name).await?;
    // Padded, so that the order of the names is that of the numbers.
    let named = |edition: Edition| Some((format!("{:010}", edition.version).parse().ok()?, edition));
    let page = Page::of(deployed.versions.into_iter().filter_map(named), request.after.as_ref(), request.limit);
    let mut described = Vec::new();
    for edition in &page.items {
        described.push(state.processes.describe(&request.name, edition).await?);
    }
    Ok(page.with_items(described))
}

pub(super) async fn remove(state: Arc<State>, _: Name, request: RemoveProcess) -> Result<Removed, Error> {
    let (_, revision) = state.processes.read(&request.name).await?;
    state.processes.bucket.remove(&request.name, revision).await?;
    sleep(limits::PROCESS_TRUST).await;
    Ok(Removed::new(request.name))
}

pub(super) async fn plan(state: Arc<State>, _: Name, request: PlanProcess) -> Result<PlanDocument, Error> {
    let edition = state.processes.edition(&request.name, request.version).await?;
    let process = state.processes.process(&edition.sha256).await?;
    let plan = Plan::new(process, &Requirement::from_value(request.requirement.as_ref())?, request.max_retry)?;
    let mut document = PlanDocument::new(request.format, plan.write(request.format)?);
    document.recovery = plan.recovery();
    Ok(document)
}
