//! The journal of all runs: one stream, with no consumers.
//!
//! A run's first page is on `soapbox.v1.journal.run.ID`, and the others on `soapbox.v1.journal.step.SEQUENCE`, where
//! the sequence is that of the first. Each is written only if its subject still ends where its writer thinks. So an id
//! is started once, and of two nodes that think they own a run only one gets to act.

mod page;

pub(super) use page::{Content, Heading, Opening, Page, Standing};

use crate::limits;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{Config, LastRawMessageErrorKind, RawMessageBuilder, Stream};
use bytes::Bytes;
use page::Stored;
use serde_json::{Value, json, value::to_raw_value};
use soapbox_platform::{Objects, Platform, store_error, stream_info, through_elections, through_reloads};
use soapbox_protocol::wire::{self, chunks};
use soapbox_protocol::{Error, ErrorCode, Name};

const STREAM: &str = "journal_v1";

pub(super) struct Journal {
    platform: Platform,
    stream: Stream<()>,
    files: Objects,
}

/// Where a run's next page goes. The default is for a run that has none.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Place {
    first: u64,
    /// The sequence of the last page, unless that is the first.
    last: u64,
}

/// A run's first page.
pub(super) struct Head {
    pub(super) sequence: u64,
    pub(super) heading: Heading,
    pub(super) page: Page,
}

/// A run's first and last pages.
pub(super) struct Covers {
    pub(super) head: Head,
    last: Option<(u64, Page)>,
}

impl Covers {
    pub(super) fn last(&self) -> &Page {
        self.last.as_ref().map_or(&self.head.page, |(_, page)| page)
    }

    pub(super) fn place(&self) -> Place {
        Place { first: self.head.sequence, last: self.last.as_ref().map_or(0, |(sequence, _)| *sequence) }
    }
}

impl Journal {
    pub(super) async fn open(platform: &Platform) -> Result<Self, Error> {
        let subjects = vec![head_subject(platform, "*"), step_subject(platform, "*")];
        platform.ensure_stream(Config { name: platform.prefix().store(STREAM), subjects, ..Config::default() }).await?;
        let files = Objects::named(platform, "journal_files_v1");
        files.create().await?;
        let stream =
            platform.jetstream().get_stream_no_info(platform.prefix().store(STREAM)).await.map_err(store_error)?;
        Ok(Self { platform: platform.clone(), stream, files })
    }

    /// The sequence of the last page of any run.
    pub(super) async fn end(&self) -> Result<u64, Error> {
        Ok(stream_info(&self.stream).await?.state.last_sequence)
    }

    /// Makes the page that goes at `place`.
    pub(super) async fn compose(
        &self,
        place: Place,
        heading: &Heading,
        standing: &Standing,
        content: &Content,
    ) -> Result<Bytes, Error> {
        let json = to_raw_value(content).map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
        let content = if json.get().len() <= limits::PAGE_BYTES.min(chunks::size(self.platform.nats()) / 2) {
            Stored::Inline(json)
        } else {
            let name = wire::unique_token();
            Box::pin(self.files.put(&name, json.get().as_bytes())).await?;
            Stored::File(name)
        };
        let (runner, heading) = (self.platform.node().to_owned(), (place.first == 0).then(|| heading.clone()));
        wire::to_json(&Page { runner, standing: standing.clone(), heading, previous: place.last, content })
    }

    /// Writes a page, and gives back the place for the next. `None` means that another node has written first.
    ///
    /// After an error the page may have been stored. It is safe to try again with the same.
    pub(super) async fn append(&self, id: &Name, place: Place, page: Bytes) -> Result<Option<Place>, Error> {
        let subject =
            if place.first == 0 { head_subject(&self.platform, id) } else { step_subject(&self.platform, place.first) };
        let message = PublishMessage::build().payload(page.clone()).expected_last_subject_sequence(place.last);
        let sent = self.platform.jetstream().send_publish(subject.clone(), message).await.map_err(store_error)?;
        let sequence = match sent.await {
            Ok(receipt) => receipt.sequence,
            Err(cause) if cause.kind() == PublishErrorKind::WrongLastSequence => {
                match Box::pin(self.ask(|ask| ask.last_by_subject(subject.clone()))).await? {
                    Some(last) if last.payload == page => last.sequence,
                    _ => return Ok(None),
                }
            }
            Err(cause) => return Err(store_error(cause)),
        };
        Ok(Some(if place.first == 0 { Place { first: sequence, last: 0 } } else { Place { last: sequence, ..place } }))
    }

