use super::{Service, Task};
use crate::broker::{Removed, words};
use crate::{Name, Token};
use std::collections::BTreeMap;

record! {
    /// A part of the catalog. All but `default` replicate between sites.
    Group {
        /// Its name, the same on each of its sites.
        name: Name,
    }
    optional {
        /// What this site is called in it.
        site: Option<Name>,
        /// Where its sites meet, without any password.
        link: Option<String>,
        /// The sites that have joined, live or not.
        sites: Vec<Name>,
    }
}

record! {
    /// What lets a site into a group.
    Invitation {
        /// The group.
        name: Name,
        /// It holds the group's key: whoever has it can read and change all of the group.
        invite: Token,
    }
}

record! {
    /// Up to five sites, which exchange changes through their leader.
    Subgroup {
        /// The site that passes changes on.
        leader: Name,
        /// Its sites, the leader first.
        members: Vec<Name>,
        /// The leaders of the adjacent subgroups.
        neighbours: Vec<Name>,
    }
}

record! {
    /// What has come on the link and changed nothing, since this site last started to replicate the group.
    Dropped {}
    optional {
        /// Messages that were sealed with another key, or altered.
        unopened: u64,
        /// Messages that had come before.
        replayed: u64,
        /// Messages and records that had the key but made no sense, as those of a later version may.
        unreadable: u64,
    }
}

impl Default for Dropped {
    fn default() -> Self {
        Self::new()
    }
}

record! {
    /// A group as one site sees it.
    GroupStatus {
        /// The group.
        name: Name,
        /// That site.
        site: Name,
        /// Where the sites meet, without any password.
        link: String,
    }
    optional {
        /// Whether this site is on the link.
        connected: bool,
        /// For how long, without a break.
        #[serde(with = "crate::Spelled::<std::time::Duration>")]
        connected_for: std::time::Duration,
        /// What keeps it from replicating, if anything.
        trouble: Option<String>,
        /// The sites that have been heard within ten seconds, and this one.
        sites: Vec<Name>,
        /// The sites that have joined and are not among those.
        absent: Vec<Name>,
        /// The tree of the live sites, from its root down.
        subgroups: Vec<Subgroup>,
        /// For each live site, how many edits it lacked when it was last heard.
        lag: BTreeMap<Name, u64>,
        /// Whether another site has all that this one has.
        handed_over: bool,
        /// How many services, tasks and rights have conflicts.
        conflicts: u64,
        /// Counts the group's keys, from 1.
        key_generation: u64,
        /// What the link brought in vain.
        dropped: Dropped,
    }
}

words! {
    /// What a conflict is about.
    ConflictKind {
        /// A service: see [`ResolveService`].
        Service = "service",
        /// A task: see [`ResolveTask`].
        Task = "task",
        /// A user's right. Granting or revoking it again resolves it.
        Right = "right",
    }
}

record! {
    /// One side of a conflict.
    Version {
        /// What to call it when resolving.
        id: String,
        /// The site that wrote it.
        site: Name,
    }
    optional {
        /// Whether it is a removal.
        removed: bool,
        /// What it says, for a service.
        service: Option<Service>,
        /// The same for a task.
        task: Option<Task>,
        /// The same for a right.
        right: Option<crate::access::GroupRight>,
    }
}

record! {
    /// Edits that sites made without knowing of each other's.
    Conflict {
        /// What they were to.
        kind: ConflictKind,
        /// Its name, or the user's.
        name: Name,
        /// The one that counts on every site, and then the losers.
        versions: Vec<Version>,
    }
    optional {
        /// The user's home site.
        site: Option<Name>,
    }
}

operation! {
    /// Makes a group with this as its only site.
    registry."group-create" for Admin -> Invitation,
    POST "/groups" => 201;
    CreateGroup {
        /// Its name.
        name: Name,
        /// The URL of a NATS server that all its sites can reach, or several of one cluster with commas.
        link: String,
    }
}

operation! {
    /// Gives the invite to a group.
    registry."group-invite" for Admin -> Invitation,
    GET "/groups/{name}/invite";
    GetInvite {
        /// The group.
        name: Name,
    }
}

operation! {
    /// Joins a group, or takes its new key. It answers once this site has caught up, or after 12 seconds.
    registry."group-join" for Admin -> GroupStatus,
    POST "/memberships";
    JoinGroup {
        /// From a site of the group.
        invite: Token,
    }
    optional {
        /// How this site reaches the link, if not by the URL in the invite.
        link: Option<String>,
    }
}

listing! {
    /// Lists the groups that the caller may read.
    registry."group-list" for User -> Group,
    GET "/groups";
    ListGroups {}
}

operation! {
    /// Describes a group's sites and how far each has come.
    registry."group-status" for GroupReader(name) -> GroupStatus,
    GET "/groups/{name}";
    ShowGroupStatus {
        /// The group.
        name: Name,
    }
}

operation! {
    /// Gives a group a new key on this site. Each site that is to stay must then join with the new invite.
    registry."group-rekey" for Admin -> Invitation,
    POST "/groups/{name}/key";
    ReplaceKey {
        /// The group.
        name: Name,
    }
    optional {
        /// Another link to move to.
        link: Option<String>,
    }
}

operation! {
    /// Strikes off a site that is gone, with its users' rights and its services that have a time to live.
    registry."group-forget" for Admin -> Removed,
    DELETE "/groups/{name}/sites/{site}";
    ForgetSite {
        /// The group.
        name: Name,
        /// The site.
        site: Name,
    }
}

operation! {
    /// Takes this site out of a group, and deletes its copy, once another site has all of it.
    registry."group-leave" for Admin -> Removed,
    DELETE "/groups/{name}";
    LeaveGroup {
        /// The group.
        name: Name,
    }
    optional {
        /// Leaves even if that loses data: as the last site, or while cut off.
        confirm: bool,
    }
}

listing! {
    /// Lists a group's conflicts.
    registry."conflict-list" for GroupReader(group) -> Conflict,
    GET "/groups/{group}/conflicts";
    ListConflicts {
        /// The group.
        group: Name,
    }
}

operation! {
    /// Ends a service's conflict: one version stays, on every site.
    registry."service-resolve" for GroupWriter(group) -> Version,
    POST "/services/{name}/resolve";
    ResolveService {
        /// The service.
        name: Name,
    }
    optional {
        /// The group.
        group: Option<Name>,
        /// The id of the version, or its site, if not the one that counts now.
        keep: Option<String>,
    }
}

operation! {
    /// Ends a task's conflict: one version stays, on every site.
    registry."task-resolve" for GroupAdmin(group) -> Version,
    POST "/tasks/{name}/resolve";
    ResolveTask {
        /// The task.
        name: Name,
    }
    optional {
        /// The group.
        group: Option<Name>,
        /// The id of the version, or its site, if not the one that counts now.
        keep: Option<String>,
    }
}
