//! How an operation is declared. The client, the node's endpoint and the REST route all come from the one declaration.

use crate::Name;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A JSON request, answered on `soapbox.v1.api.USER.SERVICE.VERB`.
pub trait Operation: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What it is answered with.
    type Reply: Serialize + DeserializeOwned + Send + 'static;
    /// The service that answers.
    const SERVICE: &'static str;
    /// The last token of the subject.
    const VERB: &'static str;
    /// Whom it is meant for.
    const RIGHT: Right;

    /// The topic, group or run that the right is about.
    #[doc(hidden)]
    fn resource(&self) -> Option<&Name> {
        None
    }

    /// The user that the request is about, who must be the caller unless an admin asks.
    #[doc(hidden)]
    fn party(&self) -> Option<&Name> {
        None
    }
}

/// Whom an operation is meant for, beside admins. A node without `--auth` takes every caller for an admin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Right {
    /// Administrators.
    Admin,
    /// The publishers and subscribers of the topic in the request.
    Member,
    /// The topic's publishers.
    Publisher,
    /// The subscriber that the request is about.
    Subscriber,
    /// Any user.
    User,
    /// The user who started the run in the request.
    Owner,
    /// Those who may read the group in the request.
    GroupReader,
    /// Those who may write in it.
    GroupWriter,
    /// Those who administer it.
    GroupAdmin,
}

/// An operation whose answer comes a page at a time. [`Client::list`](crate::Client::list) fetches them all.
pub trait Listing: Operation<Reply = Page<Self::Item>> {
    /// What is listed.
    type Item;

    /// Makes this the request for the page that follows `name`.
    fn continue_after(&mut self, name: Name);
}

/// Part of a list, in order of name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename = "{T}Page"))]
#[non_exhaustive]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// What to send as `after` for the next page, if there is one.
    pub next: Option<Name>,
}

impl<T> Page<T> {
    /// The page of `sorted` that follows `after`: `limit` items, 200 by default and 1,000 at most.
    #[doc(hidden)]
    pub fn of(sorted: impl IntoIterator<Item = (Name, T)>, after: Option<&Name>, limit: Option<usize>) -> Self {
        use crate::wire::limits::{PAGE_ITEMS, PAGE_ITEMS_MOST};
        let mut rest = sorted.into_iter().filter(|(name, _)| Some(name) > after);
        let limit = limit.unwrap_or(PAGE_ITEMS).clamp(1, PAGE_ITEMS_MOST);
        let (mut names, items): (Vec<_>, _) = rest.by_ref().take(limit).unzip();
        Self { items, next: rest.next().and(names.pop()) }
    }

    /// The same page with other items.
    #[doc(hidden)]
    pub fn with_items<U>(&self, items: Vec<U>) -> Page<U> {
        Page { items, next: self.next.clone() }
    }
}

/// Declares a struct of the API. The fields in its first braces are required and are the arguments of `new`; those
/// after `optional` have defaults, so adding one breaks nobody.
macro_rules! record {
    (
        $(#[$meta:meta])*
        $name:ident { $($(#[$required_meta:meta])* $required:ident: $required_type:ty,)* }
        $(optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)* })?
    ) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
        $(#[$meta])*
        #[non_exhaustive]
        pub struct $name {
            $($(#[$required_meta])* pub $required: $required_type,)*
            $($($(#[$optional_meta])* #[serde(default)] pub $optional: $optional_type,)*)?
        }

        impl $name {
            /// One with these fields, and defaults for any others.
            #[allow(clippy::new_without_default)]
            pub fn new($($required: $required_type),*) -> Self {
                Self { $($required,)* $($($optional: Default::default(),)*)? }
            }
        }
    };
}

/// Declares a [`record`] that a node is sent.
///
/// A node refuses a field that it does not know, as ignoring a setting would be worse. So a field left at its default
/// is not sent, and a newer client still works with an older node.
macro_rules! request {
    (
        $(#[$meta:meta])*
        $name:ident { $($required:tt)* }
        $(optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)* })?
    ) => {
        record! {
            $(#[$meta])*
            #[serde(deny_unknown_fields)]
            $name { $($required)* }
            $(optional { $(
                $(#[$optional_meta])*
                #[serde(skip_serializing_if = "crate::operation::is_default")]
                $optional: $optional_type,
            )* })?
        }
    };
}

/// Declares an operation: its subject, right, reply, route and request. `for Subscriber(topic, name)` names the fields
/// that are its [`Operation::resource`] and [`Operation::party`].
///
/// In `POST "/topics" with contract => 201`, `with` names the field that a bare file fills, and the status is 200 unless
/// it is given. An operation with a route is also named in `rest::each_operation`. Only the SDKs' own have none.
macro_rules! operation {
    (
        $(#[$meta:meta])*
        $service:ident . $verb:literal for $right:ident $(($resource:ident $(, $party:ident)?))? -> $reply:ty
        $(, $method:ident $path:literal $(with $upload:ident)? $(=> $status:literal)?)?;
        $name:ident { $($required:tt)* }
        $(optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)* })?
    ) => {
        request! {
            $(#[$meta])*
            $name { $($required)* }
            $(optional { $($(#[$optional_meta])* $optional: $optional_type,)* })?
        }

        $(
            #[cfg(feature = "openapi")]
            impl crate::rest::Routed for $name {
                const ROUTE: crate::rest::Route = crate::rest::Route {
                    method: stringify!($method),
                    path: $path,
                    upload: [$(Some(stringify!($upload)),)? None][0],
                    status: [$($status,)? 200][0],
                };
            }
        )?

        impl crate::Operation for $name {
            type Reply = $reply;
            const SERVICE: &'static str = stringify!($service);
            const VERB: &'static str = $verb;
            const RIGHT: crate::Right = crate::Right::$right;
            $(
                fn resource(&self) -> Option<&crate::Name> {
                    (&self.$resource).into()
                }
                $(fn party(&self) -> Option<&crate::Name> {
                    (&self.$party).into()
                })?
            )?
        }
    };
}

/// Declares an operation that lists, with the two fields that paging needs.
macro_rules! listing {
    (
        $(#[$meta:meta])*
        $service:ident . $verb:literal for $right:ident $(($resource:ident $(, $party:ident)?))? -> $item:ty
        $(, $method:ident $path:literal)?;
        $name:ident { $($required:tt)* }
        $(optional { $($optional:tt)* })?
    ) => {
        operation! {
            $(#[$meta])*
            $service.$verb for $right $(($resource $(, $party)?))? -> crate::Page<$item> $(, $method $path)?;
            $name { $($required)* }
            optional {
                $($($optional)*)?
                /// The name after which the page starts.
                after: Option<crate::Name>,
                /// The size of the page: 200 by default, 1,000 at most.
                limit: Option<usize>,
            }
        }

        impl crate::Listing for $name {
            type Item = $item;

            fn continue_after(&mut self, name: crate::Name) {
                self.after = Some(name);
            }
        }
    };
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_cover_a_list_once() {
        let all = || ["a", "b", "c", "d"].map(|name| (name.parse().unwrap(), name));
        let first = Page::of(all(), None, Some(2));
        let second = Page::of(all(), first.next.as_ref(), Some(2));
        assert_eq!((first.items, second.items, second.next), (vec!["a", "b"], vec!["c", "d"], None));
    }
}