    /// Whether a page that was written at `place` belongs to no run. Only a second page can: its subject is as empty
    /// as its writer thinks if another node has ended the run and removed it.
    pub(super) async fn is_removed(&self, id: &Name, place: Place) -> Result<bool, Error> {
        let is_second = place.first != 0 && place.last == 0;
        Ok(is_second && self.head(id).await?.is_none_or(|head| head.sequence != place.first))
    }

    pub(super) async fn head(&self, id: &Name) -> Result<Option<Head>, Error> {
        self.ask(|ask| ask.last_by_subject(head_subject(&self.platform, id)))
            .await?
            .map(|message| head(&message))
            .transpose()
    }

    /// The first run to begin after `sequence`.
    pub(super) async fn head_after(&self, mut sequence: u64) -> Result<Option<Head>, Error> {
        while let Some(message) = self
            .ask(|ask| ask.sequence(sequence.saturating_add(1)).next_by_subject(head_subject(&self.platform, "*")))
            .await?
        {
            match head(&message) {
                Ok(head) => return Ok(Some(head)),
                Err(error) => tracing::error!(%error, "a run is passed over"),
            }
            sequence = message.sequence;
        }
        Ok(None)
    }

    /// The first `count` runs to begin after the sequence `after` and up to `last`.
    pub(super) async fn heads_within(&self, mut after: u64, last: u64, count: usize) -> Result<Vec<Head>, Error> {
        let mut heads = Vec::new();
        while heads.len() < count
            && let Some(head) = self.head_after(after).await?.filter(|head| head.sequence <= last)
        {
            after = head.sequence;
            heads.push(head);
        }
        Ok(heads)
    }

    /// The last `count` runs to begin before `sequence`, or of all, newest first.
    ///
    /// A stream is read only forwards, so this takes a stretch at a time: a longer one after one that has no runs, and
    /// a shorter one in place of one that has too many.
    pub(super) async fn heads_before(&self, sequence: Option<u64>, count: usize) -> Result<Vec<Head>, Error> {
        let mut last = self.end().await?.min(sequence.map_or(u64::MAX, |sequence| sequence.saturating_sub(1)));
        let (mut heads, mut length) = (Vec::new(), count as u64);
        while heads.len() < count && last > 0 {
            let after = last.saturating_sub(length);
            let stretch = self.heads_within(after, last, count + 1).await?;
            if stretch.len() > count {
                length /= 2;
                continue;
            }
            if stretch.is_empty() {
                length = length.saturating_mul(2);
            }
            heads.extend(stretch.into_iter().rev());
            last = after;
        }
        heads.truncate(count);
        Ok(heads)
    }

    pub(super) async fn covers(&self, head: Head) -> Result<Covers, Error> {
        let last = self.ask(|ask| ask.last_by_subject(step_subject(&self.platform, head.sequence))).await?;
        Ok(Covers { head, last: last.map(|last| page(&last).map(|page| (last.sequence, page))).transpose()? })
    }

    pub(super) async fn find(&self, id: &Name) -> Result<Covers, Error> {
        self.covers(self.head(id).await?.ok_or_else(|| unknown(id))?).await
    }

    /// All that the run's pages hold, up to the last of `covers`.
    pub(super) async fn read(&self, covers: &Covers) -> Result<Content, Error> {
        let mut whole = self.content(&covers.head.page).await?;
        let between = self.between(covers).await?;
        for (_, page) in between.iter().rev().chain(&covers.last) {
            whole.entries.extend(self.content(page).await?.entries);
        }
        Ok(whole)
    }

