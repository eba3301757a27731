//! The operations as REST routes, for the gateway. The routes are a promise; these Rust items are not.

mod schemas;

pub(crate) use schemas::Contract;

use crate::Operation;
use schemars::JsonSchema;

/// Where an operation is found over HTTP.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    /// Such as `GET`.
    pub method: &'static str,
    /// What follows `/api/v1`. Each `{part}` is a field of the request.
    pub path: &'static str,
    /// The field that a body fills when it is a file by itself.
    pub upload: Option<&'static str>,
    /// That of a success.
    pub status: u16,
}

/// An operation that is declared with a route.
pub trait Routed: Operation<Reply: JsonSchema> + JsonSchema {
    /// That route.
    const ROUTE: Route;
}

/// Does something for each operation.
pub trait Visitor {
    /// Does it for `O`.
    fn visit<O: Routed>(&mut self);
}

/// Shows `visitor` every operation that has a route.
pub fn each_operation(visitor: &mut impl Visitor) {
    macro_rules! visit {
        ($($module:ident: [$($operation:ident,)*])*) => { $($(visitor.visit::<crate::$module::$operation>();)*)* };
    }
    visit! {
        broker: [
            ListDeadLetters, ShowDeadLetter, RedriveDeadLetters, DiscardDeadLetters, ListMessages, AddPublisher,
            ShowPublisher, ListPublishers, RemovePublisher, PauseSubscriber, ResumeSubscriber, RetrySubscriber,
            SkipMessages, ReplayMessages, ListAttempts, TestSubscriber, AddSubscriber, UpdateSubscriber, ShowSubscriber,
            ListSubscribers, RemoveSubscriber, CreateTopic, UpdateTopic, ShowTopic, ListTopics, RemoveTopic,
            GetDocument, GetSample, GetActivity, GetStatus,
        ]
        registry: [
            Find, AddAttachment, GetAttachment, RemoveAttachment, GetContract, CreateGroup, GetInvite, JoinGroup,
            ListGroups, ShowGroupStatus, ReplaceKey, ForgetSite, LeaveGroup, ListConflicts, ResolveService, ResolveTask,
            RegisterService, RenewService, ShowService, ListServices, RemoveService, CreateTask, UpdateTask, ShowTask,
            ListTasks, RemoveTask,
        ]
        index: [
            Search,
        ]
        adaff: [
            Rebind, Retry, Ignore, Compensate, DeployProcess, ShowProcess, ListProcesses, ListVersions, RemoveProcess,
            PlanProcess, StartRun, WaitForRun, ShowRun, ListRuns, CancelRun, ResumeRun, RemoveRun,
        ]
        access: [
            AddUser, UpdateUser, ReplaceToken, ShowUser, ListUsers, RemoveUser, GetNatsPermissions, GrantRight,
            RevokeRight, ListGrants,
        ]
    }
}
