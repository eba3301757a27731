//! One stream on its way out of JetStream, or into it.

use crate::limits;
use async_nats::{HeaderMap, Request, RequestErrorKind};
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::Value;
use soapbox_broker::snapshots::{ACKNOWLEDGE, Snapshot, TakeSnapshot};
use soapbox_platform::Platform;
use soapbox_protocol::wire::chunks::{self, unavailable};
use soapbox_protocol::{Client, Error, ErrorCode};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::time::Duration;
use tokio::time::timeout;

/// Writes a snapshot of `stream` to `spool`. After a transient error, another try may do better.
pub(super) async fn take(client: &Client, stream: &str, spool: &mut File) -> Result<Snapshot, Error> {
    let unwritable = |cause| Error::new(ErrorCode::Internal, format!("cannot write the backup: {cause}"));
    let (nats, inbox) = (client.nats(), client.nats().new_inbox());
    let mut chunks = nats.subscribe(inbox.clone()).await.map_err(unavailable)?.ready_chunks(limits::SNAPSHOT_CHUNKS);
    let snapshot = client.call(&TakeSnapshot { name: stream.to_owned(), inbox }).await?;
    let mut count = 0_u64;
    loop {
        let batch = timeout(limits::SNAPSHOT_SILENCE, chunks.next()).await.ok().flatten();
        let mut acknowledgements = String::new();
        for chunk in batch.ok_or_else(|| unavailable("its snapshot has stalled"))? {
            if chunk.payload.is_empty() {
                if chunk.status.is_some_and(|status| !status.is_success()) {
                    return Err(unavailable(format!(
                        "its snapshot broke off: {}",
                        chunk.description.unwrap_or_default()
                    )));
                }
                spool.rewind().map_err(unwritable)?;
                check(BufReader::new(spool)).map_err(|why| unavailable(format!("its snapshot is not whole: {why}")))?;
                return Ok(snapshot);
            }
            spool.write_all(&chunk.payload).map_err(unwritable)?;
            // It ends with the chunk's number.
            if let Some(reply) = chunk.reply {
                count += 1;
                if !reply.ends_with(&format!(".{count}")) {
                    return Err(unavailable("a part of its snapshot was lost on the way"));
                }
                acknowledgements.extend([&reply, "\n"]);
            }
        }
        let subject = client.prefix().api(client.user(), "broker", ACKNOWLEDGE);
        client.request(subject, HeaderMap::new(), acknowledgements.into()).await?;
    }
}

/// A snapshot is a compressed tar file. When a purge takes a block that it has yet to read, the server stops there and
/// says so only inside that file, and would restore it without a word.
fn check(snapshot: impl Read) -> io::Result<()> {
    let (mut archive, mut has_settings) = (tar::Archive::new(minlz::s2::Reader::new(snapshot)), false);
    for entry in archive.entries()? {
        let entry = entry?;
        has_settings |= *entry.path_bytes() == *b"meta.inf";
        if *entry.path_bytes() == *b"errors.txt" {
            return Err(io::Error::other(io::read_to_string(entry)?));
        }
    }
    if has_settings { Ok(()) } else { Err(io::Error::other("it is empty")) }
}

/// Creates `stream` from the `bytes` of its snapshot.
pub(super) async fn put(
    platform: &Platform,
    stream: &str,
    snapshot: &Snapshot,
    mut bytes: impl Read,
) -> Result<(), Error> {
    let begun = platform.ask_jetstream(&format!("STREAM.RESTORE.{stream}"), snapshot).await?;
    let subject =
        begun["deliver_subject"].as_str().ok_or_else(|| unavailable("JetStream does not say where to send it"))?;
    loop {
        let mut chunk = Vec::new();
        let read = bytes.by_ref().take(chunks::size(platform.nats()) as u64).read_to_end(&mut chunk);
        match read.map_err(|cause| Error::new(ErrorCode::Internal, format!("cannot read the backup: {cause}")))? {
            0 => return send(platform.nats(), subject, Bytes::new(), limits::RESTORE_TIMEOUT).await,
            _ => send(platform.nats(), subject, chunk.into(), limits::SNAPSHOT_SILENCE).await?,
        }
    }
}

/// A chunk is answered with nothing, and the empty one that ends them with the stream.
async fn send(nats: &async_nats::Client, subject: &str, chunk: Bytes, patience: Duration) -> Result<(), Error> {
    let ask = || nats.send_request(subject.to_owned(), Request::new().payload(chunk.clone()).timeout(Some(patience)));
    // In a cluster the subject can reach us before our server hears that another listens on it: they take two routes.
    let pauses = ConstantBuilder::new().with_delay(limits::RESTORE_PAUSE).with_max_times(limits::RESTORE_TRIES);
    let answer = ask.retry(pauses).when(|cause| cause.kind() == RequestErrorKind::NoResponders).await;
    let answer = answer.map_err(unavailable)?.payload;
    match serde_json::from_slice::<Value>(&answer) {
        _ if answer.is_empty() => Ok(()),
        Ok(mut answer) => match serde_json::from_value::<async_nats::jetstream::Error>(answer["error"].take()) {
            Ok(refusal) => Err(soapbox_platform::store_error(refusal)),
            Err(_) if answer["config"].is_object() => Ok(()),
            Err(_) => Err(unavailable(format!("JetStream answers {answer}"))),
        },
        Err(_) => Err(unavailable(format!("JetStream answers {}", String::from_utf8_lossy(&answer)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{NatsBinary, NatsServer};

    fn snapshot(files: &[(&str, &str)]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut archive = tar::Builder::new(minlz::s2::Writer::new(&mut bytes));
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, name, text.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().flush().unwrap();
        bytes
    }

    #[tokio::test]
    async fn a_chunk_waits_until_the_server_knows_who_takes_it() {
        let (binary, store) = (NatsBinary::find().await.unwrap(), tempfile::tempdir().unwrap());
        let server = NatsServer::start(&binary, ([127, 0, 0, 1], 0).into(), store.path()).await.unwrap();
        let nats = async_nats::connect(server.url()).await.unwrap();
        let take = async {
            // The first try is then ahead of the subscription.
            tokio::task::yield_now().await;
            let chunk = nats.subscribe("restore").await.unwrap().next().await.unwrap();
            assert_eq!(chunk.payload, "chunk");
            nats.publish(chunk.reply.unwrap(), Bytes::new()).await.unwrap();
        };
        tokio::join!(async { send(&nats, "restore", "chunk".into(), limits::SNAPSHOT_SILENCE).await.unwrap() }, take);
    }

    #[test]
    fn a_snapshot_that_the_server_gave_up_on_is_found_out() {
        let whole = snapshot(&[("meta.inf", "{}"), ("msgs/1.blk", "messages")]);
        check(&*whole).unwrap();
        assert!(check(&whole[..whole.len() - 1]).is_err() && check(io::empty()).is_err());
        let given_up = snapshot(&[("meta.inf", "{}"), ("errors.txt", "Could not read message block [1]")]);
        assert_eq!(check(&*given_up).unwrap_err().to_string(), "Could not read message block [1]");
    }
}
