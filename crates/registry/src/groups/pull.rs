//! Reading a stretch of another site's feed: its stamps, then the records that differ, then the files that they need.

use super::link::{Answer, Link, Question};
use super::roll::SessionId;
use super::session::Session;
use crate::catalog::{Foreign, Wanted};
use crate::limits;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_protocol::{Error, ErrorCode};
use std::convert::Infallible;

/// Which records to take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Take {
    All,
    WithoutLargeFiles,
}

/// While large files are on their way, reads on past them, so that they hold up no other change. It moves `ahead`, and
/// no checkpoint.
pub(super) async fn overtake(session: &Session, link: &Link, from: SessionId, ahead: &mut u64) -> Infallible {
    loop {
        tokio::time::sleep(limits::BEACON_INTERVAL).await;
        while session.large_files.try_lock().is_err()
            && let Ok(until) = stretch(session, link, from, *ahead, Take::WithoutLargeFiles).await
            && until > *ahead
        {
            *ahead = until;
        }
    }
}

/// Gives back how far it has come, once all up to there is stored here.
pub(super) async fn stretch(
    session: &Session,
    link: &Link,
    from: SessionId,
    after: u64,
    which: Take,
) -> Result<u64, Error> {
    let (Answer::Changes(changes), _) = link.ask(from, Question::Changes { after }, limits::CHANGES_TIMEOUT).await?
    else {
        return Err(amiss());
    };
    let mut keys = session.replica.differing(changes.stamps)?;
    while !keys.is_empty() {
        let (_, lines) = link.ask(from, Question::Records { keys: keys.clone() }, limits::CHUNK_TIMEOUT).await?;
        let lines = Vec::from_iter(lines.split_inclusive(|byte| *byte == b'\n').take(keys.len()));
        if lines.is_empty() {
            return Err(amiss());
        }
        let mut records = Vec::new();
        for (key, line) in keys.drain(..lines.len()).zip(lines).filter(|(_, line)| *line != b"\n") {
            match session.replica.check(&key, line) {
                Ok(record) => records.push(record),
                Err(error) => {
                    session.end.dropped.lock().unreadable += 1;
                    tracing::warn!(?key, ?error.message, "another site's record is passed over");
                }
            }
        }
        let take = |record| take(session, link, from, record, which);
        stream::iter(records).map(Ok).try_for_each_concurrent(limits::RECORDS_IN_FLIGHT, take).await?;
        session.replica.catch_up().await?;
    }
    Ok(changes.until)
}

async fn take(session: &Session, link: &Link, from: SessionId, record: Foreign, which: Take) -> Result<(), Error> {
    let mut wanted = session.replica.wanted(&record)?;
    let mut _alone = None;
    if wanted.iter().map(|file| file.bytes).sum::<usize>() > limits::SMALL_FILES_BYTES {
        if which == Take::WithoutLargeFiles {
            return Ok(());
        }
        _alone = Some(session.large_files.lock().await);
        // The record before may have brought the same files.
        session.replica.catch_up().await?;
        wanted = session.replica.wanted(&record)?;
    }
    let mut files = Vec::new();
    for file in wanted {
        // If it is gone, the record has changed again, and stands further on in the feed.
        let Some(bytes) = fetch(link, from, &file).await? else { return Ok(()) };
        files.push((file, bytes));
    }
    session.replica.merge(&record, files).await
}

async fn fetch(link: &Link, from: SessionId, file: &Wanted) -> Result<Option<Bytes>, Error> {
    let (mut bytes, mut silences) = (Vec::with_capacity(file.bytes), 0);
    while bytes.len() < file.bytes {
        let question = Question::File { sha256: file.sha256.clone(), offset: bytes.len() };
        match link.ask(from, question, limits::CHUNK_TIMEOUT).await {
            Ok((Answer::Chunk, chunk)) if !chunk.is_empty() => bytes.extend_from_slice(&chunk),
            Ok((Answer::Gone, _)) => return Ok(None),
            Ok(_) => return Err(amiss()),
            Err(_) if silences < limits::CHUNK_RETRIES => {
                silences += 1;
                continue;
            }
            Err(error) => return Err(error),
        }
        silences = 0;
    }
    Ok(Some(bytes.into()))
}

fn amiss() -> Error {
    Error::new(ErrorCode::Conflict, "another site gave an answer that does not fit the question")
}
