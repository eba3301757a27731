//! One POST to a SOAP provider, and what its reply says of the call's effect.

use super::{Call, Failed, Operation, not_sent};
use crate::engine::Outcome;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use soapbox_contract::{certain_fault_reason, charset, fault_reason, root_part};
use soapbox_platform::{HttpClient, HttpReply, HttpUrl};

pub(super) async fn call(
    http: &HttpClient,
    url: &str,
    operation: &Operation,
    call: &Call<'_>,
) -> Result<Value, Failed> {
    let (target, interface) = (url.parse::<HttpUrl>().map_err(not_sent)?, &operation.interface);
    let (soap, action) = (interface.soap_version(), interface.action());
    let addressing = interface.addressing(url, &format!("urn:soapbox:call:{}", call.key.replace(' ', "%20")));
    let envelope = soap.envelope(&addressing, &operation.request(call.input).await?);

    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, soap.content_type(action).try_into().map_err(not_sent)?);
    headers.insert(USER_AGENT, HeaderValue::from_static(concat!("Soapbox/", env!("CARGO_PKG_VERSION"))));
    let action = soap.soap_action(action);
    for (name, value) in call.labels().chain(action.as_deref().map(|action| ("SOAPAction", action))) {
        headers.insert(HeaderName::try_from(name).map_err(not_sent)?, value.try_into().map_err(not_sent)?);
    }
    let reply = http.exchange(&target, headers, envelope.into(), call.timeout).await.map_err(|failure| {
        if failure.may_have_arrived { Outcome::Unknown(failure.reason) } else { Outcome::NotSent(failure.reason) }
    })?;
    judge(&reply)?;
    let root = content_type(&reply).and_then(|content_type| root_part(content_type, &reply.body));
    let label = root.as_ref().map_or(content_type(&reply), |root| root.content_type);
    let (charset, root) = (label.and_then(charset).map(str::to_owned), root.map(|root| root.body.to_vec()));
    operation.output(root.unwrap_or(reply.body), charset).await
}

/// A call is taken to have had no effect only on the provider's word: a Fault, or a status that turns it away.
fn judge(reply: &HttpReply) -> Result<(), Failed> {
    let (content_type, status) = (content_type(reply), reply.status);
    let fault = fault_reason(content_type, &reply.body);
    let certain = fault.as_ref().and_then(|_| certain_fault_reason(content_type, &reply.body));
    Err(match (status.as_u16(), certain) {
        // A gateway speaks, and does not know what the provider did.
        (502 | 504, _) => Outcome::Unknown(format!("HTTP {status}")),
        // The statuses that SOAP gives a Fault. With any other, it comes from whatever guards the provider.
        (200..300 | 400 | 500, Some(reason)) => Outcome::Fault(reason),
        (_, Some(reason)) => Outcome::TurnedAway(reason),
        (200..300, _) if fault.is_none() => return Ok(()),
        (200..300, _) => Outcome::Unknown("the reply breaks off".to_owned()),
        // These two are how a server answers a POST that it has carried out.
        (302 | 303, _) => Outcome::Unknown(format!("HTTP {status}, and redirects are not followed")),
        (300..400, _) => Outcome::TurnedAway(format!("HTTP {status}, and redirects are not followed")),
        (400..=499 | 501 | 503, _) => Outcome::TurnedAway(format!("HTTP {status}")),
        _ => Outcome::Unknown(format!("HTTP {status}, with no Fault")),
    })
}

fn content_type(reply: &HttpReply) -> Option<&str> {
    reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_providers_word_rules_out_an_effect() {
        let open = "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'>";
        let fault = format!("{open}<s:Body><s:Fault><faultstring>full</faultstring></s:Fault></s:Body></s:Envelope>");
        let judged = |status: u16, body: &str| match judge(&HttpReply {
            status: status.try_into().unwrap(),
            headers: HeaderMap::new(),
            body: body.into(),
        }) {
            Ok(()) => "done",
            Err(Outcome::Fault(_)) => "none",
            Err(Outcome::TurnedAway(_)) => "none, of this copy",
            Err(_) => "unknown",
        };
        let cases = [
            (202, "", "done"),
            (200, &fault, "none"),
            (500, &fault, "none"),
            (409, "", "none, of this copy"),
            (503, "", "none, of this copy"),
            (429, &fault, "none, of this copy"),
            (307, "", "none, of this copy"),
            (303, "", "unknown"),
            (200, open, "unknown"),
            (500, "<html>oops</html>", "unknown"),
            (502, &fault, "unknown"),
            (504, "", "unknown"),
        ];
        for (status, body, effect) in cases {
            assert_eq!(judged(status, body), effect, "{status} {body}");
        }
    }
}