    /// Removes a run that is closed.
    pub(super) async fn erase(&self, covers: &Covers) -> Result<(), Error> {
        let between = self.between(covers).await?;
        let steps = between.iter().chain(&covers.last).map(|(sequence, page)| (*sequence, page));
        // The first page goes first: with only its end missing, a run would seem to have work left.
        for (sequence, page) in [(covers.head.sequence, &covers.head.page)].into_iter().chain(steps).collect::<Vec<_>>()
        {
            // The library's own request has the server overwrite the message, which rewrites a block each time.
            let (subject, request) = (
                format!("STREAM.MSG.DELETE.{}", self.platform.prefix().store(STREAM)),
                json!({"seq": sequence, "no_erase": true}),
            );
            let answer: Value = through_reloads(|| self.platform.jetstream().request(subject.clone(), &request))
                .await
                .map_err(store_error)?;
            if answer["success"] != true && self.ask(|ask| ask.sequence(sequence)).await?.is_some() {
                let text = format!("JetStream will not remove a page of the journal: {}", answer["error"]);
                return Err(Error::new(ErrorCode::Unavailable, text));
            }
            if let Stored::File(name) = &page.content {
                self.files.remove(name).await?;
            }
        }
        Ok(())
    }

    /// Drops what lies before the oldest run, which is whatever an interrupted removal has left.
    pub(super) async fn trim(&self) -> Result<(), Error> {
        let state = stream_info(&self.stream).await?.state;
        let oldest = self.ask(|ask| ask.sequence(1).next_by_subject(head_subject(&self.platform, "*"))).await?;
        let keep_from = oldest.map_or(state.last_sequence + 1, |head| head.sequence);
        // A purge up to sequence 1 would mean all.
        if keep_from > state.first_sequence.max(1) {
            through_reloads(|| self.stream.purge().sequence(keep_from)).await.map_err(store_error)?;
        }
        Ok(())
    }

    /// The pages between the covers, last first.
    async fn between(&self, covers: &Covers) -> Result<Vec<(u64, Page)>, Error> {
        let (mut pages, mut sequence) = (Vec::new(), covers.last().previous);
        while sequence != 0 {
            let message = self.ask(|ask| ask.sequence(sequence)).await?;
            let page = page(&message.ok_or_else(|| unknown(&covers.head.heading.id))?)?;
            let previous = page.previous.min(sequence - 1);
            pages.push((sequence, page));
            sequence = previous;
        }
        Ok(pages)
    }

    async fn content(&self, page: &Page) -> Result<Content, Error> {
        let content = match &page.content {
            Stored::Inline(json) => serde_json::from_str(json.get()),
            Stored::File(name) => serde_json::from_slice(&self.files.get(name).await?),
        };
        content.map_err(|cause| Error::new(ErrorCode::Internal, format!("the run's journal is damaged: {cause}")))
    }

    /// Asks the stream's leader, whose answer reflects every write that was acknowledged.
    async fn ask(
        &self,
        which: impl Fn(RawMessageBuilder) -> RawMessageBuilder,
    ) -> Result<Option<StreamMessage>, Error> {
        match through_elections(|| which(self.stream.raw_message_builder()).send()).await {
            Ok(message) => Ok(Some(message)),
            Err(cause) if cause.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(cause) => Err(store_error(cause)),
        }
    }
}

fn unknown(id: &Name) -> Error {
    Error::new(ErrorCode::NotFound, format!("there is no run {id}, or it has expired"))
}

fn head_subject(platform: &Platform, id: &str) -> String {
    platform.prefix().internal(format_args!("journal.run.{id}"))
}

fn step_subject(platform: &Platform, first: impl std::fmt::Display) -> String {
    platform.prefix().internal(format_args!("journal.step.{first}"))
}

fn page(message: &StreamMessage) -> Result<Page, Error> {
    serde_json::from_slice(&message.payload).map_err(|cause| damaged(message, cause))
}

fn head(message: &StreamMessage) -> Result<Head, Error> {
    let mut page = page(message)?;
    let heading = page.heading.take().ok_or_else(|| damaged(message, "it has no heading"))?;
    Ok(Head { sequence: message.sequence, heading, page })
}

fn damaged(message: &StreamMessage, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Internal, format!("message {} of the journal is damaged: {cause}", message.sequence))
}
