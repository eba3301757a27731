//! Whether a caller has the right that an operation declares.

use soapbox_protocol::access::GroupRight;
use soapbox_protocol::{Error, ErrorCode, Name, Right};
use std::{collections::BTreeMap, sync::Arc};

/// The group that a request means when it names none.
const DEFAULT_GROUP: &str = "default";

/// Who has made a request.
#[derive(Debug, Clone)]
pub struct Caller {
    /// Their name.
    pub user: Name,
    /// The W3C trace context that the request came with.
    pub traceparent: Option<String>,
    /// Their rights in groups, or `None` for an admin, who has all rights.
    groups: Option<Arc<BTreeMap<Name, GroupRight>>>,
}

/// A tie to a topic or a run that a caller needs, and that only its service knows of.
#[derive(Debug, Clone)]
pub struct Claim {
    /// The caller.
    pub user: Name,
    /// `Member`, `Publisher`, `Subscriber` or `Owner`.
    pub right: Right,
    /// The topic or the run, which need not exist.
    pub about: Name,
}

impl From<Caller> for Name {
    fn from(caller: Caller) -> Self {
        caller.user
    }
}

impl Caller {
    pub(super) fn admin(user: Name) -> Self {
        Self { user, traceparent: None, groups: None }
    }

    pub(super) fn ordinary(user: Name, groups: BTreeMap<Name, GroupRight>) -> Self {
        Self { user, traceparent: None, groups: Some(Arc::new(groups)) }
    }

    /// Whether they may do anything. Without `--auth`, everybody may.
    pub fn is_admin(&self) -> bool {
        self.groups.is_none()
    }

    /// Whether they may see what is in `group`.
    pub fn may_read(&self, group: &Name) -> bool {
        self.has(GroupRight::Read, group)
    }

    /// Whether they may change what is in `group`.
    pub fn may_write(&self, group: &Name) -> bool {
        self.has(GroupRight::Write, group)
    }

    /// The groups that they may read, or `None` for all.
    pub fn readable_groups(&self) -> Option<Vec<Name>> {
        self.groups.as_ref().map(|groups| groups.keys().cloned().collect())
    }

    /// For a request that names several groups, which a declaration cannot say.
    pub fn require_read(&self, group: &Name) -> Result<(), Error> {
        self.require(Right::GroupReader, Some(group), None).map(drop)
    }

    fn has(&self, right: GroupRight, group: &str) -> bool {
        self.groups.as_ref().is_none_or(|groups| groups.get(group).is_some_and(|held| *held >= right))
    }

    /// Refuses, or admits, or admits provided that the claim it gives back is true.
    pub(crate) fn require(
        &self,
        right: Right,
        resource: Option<&Name>,
        party: Option<&Name>,
    ) -> Result<Option<Claim>, Error> {
        if self.is_admin() {
            return Ok(None);
        }
        let user = &self.user;
        if let Some(other) = party.filter(|party| *party != user) {
            return Err(forbidden(format!("only {other} or an admin may do this, and you are {user}")));
        }
        let in_group = |needed| match resource.map_or(DEFAULT_GROUP, Name::as_str) {
            group if self.has(needed, group) => Ok(None),
            group => Err(forbidden(format!(
                "{user} has no {needed} right in the group {group}. Ask for `soapbox group grant {group} {user} {needed}`"
            ))),
        };
        match (right, resource) {
            (Right::User, _) => Ok(None),
            (Right::GroupReader, _) => in_group(GroupRight::Read),
            (Right::GroupWriter, _) => in_group(GroupRight::Write),
            (Right::GroupAdmin, _) => in_group(GroupRight::Admin),
            (Right::Member | Right::Publisher | Right::Subscriber | Right::Owner, Some(about)) => {
                Ok(Some(Claim { user: user.clone(), right, about: about.clone() }))
            }
            _ => Err(forbidden(format!("only an admin may do this, and {user} is not one"))),
        }
    }
}

impl Claim {
    /// The same whether or not the topic or the run exists.
    pub(crate) fn refusal(&self) -> Error {
        let Self { user, right, about } = self;
        let lacks = |role| format!("{user} is not a {role} of {about}. Ask for `soapbox {role} add {about} {user}`");
        forbidden(match right {
            Right::Publisher => lacks("publisher"),
            Right::Subscriber => lacks("subscriber"),
            Right::Owner => format!("{user} has no run {about}"),
            _ => format!("{user} is neither a publisher nor a subscriber of {about}"),
        })
    }
}

fn forbidden(text: String) -> Error {
    Error::new(ErrorCode::Forbidden, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Name {
        text.parse().unwrap()
    }

    #[test]
    fn a_right_in_a_group_includes_the_lesser_ones_and_stays_in_that_group() {
        let caller = Caller::ordinary(name("coast"), [(name("partners"), GroupRight::Write)].into());
        let passes = |group: Option<&Name>| {
            [Right::GroupReader, Right::GroupWriter, Right::GroupAdmin]
                .map(|right| caller.require(right, group, None).is_ok())
        };
        assert_eq!(passes(Some(&name("partners"))), [true, true, false]);
        assert_eq!([passes(Some(&name("rivals"))), passes(None)], [[false; 3]; 2]);
        assert_eq!(caller.readable_groups(), Some(vec![name("partners")]));
    }

    #[test]
    fn a_declaration_that_names_no_resource_admits_only_admins() {
        for right in [Right::Admin, Right::Member, Right::Publisher, Right::Subscriber, Right::Owner] {
            assert!(Caller::ordinary(name("coast"), BTreeMap::new()).require(right, None, None).is_err());
            assert!(Caller::admin(name("chief")).require(right, None, Some(&name("coast"))).unwrap().is_none());
        }
    }
}
