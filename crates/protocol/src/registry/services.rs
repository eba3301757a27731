use super::{Attachment, File};
use crate::{Name, broker::Removed};
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

record! {
    /// An entry in the catalog.
    Service {
        /// Its name, which no other service of its group has.
        name: Name,
        /// The group that it is in.
        group: Name,
        /// The user who registered it.
        owner: Name,
        /// When it was last registered.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        registered: SystemTime,
    }
    optional {
        /// In a group that replicates, the site where it was registered, whose user its owner is.
        site: Option<Name>,
        /// The task that it performs.
        task: Option<Name>,
        /// Where it takes HTTP. Without one, a process calls its owner over NATS.
        endpoint: Option<String>,
        /// What was measured of each of the task's features.
        values: BTreeMap<Name, f64>,
        /// Those values on the task's scales as they are now, from 1 to 5.
        scores: BTreeMap<Name, u8>,
        /// Whatever else its owner says of it.
        fields: BTreeMap<String, String>,
        /// The SHA-256 of its contract, in hexadecimal.
        contract: Option<String>,
        /// The operation that performs the task.
        operation: Option<String>,
        /// The operation that undoes a call which has succeeded.
        restore: Option<String>,
        /// The operation that stops a call whose outcome is not known.
        abort: Option<String>,
        /// JMESPath over `{"input", "output"}` of the call, giving the input of `restore`.
        restore_input: Option<String>,
        /// The same for `abort`.
        abort_input: Option<String>,
        /// Whether a call that is sent again with the same key takes effect only once.
        idempotent: bool,
        /// How long it stays in the catalog without being renewed, if not for ever.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        ttl: Option<Duration>,
        /// When that time ends. Only its home site knows.
        #[serde(with = "crate::Spelled::<Option<SystemTime>>")]
        expires: Option<SystemTime>,
        /// The files that go with it.
        attachments: Vec<Attachment>,
        /// Whether it stands for the topic of its name, and comes and goes with that.
        topic: bool,
        /// The versions that sites wrote at the same time as this one, and that have lost.
        conflicts: Vec<Service>,
    }
}

operation! {
    /// Puts a service in the catalog, in place of all that was registered under its name.
    registry."service-register" for GroupWriter(group) -> Service,
    PUT "/services/{name}" with contract;
    RegisterService {
        /// Its name.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
        /// The task that it performs, which must be in the same group.
        task: Option<Name>,
        /// An `http` or `https` URL.
        endpoint: Option<String>,
        /// A value for each of the task's features.
        values: BTreeMap<Name, f64>,
        /// Anything else worth knowing, such as a contact.
        fields: BTreeMap<String, String>,
        /// The text of a WSDL, or a `soapbox_contract::Bundle`. Imports may be missing unless an operation needs them.
        #[cfg_attr(feature = "openapi", schemars(with = "Option<crate::rest::Contract>"))]
        contract: Option<serde_json::Value>,
        /// As in [`Service`].
        operation: Option<String>,
        /// As in [`Service`].
        restore: Option<String>,
        /// As in [`Service`].
        abort: Option<String>,
        /// As in [`Service`]. Without it, fields are filled by name from the call's output, then its input.
        restore_input: Option<String>,
        /// The same for `abort`.
        abort_input: Option<String>,
        /// As in [`Service`].
        idempotent: bool,
        /// From a second to a year.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        ttl: Option<Duration>,
        /// The files that go with it.
        attachments: Vec<File>,
        /// Keeps the contract and the attachments that the service has, unless others are given in their place.
        keep_files: bool,
    }
}

operation! {
    /// Starts a service's time to live again.
    registry."service-renew" for GroupWriter(group) -> Service,
    POST "/services/{name}/renew";
    RenewService {
        /// The service.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}

operation! {
    /// Describes a service.
    registry."service-show" for GroupReader(group) -> Service,
    GET "/services/{name}";
    ShowService {
        /// The service.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}

listing! {
    /// Lists a group's services.
    registry."service-list" for GroupReader(group) -> Service,
    GET "/services";
    ListServices {}
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
        /// Only those that perform this task.
        task: Option<Name>,
    }
}

operation! {
    /// Removes a service.
    registry."service-remove" for GroupWriter(group) -> Removed,
    DELETE "/services/{name}";
    RemoveService {
        /// The service.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}
