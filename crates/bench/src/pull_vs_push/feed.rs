//! The contract, and the messages that every arm is given.

use super::{Load, Transport};
use crate::vehicles::{self, Vehicles};
use anyhow::Result;
use bytes::Bytes;
use soapbox_contract::{Bundle, Contract, Interface, Limits};

/// Where the messages come from.
pub struct Feed {
    pub(super) name: String,
    pub(super) bundle: Bundle,
    pub(super) interface: Interface,
    source: Source,
}

enum Source {
    /// Made for one size at a time.
    Vehicles(Option<(usize, Vehicles)>),
    Own(String),
}

/// One round's messages: one for each publisher, in the form that each transport carries.
pub(super) struct Messages {
    /// The round, from 1. It is each message's id.
    pub(super) number: u64,
    bare: Vec<Bytes>,
    enveloped: Vec<Bytes>,
}

impl Messages {
    pub(super) fn over(&self, transport: Transport) -> &[Bytes] {
        match transport {
            Transport::Nats => &self.bare,
            Transport::Soap => &self.enveloped,
        }
    }
}

impl Feed {
    /// Vehicle positions, all different, of any size.
    pub fn vehicles() -> Result<Self> {
        let name = "vehicles.wsdl";
        let bundle = Bundle::from_text(name, vehicles::WSDL);
        let interface = Contract::read(bundle.clone(), Limits::default())?.interface(None)?;
        Ok(Self { name: name.to_owned(), bundle, interface, source: Source::Vehicles(None) })
    }

    /// A user's contract, and a bare body that is valid for `interface`.
    pub fn own(name: String, bundle: Bundle, interface: Interface, body: String) -> Self {
        Self { name, bundle, interface, source: Source::Own(body) }
    }

    /// The size of the user's own message.
    pub fn own_bytes(&self) -> Option<usize> {
        match &self.source {
            Source::Own(body) => Some(body.len()),
            Source::Vehicles(_) => None,
        }
    }

    pub(super) fn messages(&mut self, load: Load, number: u64) -> Result<Messages> {
        let (mut messages, soap) =
            (Messages { number, bare: Vec::new(), enveloped: Vec::new() }, self.interface.soap_version());
        for publisher in 0..load.publishers {
            let body = self.body(load.bytes, number * load.publishers as u64 + publisher as u64)?;
            // Unwrapped as the broker will do it, so that a subscriber gets the very bytes that were sent.
            let unwrapped = self.interface.unwrap(&soap.envelope("", &body), &[])?.body;
            messages.enveloped.push(soap.envelope("", &unwrapped).into());
            messages.bare.push(body.into());
        }
        Ok(messages)
    }

    fn body(&mut self, bytes: usize, index: u64) -> Result<String> {
        match &mut self.source {
            Source::Own(body) => Ok(body.clone()),
            Source::Vehicles(made) => {
                made.take_if(|(size, _)| *size != bytes);
                let (_, vehicles) = made.get_or_insert_with(|| (bytes, Vehicles::of_size(bytes)));
                Ok(String::from_utf8(vehicles.message(index).into())?)
            }
        }
    }
}
