use crate::broker::words;
use crate::{Listing, MessageId, Name, Page};
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

words! {
    /// Where a run stands.
    RunStatus {
        /// It has more to do.
        Running = "running",
        /// Nothing failed for good.
        Completed = "completed",
        /// It reached its end, with a failure ignored.
        Partial = "partial",
        /// It ended at a failure that was not ignored, or was cancelled.
        Failed = "failed",
        /// It waits for a person, as going on might do something twice or leave it behind.
        Parked = "parked",
    }
}

words! {
    /// Where an activity stands.
    ActivityStatus {
        /// It has not begun.
        Pending = "pending",
        /// A service has been called.
        Running = "running",
        /// Its effect stands.
        Completed = "completed",
        /// It failed, and the run went on with an empty output.
        Ignored = "ignored",
        /// It failed.
        Failed = "failed",
        /// It was cancelled while it ran.
        Aborted = "aborted",
        /// It was cancelled once it had completed, and its effect was taken back.
        Restored = "restored",
        /// It never began, and never will.
        Skipped = "skipped",
    }
}

words! {
    /// A provider's two ways to take a call back.
    UndoKind {
        /// Stops a call that may still be working.
        Abort = "abort",
        /// Reverses a call that succeeded.
        Restore = "restore",
    }
}

record! {
    /// One execution of a process, for one user and with their requirement.
    Run {
        /// Its id.
        id: Name,
        /// Its process.
        process: Name,
        /// The version of the process that it began with, and keeps.
        version: u32,
        /// Who started it.
        user: Name,
        /// Where it stands.
        status: RunStatus,
        /// When it began.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        started: SystemTime,
    }
    optional {
        /// When it ended, if it has.
        #[serde(with = "crate::Spelled::<Option<SystemTime>>")]
        finished: Option<SystemTime>,
        /// Why it failed or is parked.
        reason: Option<String>,
        /// Its activities. Lists leave them out.
        activities: BTreeMap<Name, Activity>,
        /// The undos that have not succeeded yet. Soapbox goes on trying them after the run has ended.
        unsettled: Vec<Unsettled>,
        /// What it was started with. Only [`ShowRun`] gives it.
        #[serde(skip_serializing_if = "Option::is_none")]
        input: Option<Value>,
        /// All that has happened, in order. Only [`ShowRun`] gives it.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        timeline: Vec<Moment>,
    }
}

record! {
    /// An activity of a run.
    Activity {
        /// Where it stands.
        status: ActivityStatus,
    }
    optional {
        /// The service of its latest try.
        service: Option<Name>,
        /// How many tries it has had.
        tries: u32,
        /// What its service answered, while that stands.
        output: Value,
        /// Why its latest try failed.
        error: Option<String>,
    }
}

record! {
    /// An undo that has not succeeded yet.
    Unsettled {
        /// The activity whose call it takes back.
        activity: Name,
        /// The service that got that call.
        service: Name,
        /// Abort or restore.
        undo: UndoKind,
    }
    optional {
        /// That call's `Idempotency-Key`.
        key: String,
        /// Why the undo failed last.
        error: Option<String>,
    }
}

record! {
    /// One line of a run's timeline.
    Moment {
        /// When it happened.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        time: SystemTime,
        /// What happened, in words.
        text: String,
    }
    optional {
        /// The activity that it happened to, if not the whole run.
        activity: Option<Name>,
    }
}

operation! {
    /// Starts a run. It is in the journal before this answers.
    adaff."run-start" for User -> Run,
    POST "/runs" => 201;
    StartRun {
        /// The process.
        process: Name,
        /// What its expressions know as `input`.
        input: Value,
    }
    optional {
        /// Which version, if not the latest.
        version: Option<u32>,
        /// How to handle failures: the text of a requirement in XML or JSON, or that JSON itself. Without one, any
        /// failure undoes everything.
        requirement: Option<Value>,
        /// How often a `bestTry` activity is tried again: 3 by default.
        max_retry: Option<u32>,
        /// For as long as the run is kept, the same request with this key gives the same run.
        idempotency_key: Option<MessageId>,
        /// How long to wait for its end before answering: not at all by default, 20 seconds at most.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        wait: Option<Duration>,
    }
}

operation! {
    /// Answers once a run has ended or parked, or with the run as it stands when the time is up.
    adaff."run-wait" for Owner(id) -> Run,
    GET "/runs/{id}/wait";
    WaitForRun {
        /// The run.
        id: Name,
    }
    optional {
        /// How long to wait: 20 seconds by default, and at most.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        wait: Option<Duration>,
    }
}

operation! {
    /// Describes a run, with its input and timeline.
    adaff."run-show" for Owner(id) -> Run,
    GET "/runs/{id}";
    ShowRun {
        /// The run.
        id: Name,
    }
}

operation! {
    /// Lists runs in the order in which they began. A page may be short, or empty, and still have a next.
    adaff."run-list" for User -> Page<Run>,
    GET "/runs";
    ListRuns {}
    optional {
        /// Only those of this process.
        process: Option<Name>,
        /// Only those with this status.
        status: Option<RunStatus>,
        /// Lists them the other way round.
        newest_first: bool,
        /// The `next` of the page before.
        after: Option<Name>,
        /// The size of the page: 200 by default, 1,000 at most.
        limit: Option<usize>,
    }
}

impl Listing for ListRuns {
    type Item = Run;

    fn continue_after(&mut self, name: Name) {
        self.after = Some(name);
    }
}

operation! {
    /// Cancels a run: nothing more begins, and what it has done is undone. It answers before the undos end.
    adaff."run-cancel" for Owner(id) -> Run,
    POST "/runs/{id}/cancel";
    CancelRun {
        /// The run.
        id: Name,
    }
}

operation! {
    /// Lets a parked run go on.
    adaff."run-resume" for Owner(id) -> Run,
    POST "/runs/{id}/resume";
    ResumeRun {
        /// The run.
        id: Name,
    }
    optional {
        /// A person has taken back, by hand, whatever parked the run. Otherwise its undos are tried again.
        settled: bool,
    }
}

operation! {
    /// Forgets a run that has ended and has nothing unsettled.
    adaff."run-remove" for Owner(id) -> crate::broker::Removed,
    DELETE "/runs/{id}";
    RemoveRun {
        /// The run.
        id: Name,
    }
}
