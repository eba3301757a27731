//! The operations on a subscriber's dead letters.

use super::Owner;
use crate::dead_letters::Place;
use crate::delivery::{Post, as_seen_by};
use crate::limits;
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_protocol::broker::{
    Counted, DeadLetter, DiscardDeadLetters, Format, ListDeadLetters, RedriveDeadLetters, ShowDeadLetter,
};
use soapbox_protocol::{Error, ErrorCode, Name, Page, wire::Position};

impl Owner {
    pub(super) async fn list_letters(&self, _: Name, request: ListDeadLetters) -> Result<Page<DeadLetter>, Error> {
        let post = &self.post(&request.name).await?;
        let named = |at: Position| Some((format!("{:020}-{}", at.sequence, at.time.0).parse().ok()?, at));
        let page =
            Page::of(post.cursor.letters(None).into_iter().filter_map(named), request.after.as_ref(), request.limit);
        let letters = stream::iter(page.items.clone()).map(|position| self.describe_letter(post, position, false));
        let letters: Vec<_> = letters.buffered(limits::RECORDS_IN_FLIGHT).try_collect().await?;
        Ok(page.with_items(letters.into_iter().flatten().collect()))
    }

    pub(super) async fn show_letter(&self, user: Name, request: ShowDeadLetter) -> Result<DeadLetter, Error> {
        let post = self.post(&request.name).await?;
        let position =
            post.cursor.letters(Some(request.sequence)).pop().ok_or_else(|| absent(&post, request.sequence))?;
        let mut letter =
            self.describe_letter(&post, position, true).await?.ok_or_else(|| absent(&post, request.sequence))?;
        if user == request.name && post.settings.is_apart() {
            letter.body = self.own_copy(&post, position).await;
        }
        Ok(letter)
    }

    /// A letter's body as its subscriber would be sent it, if it would be.
    async fn own_copy(&self, post: &Post, position: Position) -> Option<String> {
        let (state, topic) = (&self.feed.state, &self.feed.topic);
        let message = state.letters.message(Place::new(topic, post.settings.id, position)).await.ok()??;
        let body = as_seen_by(state, topic, &message, &post.settings, Format::Xml).await.ok()??;
        Some(String::from_utf8_lossy(&body).into_owned())
    }

    pub(super) async fn redrive(&self, _: Name, request: RedriveDeadLetters) -> Result<Counted, Error> {
        let letters = chosen(&self.post(&request.name).await?, request.sequence)?;
        if let (Some(first), Some(last)) = (letters.first(), letters.last()) {
            let held = self.hold(&request.name).await?;
            let asked = held.post.cursor.redrive(first.sequence, last.sequence);
            self.release(held).await.and(asked)?;
        }
        Ok(Counted::new(letters.len() as u64))
    }

    pub(super) async fn discard(&self, _: Name, request: DiscardDeadLetters) -> Result<Counted, Error> {
        if request.all == request.sequence.is_some() {
            return Err(Error::new(ErrorCode::BadRequest, "name one sequence, or give --all"));
        }
        let (shelf, topic) = (&self.feed.state.letters, &self.feed.topic);
        if chosen(&self.post(&request.name).await?, request.sequence)?.is_empty() {
            return Ok(Counted::new(0));
        }
        // Held, so that no letter is made or sent meanwhile.
        let held = self.hold(&request.name).await?;
        let (Post { settings, cursor, .. }, letters) = (&held.post, held.post.cursor.letters(request.sequence));
        let discarded = async {
            if request.all {
                shelf.erase(topic.record.id, Some(settings.id)).await?;
            }
            for position in &letters {
                if !request.all {
                    shelf.remove(Place::new(topic, settings.id, *position)).await?;
                }
                cursor.forget_letter(*position);
            }
            Ok(Counted::new(letters.len() as u64))
        };
        let discarded = discarded.await;
        self.release(held).await.and(discarded)
    }

    async fn describe_letter(
        &self,
        post: &Post,
        position: Position,
        in_full: bool,
    ) -> Result<Option<DeadLetter>, Error> {
        let mut letter =
            self.feed.state.letters.describe(Place::new(&self.feed.topic, post.settings.id, position), in_full).await?;
        let is_among = |(first, last): &(u64, u64)| (*first..=*last).contains(&position.sequence);
        letter
            .iter_mut()
            .for_each(|letter| letter.redriving = post.cursor.read(|progress| progress.redrive.iter().any(is_among)));
        Ok(letter)
    }
}

fn chosen(post: &Post, sequence: Option<u64>) -> Result<Vec<Position>, Error> {
    match (post.cursor.letters(sequence), sequence) {
        (letters, Some(sequence)) if letters.is_empty() => Err(absent(post, sequence)),
        (letters, _) => Ok(letters),
    }
}

fn absent(post: &Post, sequence: u64) -> Error {
    Error::new(ErrorCode::NotFound, format!("message {sequence} is not a dead letter of {}", post.settings.name))
}
