use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, limits, output::Output, units};
use soapbox_protocol::adaff::{
    Activity, CancelRun, ListRuns, RemoveRun, ResumeRun, Run, RunStatus, ShowRun, WaitForRun,
};
use soapbox_protocol::{Client, Name, wire::clipped};
use tokio::time::{Instant, sleep};

/// See and steer the runs of processes. `process run` starts one
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// List runs, oldest first
    List {
        /// Only those of this process
        #[arg(long)]
        process: Option<Name>,
        /// Only those that are running, completed, partial, failed or parked
        #[arg(long)]
        status: Option<RunStatus>,
    },
    /// Describe a run, with all that has happened to it
    Show(Which),
    /// Wait for a run's end. The exit status is 1 if it fails or parks
    Wait(Which),
    /// Begin nothing more, undo what has been done, and wait for that
    Cancel(Steering),
    /// Let a parked run go on by trying its undos again, and wait for it
    Resume {
        #[command(flatten)]
        steering: Steering,
        /// You have taken back, by hand, the calls that `run show` lists as unsettled
        #[arg(long)]
        settled: bool,
    },
    /// Forget a run that has ended
    Remove(Which),
}

#[derive(Debug, clap::Args)]
struct Which {
    /// The run
    id: Name,
}

#[derive(Debug, clap::Args)]
struct Steering {
    /// The run
    id: Name,
    /// Print the run as it stands, and do not wait
    #[arg(long)]
    detach: bool,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        let (steered, detach) = match self.verb {
            Verb::List { process, status } => {
                let mut request = ListRuns::new();
                (request.process, request.status) = (process, status);
                return out.result(&client.list(request).await?, |runs| list(out, runs));
            }
            Verb::Show(Which { id }) => {
                return out.result(&client.call(&ShowRun::new(id)).await?, |run| show(out, run));
            }
            Verb::Wait(Which { id }) => return report(out, &await_end(&client, id).await?),
            Verb::Remove(Which { id }) => {
                let removed = client.call(&RemoveRun::new(id)).await?;
                return out.result(&removed, |_| out.line(format!("run {} is removed", removed.name)));
            }
            Verb::Cancel(Steering { id, detach }) => (client.call(&CancelRun::new(id)).await?, detach),
            Verb::Resume { steering: Steering { id, detach }, settled } => {
                let mut request = ResumeRun::new(id);
                request.settled = settled;
                (client.call(&request).await?, detach)
            }
        };
        let run = if detach { steered } else { await_end(&client, steered.id).await? };
        out.result(&run, |run| show(out, run))?;
        // A run that is cancelled ends `failed`, as was asked.
        if run.status == RunStatus::Parked { Err(Failure::Reported) } else { Ok(()) }
    }
}

/// Waits through a node's restart, as the run does.
pub(super) async fn await_end(client: &Client, id: Name) -> Outcome<Run> {
    let mut request = WaitForRun::new(id);
    request.wait = Some(limits::RUN_WAIT);
    let (client, mut answered) = (client.with_timeout(2 * limits::RUN_WAIT), Instant::now());
    loop {
        match client.call(&request).await {
            Ok(run) if run.status != RunStatus::Running => return Ok(run),
            Ok(_) => answered = Instant::now(),
            Err(error) if !error.is_transient() => return Err(error.into()),
            Err(error) if answered.elapsed() > limits::RUN_PATIENCE => {
                let advice = format!("The run is not lost: `soapbox run wait {}` waits again", request.id);
                return Err(Failure::new(error.code, format!("{error}. {advice}")));
            }
            Err(_) => sleep(limits::RUN_POLL).await,
        }
    }
}

/// Prints a run that has ended or parked, with the exit status for that.
pub(super) fn report(out: Output, run: &Run) -> Outcome {
    out.result(run, |run| show(out, run))?;
    if matches!(run.status, RunStatus::Failed | RunStatus::Parked) { Err(Failure::Reported) } else { Ok(()) }
}

fn list(out: Output, runs: &[Run]) -> Outcome {
    let row = |run: &Run| {
        let unsettled = if run.unsettled.is_empty() { "" } else { ", unsettled" };
        let (process, status) = (format!("{} {}", run.process, run.version), format!("{}{unsettled}", run.status));
        [run.id.to_string(), process, run.user.to_string(), status, units::time(run.started)]
    };
    out.table(["id", "process", "user", "status", "started"], runs.iter().map(row))
}

fn show(out: Output, run: &Run) -> Outcome {
    let since_start = |time: std::time::SystemTime| time.duration_since(run.started).unwrap_or_default();
    out.fields([
        ("run", run.id.to_string()),
        ("process", format!("{}, version {}", run.process, run.version)),
        ("user", run.user.to_string()),
        ("started", units::time(run.started)),
        ("took", run.finished.map(since_start).map(units::duration).unwrap_or_default()),
        ("status", run.status.to_string()),
        ("reason", run.reason.clone().unwrap_or_default()),
    ])?;
    out.line("")?;
    let row = |(name, activity): (&Name, &Activity)| {
        let Activity { status, service, tries, output, error, .. } = activity;
        let result = if output.is_null() { error.clone().unwrap_or_default() } else { output.to_string() };
        let service = service.as_deref().unwrap_or_default().to_owned();
        [name.to_string(), status.to_string(), service, tries.to_string(), clipped(result, limits::RESULT_SHOWN_BYTES)]
    };
    out.table(["activity", "status", "service", "tries", "result"], run.activities.iter().map(row))?;
    if !run.unsettled.is_empty() {
        out.line("")?;
        let rows = run.unsettled.iter().map(|it| {
            let error = it.error.clone().unwrap_or_default();
            [it.undo.to_string(), it.activity.to_string(), it.service.to_string(), it.key.clone(), error]
        });
        out.table(["unsettled", "activity", "service", "key", "last error"], rows)?;
    }
    if !run.timeline.is_empty() {
        out.line("")?;
        let rows = run.timeline.iter().map(|moment| {
            let activity = moment.activity.as_deref().unwrap_or_default().to_owned();
            [format!("+{:.3}s", since_start(moment.time).as_secs_f64()), activity, moment.text.clone()]
        });
        out.table(["time", "activity", "event"], rows)?;
    }
    if run.status == RunStatus::Parked {
        out.line("")?;
        out.line(format!("To ask the providers again:  soapbox run resume {}", run.id))?;
        out.line(format!(
            "Once you have seen to it that those calls leave no effect:  soapbox run resume {} --settled",
            run.id
        ))?;
    }
    Ok(())
}
