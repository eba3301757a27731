//! The handlers, as another orchestrator uses them.

use super::agency::{Agency, reservation, sold_out};
use crate::lab::{Node, name};
use serde_json::json;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::adaff::{ActivityStatus, CallOutcome, Compensate, Ignore, Rebind, Retry, UndoKind};

#[tokio::test]
async fn an_orchestrator_rebinds_retries_ignores_and_compensates() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let client = &agency.client;
    let _air = agency.desk("air", "flight", 1, sold_out()).await;
    let jet = agency.desk("jet", "flight", 2, reservation("j-1", 600)).await;
    assert_eq!(client.call(&Rebind::new(name("hotel"))).await.unwrap_err().code, ErrorCode::NotFound);

    let (mut rebind, input) = (Rebind::new(name("flight")), json!({"traveller": "Ada", "place": "Lisbon"}));
    let mut calls = Vec::new();
    for tries in 0..3 {
        let service = client.call(&rebind).await.unwrap().service;
        let mut retry = Retry::new(service.clone(), input.clone());
        (retry.tries, retry.max_retry) = (tries, Some(1));
        calls.extend(client.call(&retry).await.unwrap().call);
        rebind.tried.push(service);
    }
    assert_eq!(rebind.tried.join(" "), "air jet jet");
    assert_eq!(calls.iter().map(|call| call.outcome).collect::<Vec<_>>(), [CallOutcome::Fault, CallOutcome::Succeeded]);
    assert_eq!(client.call(&Ignore::new()).await.unwrap().status, ActivityStatus::Ignored);

    let cases = [
        (ActivityStatus::Pending, ActivityStatus::Skipped, None),
        (ActivityStatus::Running, ActivityStatus::Aborted, Some(UndoKind::Abort)),
        (ActivityStatus::Completed, ActivityStatus::Restored, Some(UndoKind::Restore)),
        (ActivityStatus::Failed, ActivityStatus::Failed, None),
    ];
    for (before, after, undo) in cases {
        let mut request = Compensate::new(name("jet"), before);
        (request.key, request.input, request.output) =
            (Some(calls[1].key.clone()), input.clone(), calls[1].output.clone());
        let compensated = client.call(&request).await.unwrap();
        assert_eq!((compensated.status, compensated.undo), (after, undo));
    }
    assert_eq!(jet.operations(), "Reserve Withdraw Release");
    assert_eq!(jet.0.calls()[2].header("soapbox-undoes"), Some(calls[1].key.as_str()));

    jet.answer(sold_out(), sold_out());
    let mut request = Compensate::new(name("jet"), ActivityStatus::Completed);
    assert_eq!(client.call(&request).await.unwrap_err().code, ErrorCode::BadRequest);
    (request.key, request.output) = (Some(calls[1].key.clone()), calls[1].output.clone());
    assert_eq!(client.call(&request).await.unwrap().status, ActivityStatus::Completed);
}
