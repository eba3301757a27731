//! The stored users, and each node's short-lived copy of them.

use super::tokens::{self, Hashes};
use super::{Caller, permissions};
use crate::{Bucket, Platform, Record, Revision, limits};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use soapbox_protocol::access::{GroupRight, User};
use soapbox_protocol::wire::{Time, chunks::unavailable};
use soapbox_protocol::{Error, ErrorCode, Name, Right, Token};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

/// Stored under the user's name.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Account {
    admin: bool,
    created: Time,
    token: Hashes,
    groups: BTreeMap<Name, GroupRight>,
}

impl Record for Account {
    const NAME: &'static str = "users";
    const FORMAT: u32 = 1;
}

/// Stored under a token's SHA-256, for a caller who gives no name. Only the account says whether the token is good.
#[derive(Debug, Serialize, Deserialize)]
struct Bearer(Name);

impl Record for Bearer {
    const NAME: &'static str = "tokens";
    const FORMAT: u32 = 1;
}

/// What a node keeps of the users.
#[derive(Debug, Default)]
pub(crate) struct Directory {
    buckets: OnceCell<(Bucket<Account>, Bucket<Bearer>)>,
    /// Each with the time from before it was read.
    copies: Mutex<HashMap<Name, (Arc<Account>, Instant)>>,
}

/// The users. Under `--auth`, a change holds on every node and on both doors by the time that it returns.
#[derive(Debug, Clone, Copy)]
pub struct Users<'a>(pub(crate) &'a Platform);

impl<'a> Users<'a> {
    /// The rights of a user whom NATS or the gateway has let in.
    pub(crate) async fn caller(self, user: Name) -> Result<Caller, Error> {
        if !self.0.has_auth() {
            return Ok(Caller::admin(user));
        }
        match self.recent(&user).await? {
            Some(account) if account.admin => Ok(Caller::admin(user)),
            Some(account) => Ok(Caller::ordinary(user, account.groups.clone())),
            None => Err(Error::new(ErrorCode::Unauthorized, format!("{user} is not a user of this node"))),
        }
    }

    /// Whether `user` may do anything.
    pub async fn is_admin(self, user: &Name) -> Result<bool, Error> {
        Ok(self.caller(user.clone()).await?.is_admin())
    }

    /// Refuses unless `user` exists and may write in `group`.
    pub async fn require_write(self, user: &Name, group: &Name) -> Result<(), Error> {
        self.caller(user.clone()).await?.require(Right::GroupWriter, Some(group), None).map(drop)
    }

    /// Whose token this is, if it is good, and belongs to `claimed` if that is given.
    pub async fn authenticate(self, claimed: Option<Name>, token: &Token) -> Result<Option<Name>, Error> {
        let digest = tokens::digest(token);
        let user = match claimed {
            Some(user) => Some(user),
            None => self.buckets().await?.1.get(&digest).await?.map(|(Bearer(user), _)| user),
        };
        let Some(user) = user else { return Ok(None) };
        // How long it takes to compare two digests tells nothing about a token.
        Ok(self.recent(&user).await?.filter(|account| account.token.sha256 == digest).map(|_| user))
    }

    /// Every user's name, in order.
    pub async fn names(self) -> Result<Vec<Name>, Error> {
        Ok(self.buckets().await?.0.keys("*").await?.iter().filter_map(|key| key.parse().ok()).collect())
    }

    /// Those of `names` who exist.
    pub async fn describe(self, names: Vec<Name>) -> Result<Vec<User>, Error> {
        Ok(self.accounts(names).await?.into_iter().map(|(name, account)| account.describe(name)).collect())
    }

    /// What a NATS server checks the token against, for those of `names` who exist.
    pub async fn nats_passwords(self, names: Vec<Name>) -> Result<BTreeMap<Name, String>, Error> {
        Ok(self.accounts(names).await?.into_iter().map(|(name, account)| (name, account.token.bcrypt)).collect())
    }

    /// One user.
    pub async fn show(self, name: &Name) -> Result<User, Error> {
        self.describe(vec![name.clone()]).await?.pop().ok_or_else(|| unknown(name))
    }

    /// Adds a user with this token.
    pub async fn add(self, name: &Name, admin: bool, token: Token) -> Result<User, Error> {
        let account = Account { admin, created: Time::now(), token: Hashes::of(&token)?, groups: BTreeMap::new() };
        let (accounts, bearers) = self.buckets().await?;
        let indexed = bearers.swap(&account.token.sha256, &Bearer(name.clone()), Revision::ABSENT).await?;
        if accounts.swap(name, &account, Revision::ABSENT).await?.is_none() {
            if let Some(revision) = indexed {
                bearers.remove(&account.token.sha256, revision).await?;
            }
            let advice = format!("For a new token, run `soapbox user token {name}`");
            return Err(Error::new(ErrorCode::Conflict, format!("the user {name} exists already. {advice}")));
        }
        self.0.update_permissions(Some(name)).await?;
        Ok(with_token(account.describe(name.clone()), token))
    }

