use super::Service;
use crate::Name;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serializer, de::Error};

record! {
    /// What the catalog says of a file that goes with a service.
    Attachment {
        /// The file's name.
        name: String,
        /// Its size.
        bytes: u64,
        /// The SHA-256 of its content, in hexadecimal.
        sha256: String,
    }
}

record! {
    /// An attachment, whole.
    #[derive(PartialEq)]
    File {
        /// Its name, with no folder.
        name: String,
        /// Its content, which JSON has in base64.
        #[serde(with = "InBase64")]
        content: Bytes,
    }
}

operation! {
    /// Attaches a file to a service, in place of any of the same name.
    registry."attachment-add" for GroupWriter(group) -> Service,
    POST "/services/{service}/attachments";
    AddAttachment {
        /// The service.
        service: Name,
        /// The file.
        file: File,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}

operation! {
    /// Fetches an attachment.
    registry."attachment-get" for GroupReader(group) -> File,
    GET "/services/{service}/attachments/{name}";
    GetAttachment {
        /// The service.
        service: Name,
        /// The file's name.
        name: String,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}

operation! {
    /// Takes an attachment from a service.
    registry."attachment-remove" for GroupWriter(group) -> Service,
    DELETE "/services/{service}/attachments/{name}";
    RemoveAttachment {
        /// The service.
        service: Name,
        /// The file's name.
        name: String,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}

record! {
    /// One file of a service's contract.
    ContractFile {
        /// Its XML.
        text: String,
        /// The names of all the contract's files, the WSDL's first.
        files: Vec<String>,
    }
    optional {
        /// If it was asked for: what the whole contract says.
        #[serde(skip_serializing_if = "Option::is_none")]
        outline: Option<ContractOutline>,
    }
}

record! {
    /// A contract in brief.
    ContractOutline {
        /// What it says of itself, a paragraph each.
        documentation: Vec<String>,
        /// Its operations.
        operations: Vec<OperationOutline>,
        /// What is wrong with it as a whole.
        warnings: Vec<String>,
    }
}

record! {
    /// An operation of a contract, in brief.
    OperationOutline {
        /// What selects it: its name, with a number if others share that.
        name: String,
        /// Whether it has no reply.
        one_way: bool,
    }
    optional {
        /// What the WSDL says of it.
        documentation: Option<String>,
    }
}

operation! {
    /// Fetches a service's WSDL as it was registered, or a file that it imports.
    registry."service-contract" for GroupReader(group) -> ContractFile,
    GET "/services/{service}/contract";
    GetContract {
        /// The service.
        service: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
        /// The file, if not the WSDL itself.
        file: Option<String>,
        /// Asks for the contract's documentation and operations too.
        outline: bool,
    }
}

pub(crate) struct InBase64;

impl InBase64 {
    fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        let decoded = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        decoded.map(Bytes::from).map_err(|cause| D::Error::custom(format!("`content` must be base64: {cause}")))
    }
}
