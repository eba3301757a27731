//! Users, their tokens, and their rights in groups.

use crate::broker::{Removed, words};
use crate::{Name, Token};
use std::{collections::BTreeMap, time::SystemTime};

words! {
    /// What a user may do in a group of the catalog. Each includes those before it.
    GroupRight {
        /// See, find and search its services.
        Read = "read",
        /// Register and remove them.
        Write = "write",
        /// Define its tasks, and grant rights in it.
        Admin = "admin",
    }
}

record! {
    /// Somebody who may sign in.
    User {
        /// Their name.
        name: Name,
        /// Whether they may do anything.
        admin: bool,
        /// When they were added.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        created: SystemTime,
    }
    optional {
        /// Their right in each group where they have one.
        groups: BTreeMap<Name, GroupRight>,
        /// Their token, if it has just been made. The node keeps only hashes, and cannot show it again.
        #[serde(skip_serializing_if = "Option::is_none")]
        token: Option<Token>,
    }
}

operation! {
    /// Adds a user, and answers with their token. It works on both doors by then.
    broker."user-add" for Admin -> User,
    POST "/users" => 201;
    AddUser {
        /// Their name.
        name: Name,
    }
    optional {
        /// Lets them do anything.
        admin: bool,
    }
}

operation! {
    /// Makes a user an admin, or an admin an ordinary user.
    broker."user-update" for Admin -> User,
    PATCH "/users/{name}";
    UpdateUser {
        /// The user.
        name: Name,
    }
    optional {
        /// Whether they are to be an admin.
        admin: Option<bool>,
    }
}

operation! {
    /// Gives a user a new token, and revokes the old one. The connections that were made with it are closed.
    broker."user-token" for User(name, name) -> User,
    POST "/users/{name}/token";
    ReplaceToken {
        /// The user.
        name: Name,
    }
}

operation! {
    /// Describes a user.
    broker."user-show" for User(name, name) -> User,
    GET "/users/{name}";
    ShowUser {
        /// The user.
        name: Name,
    }
}

listing! {
    /// Lists the users.
    broker."user-list" for Admin -> User,
    GET "/users";
    ListUsers {}
}

operation! {
    /// Revokes a user's token and their rights in groups. Their places in topics stay, with any backlog.
    broker."user-remove" for Admin -> Removed,
    DELETE "/users/{name}";
    RemoveUser {
        /// The user.
        name: Name,
    }
}

record! {
    /// A user as a NATS server must know them.
    NatsUser {
        /// Their name.
        name: Name,
        /// The bcrypt hash of their token.
        password: String,
        /// The subjects on which they may publish.
        publish: Vec<String>,
        /// Those to which they may subscribe.
        subscribe: Vec<String>,
    }
}

record! {
    /// What an operator's own NATS servers must be told.
    NatsPermissions {
        /// Every user.
        users: Vec<NatsUser>,
        /// The same, as the `authorization` block of a server's configuration.
        config: String,
    }
}

operation! {
    /// Gives the permissions that the embedded NATS server would have now.
    broker."user-nats-permissions" for Admin -> NatsPermissions,
    GET "/nats-permissions";
    GetNatsPermissions {}
}

record! {
    /// One user's right in one group.
    Grant {
        /// The group.
        group: Name,
        /// The user.
        name: Name,
        /// What they may do there.
        right: GroupRight,
    }
    optional {
        /// The user's home site, in a group that replicates.
        site: Option<Name>,
    }
}

operation! {
    /// Gives a user a right in a group, in place of any that they had.
    registry."group-grant" for GroupAdmin(group) -> Grant,
    PUT "/groups/{group}/grants/{name}";
    GrantRight {
        /// The group.
        group: Name,
        /// The user.
        name: Name,
        /// What they may do there.
        right: GroupRight,
    }
    optional {
        /// The user's home site, if not this one.
        site: Option<Name>,
    }
}

operation! {
    /// Takes a user's right in a group away.
    registry."group-revoke" for GroupAdmin(group) -> Removed,
    DELETE "/groups/{group}/grants/{name}";
    RevokeRight {
        /// The group.
        group: Name,
        /// The user.
        name: Name,
    }
    optional {
        /// The user's home site, if not this one.
        site: Option<Name>,
    }
}

listing! {
    /// Lists who has a right in a group.
    registry."grant-list" for GroupAdmin(group) -> Grant,
    GET "/groups/{group}/grants";
    ListGrants {
        /// The group.
        group: Name,
    }
}
