//! Pages: runs of messages, packed and compressed once for all the SDK subscribers that want them alike.

use super::Feed;
use super::fanout::{Page, Pages, Shape};
use crate::log::{Content, Logged};
use crate::{limits, render::render};
use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use futures_util::{StreamExt, stream::FuturesUnordered};
use soapbox_protocol::broker::Format;
use soapbox_protocol::wire::frame::{self, Body, Entry, Span};
use soapbox_protocol::wire::{self, chunks};
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

/// A page's shape, and the sequence that it follows.
type Key = (Shape, u64);

/// What pages are made for just now.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Order {
    /// The last sequence that a page may hold.
    pub(super) head: u64,
    /// The most bytes that it may have.
    pub(super) room: usize,
    /// How many subscribers it may go to.
    pub(super) audience: usize,
}

/// Makes pages from the tail at once, and the rest in the background.
pub(super) struct Press {
    feed: Arc<Feed>,
    order: Order,
    made: HashMap<Key, Page>,
    oldest_first: VecDeque<Key>,
    bytes: usize,
    wanted: HashSet<Key>,
    loads: FuturesUnordered<BoxFuture<'static, (Key, Page)>>,
}

impl Pages for Press {
    fn page(&mut self, after: u64, shape: Shape) -> Option<Page> {
        let key = (shape, after);
        if let Some(page) = self.made.get(&key) {
            return Some(page.clone());
        }
        if shape.format == Format::Xml
            && let Some(messages) = self.feed.tail.read(after)
        {
            let bodies = messages.iter().map(|message| (&**message, xml(message)));
            let page = pack(key, bodies, self.order);
            self.keep(key, page.clone());
            return Some(page);
        }
        if self.wanted.insert(key) {
            self.loads.push(Box::pin(load(Arc::clone(&self.feed), key, self.order)));
        }
        None
    }
}

impl Press {
    pub(super) fn new(feed: Arc<Feed>) -> Self {
        let (made, oldest_first, wanted, loads) = Default::default();
        Self { feed, order: Order::default(), made, oldest_first, bytes: 0, wanted, loads }
    }

    pub(super) fn prepare(&mut self, head: u64, audience: usize) {
        self.order = Order { head, audience, room: chunks::size(self.feed.state.platform.nats()) };
    }

    /// Waits until a page that was wanted is ready. `None` if none is wanted.
    pub(super) async fn loaded(&mut self) -> Option<()> {
        let (key, page) = self.loads.next().await?;
        self.wanted.remove(&key);
        self.keep(key, page);
        Some(())
    }

    fn keep(&mut self, key: Key, page: Page) {
        if self.made.contains_key(&key) {
            return;
        }
        while self.bytes + page.weight() > limits::PAGE_CACHE_BYTES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= self.made.remove(&oldest).map_or(0, |page| page.weight());
        }
        self.bytes += page.weight();
        self.oldest_first.push_back(key);
        self.made.insert(key, page);
    }
}

async fn load(feed: Arc<Feed>, key @ (shape, after): Key, order: Order) -> (Key, Page) {
    let messages = loop {
        match feed.topic.log.read(after, order.head).await {
            Ok(messages) => break messages,
            Err(error) => tracing::warn!(%error, "cannot read the log"),
        }
        tokio::time::sleep(limits::READ_RETRY).await;
    };
    let mut converted: Vec<Option<Bytes>> = vec![None; messages.len()];
    if shape.format == Format::Json {
        // One that cannot be converted goes as a notice, and the handler that fetches it is told why.
        let convert = async |message: &Logged| {
            xml(message).filter(|xml| shape.takes(xml.len()))?;
            render(&feed.state, &feed.topic, message, Format::Json.into()).await.ok()
        };
        converted = join_all(messages.iter().map(|message| convert(message)).collect::<Vec<_>>()).await;
    }
    let bodies = messages.iter().zip(&converted).map(|(message, json)| match shape.format {
        Format::Json => (&**message, json.as_deref().and_then(|json| str::from_utf8(json).ok())),
        _ => (&**message, xml(message)),
    });
    (key, pack(key, bodies, order))
}

fn xml(message: &Logged) -> Option<&str> {
    match &message.record.content {
        Content::Inline(body) => Some(body),
        _ => None,
    }
}

/// Packs the first few of `messages`, each with its body if that is at hand, into a page of at most `room` bytes.
///
/// Even one that does not compress must fit. So a page fills half the room, unless its one message is larger: that
/// has at most half for its body, and an eighth for its headers.
pub(super) fn pack<'a>(
    (shape, after): Key,
    messages: impl Iterator<Item = (&'a Logged, Option<&'a str>)>,
    Order { head, room, audience }: Order,
) -> Page {
    let (mut entries, mut through) = (Vec::new(), after);
    for (message, text) in messages {
        let mut entry = entry(message, text, shape, room);
        // Only a stand-in for lost messages can reach past the head.
        entry.position.sequence = message.sequence.min(head);
        let before = entries.len();
        entries = wire::pack_onto(entries, &entry);
        if before > 0 && entries.len() > limits::PAGE_BYTES.min(room / 2) {
            entries.truncate(before);
            break;
        }
        through = entry.position.sequence;
        if through == head {
            break;
        }
    }
    Page { span: Span { after, through }, bytes: frame::compress(&entries, audience >= limits::TIGHT_AUDIENCE) }
}

/// A message as a frame has it: with its body if that is at hand as `text`, is wanted, and takes half the room at most.
pub(super) fn entry<'a>(message: &'a Logged, text: Option<&'a str>, shape: Shape, room: usize) -> Entry<'a> {
    let record = &message.record;
    let body = match (&record.content, text) {
        (Content::Inline(xml), Some(text)) if shape.takes(xml.len()) && text.len() <= room / 2 => Body::Inline(text),
        (Content::Inline(xml), _) => Body::AtBroker { size: xml.len() as u64 },
        (Content::Object { size, .. }, _) => Body::AtBroker { size: *size },
        (Content::Announced(announcement), _) => Body::AtProvider(*announcement),
        (Content::Gone, _) => Body::Skip,
    };
    let attributes = record.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    Entry { position: message.position(), id: &record.id, publisher: &record.publisher, attributes, body }
}
