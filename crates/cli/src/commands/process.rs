use super::run;
use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, input, limits, output::Output, units};
use serde_json::Value;
use soapbox_protocol::adaff::{
    DeployProcess, ListProcesses, ListVersions, PlanFormat, PlanProcess, Process, RemoveProcess, ShowProcess, StartRun,
};
use soapbox_protocol::{Client, Error, ErrorCode, MessageId, Name};
use std::path::{Path, PathBuf};

/// Deploy processes, see their plans, and run them
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Store a process under the name in its file. Text that differs from the latest makes a new version
    Deploy {
        /// The process, in TOML
        file: PathBuf,
    },
    /// List the latest version of each process
    List,
    /// List the versions of a process
    Versions {
        /// The process
        process: Name,
    },
    /// Describe a process
    Show {
        #[command(flatten)]
        edition: Edition,
        /// Print the file that was deployed
        #[arg(long)]
        source: bool,
    },
    /// Remove a process, so that no run of it can start. Runs that have begun go on
    Remove {
        /// The process
        process: Name,
    },
    /// Print the plan that a run would follow, and call nobody
    Plan {
        #[command(flatten)]
        edition: Edition,
        #[command(flatten)]
        handling: Handling,
        /// How to write it: text, mermaid or bpel
        #[arg(long, default_value_t)]
        format: PlanFormat,
    },
    /// Run a process, and wait for its end. The exit status is 1 if it fails or parks
    Run(Start),
}

#[derive(Debug, clap::Args)]
struct Edition {
    /// The process
    process: Name,
    /// Which version [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
}

#[derive(Debug, clap::Args)]
struct Handling {
    /// How to handle failures, in XML or JSON. Without one, any failure undoes everything
    #[arg(long, value_name = "FILE")]
    requirement: Option<PathBuf>,
    /// How often a bestTry activity is tried again [default: 3]
    #[arg(long, value_name = "N")]
    max_retry: Option<u32>,
}

#[derive(Debug, clap::Args)]
struct Start {
    #[command(flatten)]
    edition: Edition,
    /// What the process's expressions know as `input`, in JSON
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    #[command(flatten)]
    handling: Handling,
    /// An idempotency key: the same command with the same key gives the same run
    #[arg(long)]
    key: Option<MessageId>,
    /// Print the run once it has begun, and do not wait
    #[arg(long)]
    detach: bool,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        match self.verb {
            Verb::Deploy { file } => {
                let request = DeployProcess::new(input::read_text(&file, limits::MESSAGE_BYTES_MOST)?);
                let process = client.call(&request).await.map_err(|error| in_file(Some(&file), error))?;
                out.result(&process, |_| out.line(format!("{} is at version {}", process.name, process.version)))
            }
            Verb::List => list(out, &client.list(ListProcesses::new()).await?),
            Verb::Versions { process } => list(out, &client.list(ListVersions::new(process)).await?),
            Verb::Show { edition, source } => {
                let mut request = ShowProcess::new(edition.process);
                request.version = edition.version;
                out.result(&client.call(&request).await?, |process| match &process.source {
                    Some(text) if source => out.document(text),
                    _ => show(out, process),
                })
            }
            Verb::Remove { process } => {
                let removed = client.call(&RemoveProcess::new(process)).await?;
                out.result(&removed, |_| out.line(format!("{} is removed", removed.name)))
            }
            Verb::Plan { edition, handling, format } => {
                let mut request = PlanProcess::new(edition.process);
                (request.version, request.format) = (edition.version, format);
                (request.requirement, request.max_retry) = (handling.requirement()?, handling.max_retry);
                let plan =
                    client.call(&request).await.map_err(|error| in_file(handling.requirement.as_deref(), error))?;
                out.result(&plan, |plan| out.document(&plan.text))
            }
            Verb::Run(start) => start.run(&client, out).await,
        }
    }
}

impl Handling {
    fn requirement(&self) -> Outcome<Option<Value>> {
        let read = |path| input::read_text(path, limits::MESSAGE_BYTES_MOST).map(Value::String);
        self.requirement.as_deref().map(read).transpose()
    }
}

impl Start {
    async fn run(self, client: &Client, out: Output) -> Outcome {
        let Self { edition, input: path, handling, key, detach } = self;
        if path == Path::new(input::STDIN) && handling.requirement.as_ref() == Some(&path) {
            return Err(Failure::usage("only one of --input and --requirement can be standard input"));
        }
        let input = serde_json::from_str(&input::read_text(&path, limits::MESSAGE_BYTES_MOST)?).map_err(|cause| {
            Failure::new(ErrorCode::BadRequest, format!("{} is not JSON: {cause}", input::name(&path)))
        })?;
        let mut request = StartRun::new(edition.process, input);
        let key = key.unwrap_or_else(MessageId::unique);
        (request.version, request.idempotency_key) = (edition.version, Some(key.clone()));
        (request.requirement, request.max_retry) = (handling.requirement()?, handling.max_retry);
        let begun = client.call(&request).await.map_err(|error| match error.is_transient() {
            // The node may have gone between its first write and its answer.
            true => Error::new(error.code, format!("{error}. To be sure of only one run, try again with --key {key}")),
            false => in_file(handling.requirement.as_deref(), error),
        })?;
        if detach {
            return out.result(&begun, |run| out.line(format!("run {} is {}", run.id, run.status)));
        }
        run::report(out, &run::await_end(client, begun.id).await?)
    }
}

/// The node knows the line, and only we know the file.
fn in_file(path: Option<&Path>, error: Error) -> Error {
    match path {
        Some(path) if error.message.starts_with("line ") => {
            Error::new(error.code, format!("{}: {}", input::name(path), error.message))
        }
        _ => error,
    }
}

fn list(out: Output, processes: &[Process]) -> Outcome {
    let row = |process: &Process| {
        let Process { name, version, deployed, activities, .. } = process;
        [name.to_string(), version.to_string(), activities.len().to_string(), units::time(*deployed)]
    };
    out.result(processes, |_| out.table(["name", "version", "activities", "deployed"], processes.iter().map(row)))
}

fn show(out: Output, process: &Process) -> Outcome {
    let Process { name, version, deployed, activities, .. } = process;
    out.fields([("name", name.to_string()), ("version", version.to_string()), ("deployed", units::time(*deployed))])?;
    out.line("")?;
    let rows = activities.iter().map(|it| [it.name.to_string(), it.task.to_string(), it.after.join(", ")]);
    out.table(["activity", "task", "after"], rows)
}
