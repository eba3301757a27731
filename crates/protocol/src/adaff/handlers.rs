//! The failure handlers, for an orchestrator that keeps its own state. None of them writes a journal.

use super::{ActivityStatus, UndoKind};
use crate::broker::words;
use crate::{MessageId, Name};
use serde_json::Value;
use std::time::Duration;

words! {
    /// How a call to a provider ended.
    CallOutcome {
        /// It had its effect.
        Succeeded = "succeeded",
        /// It never left, so it had none.
        NotSent = "not_sent",
        /// The provider refused it, so it had none.
        Fault = "fault",
        /// It may have had its effect, or may yet.
        Unknown = "unknown",
    }
}

record! {
    /// A call to a provider that has ended.
    Called {
        /// How it ended.
        outcome: CallOutcome,
        /// The `Idempotency-Key` that it carried.
        key: MessageId,
    }
    optional {
        /// The provider's answer, if it succeeded.
        output: Value,
        /// The reason, if it did not.
        error: Option<String>,
    }
}

record! {
    /// The service to try next.
    Rebound {
        /// Its name.
        service: Name,
        /// Its group.
        group: Name,
    }
}

operation! {
    /// Chooses the best service of a task that has not been tried, or the last one again when none is left.
    adaff."rebind" for User -> Rebound,
    POST "/handlers/rebind";
    Rebind {
        /// The task.
        task: Name,
    }
    optional {
        /// The services tried so far, in order.
        tried: Vec<Name>,
        /// The groups to look in: only `default`, if none is named.
        groups: Vec<Name>,
    }
}

record! {
    /// What came of a [`Retry`].
    Retried {
        /// How many tries there have now been.
        tries: u32,
    }
    optional {
        /// The new try, unless the retries were spent.
        call: Option<Called>,
    }
}

operation! {
    /// Calls a service with an activity's input, unless its retries are spent.
    adaff."retry" for Admin -> Retried,
    POST "/handlers/retry";
    Retry {
        /// The service.
        service: Name,
        /// The input, in its JSON form.
        input: Value,
    }
    optional {
        /// The service's group, if not `default`.
        group: Option<Name>,
        /// How many tries there have been.
        tries: u32,
        /// How many may follow the first: 3 by default.
        max_retry: Option<u32>,
        /// The try's `Idempotency-Key`. By default a new one is made.
        key: Option<MessageId>,
        /// How long to wait for the reply: 20 seconds by default, and at most.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        timeout: Option<Duration>,
    }
}

operation! {
    /// Gives what stands in for a failed activity, so that those after it can go on.
    adaff."ignore" for User -> super::Activity,
    POST "/handlers/ignore";
    Ignore {}
    optional {
        /// Why it failed.
        error: Option<String>,
    }
}

record! {
    /// What came of a [`Compensate`].
    Compensated {
        /// The activity's status now. It is unchanged if the undo failed.
        status: ActivityStatus,
    }
    optional {
        /// The undo that was chosen, if one was needed.
        undo: Option<UndoKind>,
        /// The call to it.
        call: Option<Called>,
    }
}

operation! {
    /// Cancels an activity: aborts it if it is running, restores it if it has completed, skips it if it has not begun.
    adaff."compensate" for Admin -> Compensated,
    POST "/handlers/compensate";
    Compensate {
        /// The service that it was bound to.
        service: Name,
        /// Where it stands.
        status: ActivityStatus,
    }
    optional {
        /// The service's group, if not `default`.
        group: Option<Name>,
        /// The `Idempotency-Key` of the call to take back. It is needed if there was a call.
        key: Option<MessageId>,
        /// That call's input.
        input: Value,
        /// Its output, if it had one.
        output: Value,
        /// How long to wait for the reply: 20 seconds by default, and at most.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        timeout: Option<Duration>,
    }
}
