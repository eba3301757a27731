//! `/soap/TOPIC`: a topic as an ordinary SOAP service.

use crate::rest::Refusal;
use crate::routes::{self, Context};
use crate::{publish, sign_in};
use axum::Extension;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use soapbox_contract::{Blame, SoapVersion};
use soapbox_protocol::broker::{GetDocument, Receipt};
use soapbox_protocol::wire::headers::{ID, SEQUENCE};
use soapbox_protocol::{Client, Error, ErrorCode};

const DUPLICATE: &str = "Soapbox-Duplicate";

/// Whatever does not ask for a schema gets the WSDL: tools write `?wsdl`, `?WSDL` and `?singleWsdl`.
#[derive(serde::Deserialize)]
struct Wanted {
    xsd: Option<String>,
}

pub(crate) async fn document(
    State(context): State<Context>,
    Extension(client): Extension<Client>,
    mut head: Parts,
) -> Result<Response, Refusal> {
    let topic = routes::topic(&mut head).await?;
    let wanted = Query::<Wanted>::try_from_uri(&head.uri);
    let address = format!("{}/soap/{topic}", context.site.url(&head.headers)?);
    let mut request = GetDocument::new(topic, address);
    request.file = wanted.map_err(|cause| Error::new(ErrorCode::BadRequest, cause.body_text()))?.0.xsd;
    let document = client.call(&request).await?;
    Ok(([(header::CONTENT_TYPE, "text/xml; charset=utf-8")], document.text).into_response())
}

pub(crate) async fn publish(State(context): State<Context>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let caller = sign_in::by_header(&context, &head).await;
    let bodies = if matches!(caller, Ok(Some(_))) { &context.bodies } else { &context.strangers_bodies };
    let body = bodies.read(&head.headers, body).await;
    let content_type = publish::text(&head.headers, header::CONTENT_TYPE.as_str());
    let version = SoapVersion::of_request(content_type.as_deref(), body.as_deref().unwrap_or_default());
    let published = async {
        let (caller, body) = (caller?, body?);
        let client = match caller {
            Some(client) => client,
            None => sign_in::by_envelope(&context, &head, &body).await?,
        };
        publish::publish(&context.platform, &client, &mut head, body, true).await
    };
    match published.await {
        Ok(receipt) => accepted(version, &receipt),
        Err(error) => fault(version, &error),
    }
}

/// The contract leaves no room for the receipt in the body, so it goes in headers.
fn accepted(version: SoapVersion, receipt: &Receipt) -> Response {
    let headers = [
        (ID, receipt.id.to_string()),
        (SEQUENCE, receipt.sequence.to_string()),
        (DUPLICATE, receipt.duplicate.to_string()),
    ];
    match &receipt.reply {
        Some(reply) => (headers, xml(version, version.envelope("", reply))).into_response(),
        None => (StatusCode::ACCEPTED, headers).into_response(),
    }
}

fn fault(version: SoapVersion, error: &Error) -> Response {
    let blame = if error.code.status() < 500 { Blame::Sender } else { Blame::Receiver };
    // The statuses are SOAP's and not the error's: on any other, most stacks do not read the Fault.
    let status = match (version, blame) {
        _ if error.is_transient() => StatusCode::SERVICE_UNAVAILABLE,
        // These come from HTTP itself, and stacks expect them there.
        _ if error.code == ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
        _ if error.code == ErrorCode::Forbidden => StatusCode::FORBIDDEN,
        _ if error.code == ErrorCode::TooManyAttempts => StatusCode::TOO_MANY_REQUESTS,
        (SoapVersion::V12, Blame::Sender) => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (status, sign_in::advice(status), xml(version, version.fault(blame, error.code.as_str(), &error.message)))
        .into_response()
}

fn xml(version: SoapVersion, envelope: String) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, version.content_type(""))], envelope)
}
