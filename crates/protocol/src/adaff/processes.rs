use crate::Name;
use crate::broker::{Removed, words};
use std::{collections::BTreeMap, time::SystemTime};

record! {
    /// One version of a process: a graph of activities, with no failure handling of its own.
    Process {
        /// Its name.
        name: Name,
        /// 1 at first, and one more with each deployment that changes it.
        version: u32,
        /// When this version was deployed.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        deployed: SystemTime,
    }
    optional {
        /// Its activities, each after those that it waits for.
        activities: Vec<ActivityOutline>,
        /// The file that was deployed. Lists leave it out.
        source: Option<String>,
    }
}

record! {
    /// An activity, as a process defines it.
    ActivityOutline {
        /// Its name.
        name: Name,
        /// The task that a service must perform for it.
        task: Name,
        /// The activities that it waits for.
        after: Vec<Name>,
    }
}

operation! {
    /// Stores a process under the name in its file. Deploying the same text again changes nothing.
    adaff."process-deploy" for Admin -> Process,
    POST "/processes" with source => 201;
    DeployProcess {
        /// The process, in TOML.
        source: String,
    }
}

operation! {
    /// Describes a process.
    adaff."process-show" for User -> Process,
    GET "/processes/{name}";
    ShowProcess {
        /// The process.
        name: Name,
    }
    optional {
        /// Which version, if not the latest.
        version: Option<u32>,
    }
}

listing! {
    /// Lists the latest version of each process.
    adaff."process-list" for User -> Process,
    GET "/processes";
    ListProcesses {}
}

listing! {
    /// Lists the versions of one process, oldest first.
    adaff."process-versions" for User -> Process,
    GET "/processes/{name}/versions";
    ListVersions {
        /// The process.
        name: Name,
    }
}

operation! {
    /// Removes a process, so that no run of it can start. Runs that have begun go on.
    adaff."process-remove" for Admin -> Removed,
    DELETE "/processes/{name}";
    RemoveProcess {
        /// The process.
        name: Name,
    }
}

words! {
    /// How a plan is written.
    #[derive(Default)]
    PlanFormat {
        /// Sentences, for people.
        #[default]
        Text = "text",
        /// A Mermaid flowchart.
        Mermaid = "mermaid",
        /// A WS-BPEL 2.0 executable process.
        Bpel = "bpel",
    }
}

record! {
    /// A process with the failure handling that one requirement asks for.
    PlanDocument {
        /// How it is written.
        format: PlanFormat,
        /// The plan.
        text: String,
    }
    optional {
        /// The same for programs: what is done when each activity fails.
        recovery: BTreeMap<Name, Recovery>,
    }
}

record! {
    /// What a plan does when one activity fails, in this order.
    Recovery {
        /// How often it is rebound and tried again.
        retries: u32,
        /// The activities that its own dependencies cancel.
        cancels: Vec<Name>,
        /// Whether all that the run has done is cancelled.
        cancels_everything: bool,
        /// Whether the run then goes on.
        goes_on: bool,
    }
}

operation! {
    /// Makes the plan that a run would follow, and calls nobody.
    adaff."process-plan" for User -> PlanDocument,
    POST "/processes/{name}/plan";
    PlanProcess {
        /// The process.
        name: Name,
    }
    optional {
        /// Which version, if not the latest.
        version: Option<u32>,
        /// As in [`StartRun`](super::StartRun).
        requirement: Option<serde_json::Value>,
        /// As in [`StartRun`](super::StartRun).
        max_retry: Option<u32>,
        /// How to write it.
        format: PlanFormat,
    }
}