    /// Gives a user this token in place of their old one.
    ///
    /// NATS closes the connections that were made with the old one. So if `is_own`, which means that the new token is
    /// still to travel on one of them, this returns first and the revocation follows within a second.
    pub async fn replace_token(self, name: &Name, token: Token, is_own: bool) -> Result<User, Error> {
        let (hashes, bearers) = (Hashes::of(&token)?, &self.buckets().await?.1);
        self.show(name).await?;
        bearers.swap(&hashes.sha256, &Bearer(name.clone()), Revision::ABSENT).await?;
        let (old, user) = self.change(name, |account| std::mem::replace(&mut account.token, hashes.clone())).await?;
        if old.sha256 != hashes.sha256 {
            self.forget(&old).await;
        }
        if is_own {
            self.0
                .nats
                .publish(self.0.prefix.internal(permissions::CHANGES), name.to_string().into())
                .await
                .map_err(unavailable)?;
        } else {
            tokio::join!(self.0.update_permissions(Some(name)), self.outlast_copies()).0?;
        }
        Ok(with_token(user, token))
    }

    /// Makes a user an admin, or not.
    pub async fn set_admin(self, name: &Name, admin: bool) -> Result<User, Error> {
        let ((), user) = self.change(name, |account| account.admin = admin).await?;
        self.outlast_copies().await;
        Ok(user)
    }

    /// Sets a user's right in a group, and gives back the one that they had.
    pub async fn grant(
        self,
        name: &Name,
        group: &Name,
        right: Option<GroupRight>,
    ) -> Result<Option<GroupRight>, Error> {
        let edit = |account: &mut Account| match right {
            Some(right) => account.groups.insert(group.clone(), right),
            None => account.groups.remove(group),
        };
        let (earlier, _) = self.change(name, edit).await?;
        self.outlast_copies().await;
        Ok(earlier)
    }

    /// Removes a user.
    pub async fn remove(self, name: &Name) -> Result<(), Error> {
        let accounts = &self.buckets().await?.0;
        let (account, _) = accounts.get(name).await?.ok_or_else(|| unknown(name))?;
        accounts.remove_all(name).await?;
        self.forget(&account.token).await;
        tokio::join!(self.0.update_permissions(Some(name)), self.outlast_copies()).0
    }

    /// Rewrites an account, again from the start if somebody else writes first.
    async fn change<T>(self, name: &Name, edit: impl Fn(&mut Account) -> T) -> Result<(T, User), Error> {
        let accounts = &self.buckets().await?.0;
        loop {
            let (mut account, revision) = accounts.get(name).await?.ok_or_else(|| unknown(name))?;
            let outcome = edit(&mut account);
            if accounts.swap(name, &account, revision).await?.is_some() {
                self.copies().remove(name);
                return Ok((outcome, account.describe(name.clone())));
            }
        }
    }

    /// Only tidies up, so a failure must not stop a revocation.
    async fn forget(self, token: &Hashes) {
        if let Err(error) = async { self.buckets().await?.1.remove_all(&token.sha256).await }.await {
            tracing::debug!(%error, "the hash of a revoked token is left behind");
        }
    }

    /// Waits until no node goes by a copy from before now.
    pub async fn outlast_copies(self) {
        if self.0.has_auth() {
            sleep(limits::USER_FRESHNESS).await;
        }
    }

    async fn recent(self, name: &Name) -> Result<Option<Arc<Account>>, Error> {
        let copy = self.copies().get(name).cloned();
        if let Some((account, _)) = copy.filter(|(_, read_at)| read_at.elapsed() < limits::USER_FRESHNESS) {
            return Ok(Some(account));
        }
        let read_at = Instant::now();
        let account = self.buckets().await?.0.get(name).await?.map(|(account, _)| Arc::new(account));
        match &account {
            Some(account) => self.copies().insert(name.clone(), (Arc::clone(account), read_at)),
            None => self.copies().remove(name),
        };
        Ok(account)
    }

    async fn accounts(self, names: Vec<Name>) -> Result<Vec<(Name, Account)>, Error> {
        let accounts = &self.buckets().await?.0;
        let read = |name: Name| async move { Ok::<_, Error>(accounts.get(&name).await?.map(|found| (name, found.0))) };
        let found: Vec<_> = stream::iter(names).map(read).buffered(limits::USERS_IN_FLIGHT).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Opened at first use, so that a node which has no users stores nothing for them.
    async fn buckets(self) -> Result<&'a (Bucket<Account>, Bucket<Bearer>), Error> {
        let open = || Box::pin(async move { Ok((Bucket::open(self.0).await?, Bucket::open(self.0).await?)) });
        self.0.directory.buckets.get_or_try_init(open).await
    }

    fn copies(self) -> MutexGuard<'a, HashMap<Name, (Arc<Account>, Instant)>> {
        self.0.directory.copies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    fn describe(self, name: Name) -> User {
        let mut user = User::new(name, self.admin, self.created.known().unwrap_or(SystemTime::UNIX_EPOCH));
        user.groups = self.groups;
        user
    }
}

fn with_token(mut user: User, token: Token) -> User {
    user.token = Some(token);
    user
}

fn unknown(name: &Name) -> Error {
    Error::new(ErrorCode::NotFound, format!("there is no user {name}. See `soapbox user list`"))
}
