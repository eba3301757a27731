//! Random processes and requirements, run on a real node with providers that fail, and the audit of their books.

use super::hazards::{Hazards, TIMEOUT};
use super::providers;
use crate::site::Site;
use anyhow::Result;
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use serde::Serialize;
use serde_json::json;
use soapbox_adaff::simulation::{Ending, RandomProcess, RandomRequirement, TASKS};
use soapbox_protocol::adaff::{DeployProcess, Run, RunStatus, ShowRun, StartRun};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::sleep;

const PROCESSES: usize = 100;
const SERVICES_PER_TASK: usize = 3;
const AT_ONCE: usize = 200;
/// The runs whose providers lie, to show that the audit can fail.
const CONTROLS: usize = 50;
/// How long a run may take to end and leave the books right. Its undos' pauses add up to a few seconds.
const PATIENCE: Duration = Duration::from_secs(30);
/// Longer than a late reply takes, so that each look finds something new.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// What came of the runs with faults.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Faults {
    /// The runs that were audited.
    pub runs: usize,
    /// Those that met with at least one fault.
    pub faulty_runs: usize,
    /// How many runs met with each fault.
    pub met: BTreeMap<&'static str, usize>,
    /// How many ended with each status.
    pub statuses: BTreeMap<String, usize>,
    /// What was wrong, for each run after which the books break its requirement.
    pub violations: Vec<String>,
    /// Further runs, whose providers confirm undos and do nothing.
    pub controls: usize,
    /// Those in which the audit found a violation.
    pub controls_caught: usize,
}

struct Trial<'a> {
    site: &'a Site,
    seed: u64,
    processes: Vec<RandomProcess>,
    hazards: Arc<Hazards>,
}

/// Goes on until `wanted` runs have met with a fault.
pub(super) async fn measure(site: &Site, wanted: usize, seed: u64) -> Result<Faults> {
    providers::create_tasks(site, TASKS).await?;
    for task in TASKS {
        for number in 0..SERVICES_PER_TASK {
            site.admin.call(&providers::service(&format!("{task}-{number}"), task)?).await?;
        }
    }
    let mut rng = Rng::with_seed(seed);
    let processes = Vec::from_iter((0..PROCESSES).map(|_| RandomProcess::new(&mut rng, TIMEOUT)));
    let deploy = async |(number, process): (usize, &RandomProcess)| {
        site.admin.call(&DeployProcess::new(process.source(&format!("p{number}")))).await
    };
    try_join_all(processes.iter().enumerate().map(deploy)).await?;
    let hazards = Hazards::new(seed);
    let answering = Arc::clone(&hazards);
    let _providers = providers::on_nats(site, move |call| Arc::clone(&answering).answer(call)).await?;
    let (trial, mut faults) = (Trial { site, seed, processes, hazards }, Faults::default());

    (0..CONTROLS).for_each(|number| trial.hazards.with(number, |ledger| ledger.is_lied_to = true));
    let mut runs = Vec::new();
    let is_faulty = |number: &usize| trial.hazards.with(*number, |ledger| !ledger.met.is_empty());
    while faults.faulty_runs < wanted {
        // About two runs in three meet with a fault.
        let more = runs.len()..runs.len().max(CONTROLS) + (wanted - faults.faulty_runs) * 3 / 2 + 10;
        let ended = stream::iter(more).map(|number| trial.run(number)).buffer_unordered(AT_ONCE);
        runs.extend(ended.try_collect::<Vec<_>>().await?);
        faults.faulty_runs = (CONTROLS..runs.len()).filter(is_faulty).count();
    }
    trial.settle(&mut runs).await?;

    for (number, run) in &runs {
        let wrong = trial.audit(*number, run);
        if *number < CONTROLS {
            faults.controls += 1;
            faults.controls_caught += usize::from(wrong.iter().any(|what| what.contains("bookings that stand")));
            continue;
        }
        faults.runs += 1;
        *faults.statuses.entry(run.status.to_string()).or_default() += 1;
        let met = trial.hazards.with(*number, |ledger| ledger.met.clone());
        met.into_iter().for_each(|fault| *faults.met.entry(fault).or_default() += 1);
        faults.violations.extend((!wrong.is_empty()).then(|| format!("run {number}: {}", wrong.join("; "))));
    }
    Ok(faults)
}

impl Trial<'_> {
    fn case(&self, number: usize) -> (&RandomProcess, RandomRequirement) {
        let process = &self.processes[number % PROCESSES];
        let mut rng = Rng::with_seed(wyhash::wyhash(&number.to_le_bytes(), self.seed));
        (process, RandomRequirement::new(&mut rng, process))
    }

    async fn run(&self, number: usize) -> Result<(usize, Run)> {
        let (_, requirement) = self.case(number);
        let mut request = StartRun::new(format!("p{}", number % PROCESSES).parse()?, json!({"run": number}));
        (request.requirement, request.max_retry) = (Some(requirement.json()), Some(requirement.max_retry));
        request.wait = Some(PATIENCE);
        Ok((number, self.site.admin.call(&request).await?))
    }

    /// Late replies and undos outlast their runs. This reads each run anew from its journal until they are over.
    async fn settle(&self, runs: &mut [(usize, Run)]) -> Result<()> {
        let mut open = Vec::from_iter(runs);
        let mut deadline = None;
        while !open.is_empty() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            sleep(LOOK_INTERVAL).await;
            let look = async |entry: &mut (usize, Run)| {
                entry.1 = self.site.admin.call(&ShowRun::new(entry.1.id.clone())).await?;
                anyhow::Ok(())
            };
            stream::iter(&mut open).map(|entry| look(entry)).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
            open.retain(|(number, run)| *number >= CONTROLS && !self.audit(*number, run).is_empty());
            deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
        }
        Ok(())
    }

    fn audit(&self, number: usize, run: &Run) -> Vec<String> {
        let (process, requirement) = self.case(number);
        let ending = Ending { status: run.status, activities: &run.activities, is_cut_short: false };
        self.hazards.with(number, |ledger| {
            let mut wrong = ledger.books.audit(process, &requirement, &ending);
            let is_over = !matches!(run.status, RunStatus::Running | RunStatus::Parked) && run.unsettled.is_empty();
            wrong.extend((!is_over || ledger.in_hand > 0).then(|| "it has not settled".to_owned()));
            wrong
        })
    }
}
