use super::service::{Group, assignment, number};
use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, output::Output};
use soapbox_protocol::registry::{
    Better, CreateTask, Feature, ListTasks, RemoveTask, ResolveTask, ShowTask, Task, UpdateTask,
};
use soapbox_protocol::{ErrorCode, Name};

/// Make and change tasks: each is something that services do, with the scales that score them
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    group: Group,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Create a task
    Create(Definition),
    /// Add features, or change their scales. The task's services are scored anew
    #[command(group = clap::ArgGroup::new("change").args(["features", "without"]).required(true).multiple(true))]
    Update {
        #[command(flatten)]
        definition: Definition,
        /// A feature to take away; may be repeated
        #[arg(long, value_name = "NAME")]
        without: Vec<Name>,
    },
    /// List the tasks
    List,
    /// Show which values take which score
    Show {
        /// The task
        task: Name,
    },
    /// Remove a task that no service performs
    Remove {
        /// The task
        task: Name,
    },
    /// End a conflict between sites' edits of a task
    Resolve(super::group::Resolution),
}

#[derive(Debug, clap::Args)]
struct Definition {
    /// The task: 1-64 of A-Z, a-z, 0-9, _ and -
    task: Name,
    /// A feature, its four ascending thresholds, and which end is better; may be repeated
    #[arg(long = "feature", value_name = "NAME=T1,T2,T3,T4:lower|higher")]
    features: Vec<String>,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let (client, group) = (self.connection.client().await?, self.group.name);
        match self.verb {
            Verb::Create(definition) => {
                let mut request = CreateTask::new(definition.task.clone());
                (request.group, request.features) = (group, definition.features()?);
                out.result(&client.call(&request).await?, |task| out.line(format!("created the task {}", task.name)))
            }
            Verb::Update { definition, without } => {
                let mut request = UpdateTask::new(definition.task.clone());
                (request.group, request.features, request.without) = (group, definition.features()?, without);
                out.result(&client.call(&request).await?, |task| {
                    out.line(format!("updated the task {}; services scored anew: {}", task.name, task.services))
                })
            }
            Verb::List => {
                let mut request = ListTasks::new();
                request.group = group;
                out.result(&client.list(request).await?, |tasks| table(out, tasks))
            }
            Verb::Show { task } => {
                let mut request = ShowTask::new(task);
                request.group = group;
                out.result(&client.call(&request).await?, |task| show(out, task))
            }
            Verb::Resolve(resolution) => {
                let mut request = ResolveTask::new(resolution.name.clone());
                (request.group, request.keep) = (group, resolution.keep.clone());
                resolution.report(&client.call(&request).await?, out)
            }
            Verb::Remove { task } => {
                let mut request = RemoveTask::new(task);
                request.group = group;
                out.result(&client.call(&request).await?, |gone| out.line(format!("removed the task {}", gone.name)))
            }
        }
    }
}

impl Definition {
    fn features(&self) -> Outcome<Vec<Feature>> {
        self.features.iter().map(|text| feature(text)).collect()
    }
}

fn feature(text: &str) -> Outcome<Feature> {
    const FORM: &str = "--feature NAME=T1,T2,T3,T4:lower (or :higher)";
    let (name, scale) = assignment(text, FORM)?;
    let refuse = |why: String| Failure::new(ErrorCode::BadRequest, format!("{name} {why}: write {FORM}"));
    let (thresholds, better) = scale.rsplit_once(':').ok_or_else(|| refuse("has no better end".to_owned()))?;
    let better = better.trim().parse().map_err(|_| refuse(format!("has {better:?} as its better end")))?;
    let thresholds = thresholds.split(',').map(|text| number(text, &format!("a threshold of {name}")));
    let thresholds = <[f64; 4]>::try_from(thresholds.collect::<Outcome<Vec<_>>>()?);
    let thresholds = thresholds.map_err(|given| refuse(format!("needs 4 thresholds, and has {}", given.len())))?;
    Ok(Feature::new(name.parse()?, thresholds, better))
}

fn table(out: Output, tasks: &[Task]) -> Outcome {
    let rows = tasks.iter().map(|task| {
        let features = Vec::from_iter(task.features.iter().map(|feature| feature.name.as_str()));
        [task.name.to_string(), task.services.to_string(), features.join(", ")]
    });
    out.table(["name", "services", "features"], rows)
}

fn show(out: Output, task: &Task) -> Outcome {
    let Task { name, group, services, features, .. } = task;
    out.fields([("name", name.to_string()), ("group", group.to_string()), ("services", services.to_string())])?;
    if features.is_empty() {
        return Ok(());
    }
    let rows = features.iter().map(|Feature { name, thresholds: [a, b, c, d], better, .. }| {
        let (ends, within, beyond) =
            if *better == Better::Lower { ([a, b, c, d], "<=", ">") } else { ([d, c, b, a], ">=", "<") };
        let [five, four, three, two] = ends.map(|end| format!("{within} {end}"));
        [name.to_string(), five, four, three, two, format!("{beyond} {}", ends[3])]
    });
    out.line("")?;
    out.table(["feature", "scores 5", "4", "3", "2", "1"], rows)
}
