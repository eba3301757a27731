//! Publishing: check, store, and only then answer.

mod intake;
mod lanes;

pub(crate) use lanes::Lanes;

use crate::log::{Appended, Draft};
use crate::topics::{Topic, publishers};
use crate::{State, room};
use bytes::Bytes;
use intake::{Accepted, Intake, Offer};
use soapbox_platform::{Call, Span};
use soapbox_protocol::broker::Receipt;
use soapbox_protocol::wire::batch::{BatchHead, BatchReply, Content, Item, Stored};
use soapbox_protocol::wire::{self, frame::sequence_of, headers, subjects};
use soapbox_protocol::{Error, ErrorCode, MessageId};
use std::sync::Arc;

/// One message, from any NATS client or from the gateway.
pub(crate) async fn one(state: Arc<State>, call: Call) -> Result<Bytes, Error> {
    let (topic, intake) = admit(&state, &call).await?;
    let mut publication = headers::to_publication(call.headers.as_ref(), call.body)?;
    let (id, want_reply) = (publication.id.take().unwrap_or_else(MessageId::unique), publication.want_reply);
    let own_id = id.clone();
    let check = state.workers.run(move |schemas| {
        let context =
            [(headers::TRACEPARENT, &publication.traceparent), (headers::TRACESTATE, &publication.tracestate)];
        let attributes = context.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect();
        let item = Item { id: &own_id, attributes, content: Content::Body(&publication.body) };
        intake.check(schemas, Offer { item, charset: publication.charset.as_deref() })
    });
    let Accepted { draft, warnings, span } = check.await?;
    let appended = store(&state, &topic, vec![draft], Vec::from_iter(span), &mut None).await?[0];
    let mut receipt = Receipt::new(appended.sequence, id, appended.duplicate);
    (receipt.warnings, receipt.reply) = (warnings, topic.record.reply.as_ref().filter(|_| want_reply).cloned());
    wire::to_json(&receipt)
}

/// A batch from the provider SDK. Batches of one lane are checked side by side, and stored one after the other.
pub(crate) async fn batch(state: Arc<State>, call: Call) -> Result<Bytes, Error> {
    let (head, items) = wire::unpack::<BatchHead>(&call.body)?;
    let items = call.body.slice_ref(items);
    if items.is_empty() && head.number > 0 {
        return state.lanes.probe(&call.user, &head).map(|()| Bytes::new());
    }
    let mut place = state.lanes.join(&call.user, &head)?;
    let (topic, intake) = admit(&state, &call).await?;
    let check = state.workers.run(move |schemas| {
        let most = wire::limits::BATCH_MESSAGES;
        let items = sequence_of::<Item<'_>>(&items).take(most + 1).collect::<Result<Vec<_>, _>>()?;
        if items.len() > most {
            return Err(Error::new(ErrorCode::BadRequest, format!("a batch holds at most {most} messages")));
        }
        Ok(items.into_iter().map(|item| intake.check(schemas, Offer { item, charset: None })).collect::<Vec<_>>())
    });

    let (mut drafts, mut spans, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
    for verdict in check.await? {
        outcomes.push(verdict.map(|Accepted { draft, warnings, span }| {
            spans.extend(span);
            drafts.push(draft);
            Stored { sequence: 0, duplicate: false, warnings }
        }));
    }
    let mut anchor = place.wait_for_turn().await?;
    let appended = store(&state, &topic, drafts, spans, &mut anchor).await?;
    place.pass_on(anchor);
    for (stored, appended) in outcomes.iter_mut().flatten().zip(appended) {
        (stored.sequence, stored.duplicate) = (appended.sequence, appended.duplicate);
    }
    Ok(wire::pack(&BatchReply { node: state.platform.node().to_owned(), outcomes }))
}

async fn store(
    state: &Arc<State>,
    topic: &Topic,
    drafts: Vec<Draft>,
    mut spans: Vec<Span>,
    anchor: &mut Option<String>,
) -> Result<Vec<Appended>, Error> {
    let count = drafts.len();
    if count == 0 {
        return Ok(Vec::new());
    }
    let stored = async {
        state.platform.require_room()?;
        room::claim(state, topic, drafts.iter().map(|draft| draft.record.weight()).sum()).await?;
        topic.log.append(drafts, anchor).await
    };
    let stored =
        stored.await.inspect_err(|error| spans.iter_mut().for_each(|span| span.fail(error.code, &error.message)));
    state.meters.published(&topic.name, count, stored.as_ref().err().map(|error| error.code));
    stored
}

async fn admit(state: &Arc<State>, call: &Call) -> Result<(Arc<Topic>, Intake), Error> {
    let received = wire::Time::now();
    let topic = publishers::admit(state, &subjects::topic(&call.subject).parse()?, &call.user).await?;
    let intake = Intake::new(state, Arc::clone(&topic), call.user.clone(), received).await?;
    Ok((topic, intake))
}
