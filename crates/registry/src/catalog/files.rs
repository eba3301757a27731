//! Contracts and attachments, stored once for each content however many services have them.
//!
//! A stored copy is shared only while some entry refers to it, and is cleared away only once none has for longer than
//! a write can take. So no node clears away what another is about to refer to, and they need no lock between them.

use super::Catalog;
use super::record::Blob;
use bytes::Bytes;
use sha2::{Digest, Sha256};
use soapbox_contract::Bundle;
use soapbox_protocol::{Error, wire};
use std::collections::{BTreeMap, HashSet};

pub(super) const STORE: &str = "catalog_files_v1";

/// A file with its hash, which is work for the XML threads when the file is large.
pub(super) struct Upload {
    pub(super) sha256: String,
    digest: [u8; 32],
    bytes: Bytes,
}

impl Upload {
    pub(super) fn of(bytes: Bytes) -> Self {
        let digest = Sha256::digest(&bytes);
        Self { sha256: format!("{digest:x}"), digest: digest.into(), bytes }
    }
}

/// Which copies the entries refer to.
#[derive(Default)]
pub(super) struct Holdings {
    references: BTreeMap<Blob, usize>,
    /// Objects that nothing has referred to since the last look.
    unused: HashSet<String>,
}

impl Holdings {
    pub(super) fn hold(&mut self, blob: &Blob) {
        *self.references.entry(blob.clone()).or_default() += 1;
        self.unused.remove(&blob.object());
    }

    pub(super) fn release(&mut self, blob: &Blob) {
        match self.references.get_mut(blob) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.references.remove(blob)),
        }
    }

    /// A copy that is in use: the kept one, if that is.
    pub(super) fn copy_of(&self, sha256: &str) -> Option<&Blob> {
        self.references.range(Blob::kept(sha256)..).next().map(|(blob, _)| blob).filter(|blob| blob.sha256 == sha256)
    }

    /// Of the `stored` objects, those that have been unused since the last call.
    fn look_over(&mut self, stored: Vec<String>) -> HashSet<String> {
        let in_use: HashSet<_> = self.references.keys().map(Blob::object).collect();
        let kept = format!("-{}", Blob::KEPT);
        let unused = stored.into_iter().filter(|object| !in_use.contains(object) && !object.ends_with(&kept)).collect();
        let earlier = std::mem::replace(&mut self.unused, unused);
        &earlier & &self.unused
    }
}

impl Catalog {
    /// Stores a file, unless it is there. The caller writes its entry within the write timeout, and has just caught up
    /// if the view has the file.
    pub(super) async fn store(&self, upload: Upload, for_ever: bool) -> Result<Blob, Error> {
        let held = self.view().files.copy_of(&upload.sha256).cloned();
        if let Some(held) = held.filter(|held| !for_ever || held.copy == Blob::KEPT) {
            return Ok(held);
        }
        let copy = if for_ever { Blob::KEPT } else { wire::unique_number() };
        let blob = Blob { sha256: upload.sha256, copy, bytes: upload.bytes.len() as u64 };
        if for_ever {
            self.0.objects.put(&blob.object(), &upload.bytes).await?;
        } else {
            self.0.objects.put_new(&blob.object(), upload.bytes, &upload.digest).await?;
        }
        Ok(blob)
    }

    pub(super) async fn fetch(&self, blob: &Blob) -> Result<Vec<u8>, Error> {
        self.0.objects.get(&blob.object()).await
    }

    /// The contract with this hash. That of a service with a task outlives its entry, as a run may yet undo a call.
    pub async fn bundle(&self, sha256: &str) -> Result<Bundle, Error> {
        let blob = self.view().files.copy_of(sha256).cloned().unwrap_or_else(|| Blob::kept(sha256));
        wire::from_json(&self.fetch(&blob).await?)
    }

    /// Removes the files that no entry has referred to since the last call, which must be longer ago than any write.
    pub async fn clear_unused_files(&self) -> Result<(), Error> {
        let stored = self.0.objects.names().await?;
        self.catch_up().await?;
        let unused = self.0.view.write().files.look_over(stored);
        if unused.is_empty() { Ok(()) } else { self.0.objects.remove_where(|object| unused.contains(object)).await }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_goes_only_when_nothing_has_referred_to_it_between_two_looks() {
        let blob = |sha256: &str, copy| Blob { sha256: sha256.to_owned(), copy, bytes: 1 };
        let [shared, passing, kept, orphan] = [blob("a", 7), blob("b", 8), blob("c", Blob::KEPT), blob("d", 10)];
        let stored = || [&shared, &passing, &kept, &orphan].map(Blob::object).to_vec();
        let mut files = Holdings::default();
        files.hold(&shared);
        files.hold(&shared);
        files.release(&shared);
        assert_eq!((files.copy_of("a"), files.copy_of("0")), (Some(&shared), None));
        assert_eq!(files.look_over(stored()), HashSet::new());
        files.hold(&passing);
        files.release(&passing);
        assert_eq!(files.look_over(stored()), [orphan.object()].into());
        assert_eq!(files.look_over(stored()), [orphan.object(), passing.object()].into());
    }
}
