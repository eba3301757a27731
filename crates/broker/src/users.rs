//! Users, and their ties to topics.

use crate::State;
use soapbox_platform::access::{new_token, permissions};
use soapbox_platform::{Caller, Claim};
use soapbox_protocol::access::{
    AddUser, GetNatsPermissions, ListUsers, NatsPermissions, NatsUser, RemoveUser, ReplaceToken, ShowUser, UpdateUser,
    User,
};
use soapbox_protocol::{Error, ErrorCode, Name, Page, Right, broker::Removed};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// Who subscribes to what, which decides whom NATS lets hear a topic's shared subject.
pub struct Audiences(pub(crate) Arc<State>);

impl Audiences {
    /// The NATS permissions of the users who have these passwords.
    pub async fn permissions(&self, passwords: &BTreeMap<Name, String>) -> Result<Vec<NatsUser>, Error> {
        let mut names = HashMap::new();
        for name in self.0.topics.names().await? {
            let topic = self.0.topics.read(&name).await?.filter(|topic| !topic.record.removing);
            names.extend(topic.map(|topic| (topic.record.id, name)));
        }
        let mut topics = HashMap::<Name, Vec<Name>>::new();
        for (topic, user) in self.0.books.all_who_hear_everything().await? {
            topics.entry(user).or_default().extend(names.get(&topic).cloned());
        }
        let of = |(user, password): (&Name, &String)| {
            permissions::of(
                self.0.platform.prefix(),
                user,
                password,
                topics.get(user).map(Vec::as_slice).unwrap_or_default(),
            )
        };
        Ok(passwords.iter().map(of).collect())
    }
}

/// Whether a user has the place in a topic that they claim.
pub(crate) async fn holds(state: Arc<State>, claim: Claim) -> Result<bool, Error> {
    let Claim { user, right, about } = claim;
    let (as_publisher, as_subscriber) = match right {
        Right::Member => (true, true),
        right => (right == Right::Publisher, right == Right::Subscriber),
    };
    let look = async {
        let topic = state.topics.recent(&about).await?;
        // A recent copy may lack a new publisher.
        Ok::<_, Error>(
            as_publisher && topic.record.publishers.contains(&user)
                || as_subscriber && state.books.has_subscriber(topic.record.id, &user).await?
                || as_publisher && state.topics.current(&about).await?.record.publishers.contains(&user),
        )
    };
    look.await.or_else(|error| if error.code == ErrorCode::UnknownTopic { Ok(false) } else { Err(error) })
}

/// Whether the caller may know that a topic exists.
pub(crate) async fn may_see(state: &Arc<State>, caller: &Caller, topic: &Name) -> Result<bool, Error> {
    let claim = Claim { user: caller.user.clone(), right: Right::Member, about: topic.clone() };
    Ok(caller.is_admin() || holds(Arc::clone(state), claim).await?)
}

pub(crate) async fn add(state: Arc<State>, _: Name, request: AddUser) -> Result<User, Error> {
    state.platform.users().add(&request.name, request.admin, new_token()?).await
}

pub(crate) async fn update(state: Arc<State>, caller: Name, request: UpdateUser) -> Result<User, Error> {
    let Some(admin) = request.admin else { return state.platform.users().show(&request.name).await };
    if !admin {
        keep_an_admin(&state, &caller, &request.name)?;
    }
    state.platform.users().set_admin(&request.name, admin).await
}

pub(crate) async fn replace_token(state: Arc<State>, caller: Name, request: ReplaceToken) -> Result<User, Error> {
    state.platform.users().replace_token(&request.name, new_token()?, caller == request.name).await
}

pub(crate) async fn show(state: Arc<State>, _: Name, request: ShowUser) -> Result<User, Error> {
    state.platform.users().show(&request.name).await
}

pub(crate) async fn list(state: Arc<State>, _: Name, request: ListUsers) -> Result<Page<User>, Error> {
    let users = state.platform.users();
    let names = users.names().await?.into_iter().map(|name| (name.clone(), name));
    let page = Page::of(names, request.after.as_ref(), request.limit);
    Ok(page.with_items(users.describe(page.items.clone()).await?))
}

pub(crate) async fn remove(state: Arc<State>, caller: Name, request: RemoveUser) -> Result<Removed, Error> {
    keep_an_admin(&state, &caller, &request.name)?;
    state.platform.users().remove(&request.name).await?;
    Ok(Removed::new(request.name))
}

pub(crate) async fn nats_permissions(
    state: Arc<State>,
    _: Name,
    _: GetNatsPermissions,
) -> Result<NatsPermissions, Error> {
    let passwords = state.platform.users().nats_passwords(state.platform.users().names().await?).await?;
    let users = Audiences(state).permissions(&passwords).await?;
    let config = permissions::config(&users);
    Ok(NatsPermissions::new(users, config))
}

/// An admin who cannot step down by themselves is never the last to go.
fn keep_an_admin(state: &State, caller: &Name, user: &Name) -> Result<(), Error> {
    if state.platform.has_auth() && caller == user {
        return Err(Error::new(ErrorCode::Conflict, format!("{user} would lock themselves out: ask another admin")));
    }
    Ok(())
}
