//! What one call creates.

use crate::vehicles::WSDL;
use bytes::Bytes;
use soapbox_protocol::Name;

pub(super) const BOUNDARY: &str = "------------------------soapbox";

/// All is made before the clock starts.
pub(super) struct Entry {
    pub(super) name: Name,
    /// No two are alike, as the catalog would store equal ones only once.
    pub(super) wsdl: Bytes,
    /// The name and the endpoint.
    pub(super) json: Bytes,
    /// The endpoint and the WSDL, as `curl -F` sends them.
    pub(super) form: Bytes,
}

impl Entry {
    pub(super) fn numbered(number: usize) -> Self {
        let name = format!("fleet{number:06}");
        let wsdl = WSDL.replace("urn:soapbox:example:vehicles", &format!("urn:soapbox:example:{name}"));
        let endpoint = format!("https://{name}.example/soap");
        let part = |about: &str, body: &str| {
            format!("--{BOUNDARY}\r\nContent-Disposition: form-data; {about}\r\n\r\n{body}\r\n")
        };
        let parts = part("name=\"endpoint\"", &endpoint) + &part("name=\"contract\"; filename=\"fleet.wsdl\"", &wsdl);
        Self {
            json: serde_json::json!({"name": name, "endpoint": endpoint}).to_string().into(),
            form: format!("{parts}--{BOUNDARY}--\r\n").into(),
            name: name.parse().expect("it is a legal name"),
            wsdl: wsdl.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_entries_have_the_same_wsdl() {
        assert_ne!(Entry::numbered(1).wsdl, Entry::numbered(2).wsdl);
    }
}
