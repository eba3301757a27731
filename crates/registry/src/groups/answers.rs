//! Answering a site that reads our feed.

use super::link::{Answer, Question};
use crate::{catalog::Replica, limits};
use bytes::Bytes;
use parking_lot::Mutex;
use soapbox_protocol::Error;
use std::{collections::HashMap, time::Instant};

#[derive(Default)]
pub(super) struct Answers {
    /// The files that are being fetched a chunk at a time, each with when it was last asked for.
    files: Mutex<HashMap<String, (Bytes, Instant)>>,
}

impl Answers {
    pub(super) async fn answer(&self, replica: &Replica, question: Question) -> Result<(Answer, Bytes), Error> {
        Ok(match question {
            Question::Changes { after } => (Answer::Changes(replica.changes_after(after)?), Bytes::new()),
            Question::Records { keys } => {
                let mut lines = Vec::new();
                for key in keys.iter().take(limits::CHANGES) {
                    let line = replica.export(key)?;
                    if !lines.is_empty() && lines.len() + line.len() > limits::CHUNK_BYTES {
                        break;
                    }
                    lines.extend(line.iter().chain(b"\n"));
                }
                (Answer::Records, lines.into())
            }
            Question::File { sha256, offset } => match self.file(replica, sha256, offset).await? {
                Some(chunk) => (Answer::Chunk, chunk),
                None => (Answer::Gone, Bytes::new()),
            },
        })
    }

    async fn file(&self, replica: &Replica, sha256: String, offset: usize) -> Result<Option<Bytes>, Error> {
        let held = self.files.lock().get(&sha256).map(|(bytes, _)| bytes.clone());
        let bytes = match held {
            Some(bytes) => bytes,
            None => {
                let Some(bytes) = replica.file(&sha256).await? else { return Ok(None) };
                bytes
            }
        };
        let start = offset.min(bytes.len());
        let end = bytes.len().min(start + limits::CHUNK_BYTES);
        if end < bytes.len() {
            self.files.lock().insert(sha256, (bytes.clone(), Instant::now()));
        } else {
            self.files.lock().remove(&sha256);
        }
        Ok(Some(bytes.slice(start..end)))
    }

    pub(super) fn forget_idle_files(&self) {
        self.files.lock().retain(|_, (_, asked)| asked.elapsed() < limits::CHUNK_TIMEOUT);
    }
}
