//! The backup file: a tar of `streams/NAME` for each snapshot, then `manifest.json` with their checksums, then its own.

use crate::limits;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use soapbox_broker::snapshots::Snapshot;
use soapbox_platform::Store;
use soapbox_protocol::wire::{self, Time};
use soapbox_protocol::{Error, ErrorCode, Prefix};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Raised by any change to the file that an earlier release could not read.
const FORMAT: u64 = 1;
const MANIFEST: &str = "manifest.json";
const CHECKSUM: &str = "manifest.sha256";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    format: u64,
    soapbox_version: String,
    pub(super) nats_version: String,
    pub(super) prefix: Prefix,
    begun: Time,
    pub(super) streams: Vec<Copied>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Copied {
    pub(super) name: String,
    sha256: String,
    pub(super) snapshot: Snapshot,
}

/// What a backup holds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// When it was begun. It has all that was acknowledged before.
    pub taken: std::time::SystemTime,
    /// The installation that it is of.
    pub prefix: Prefix,
    /// How many streams it has.
    pub streams: usize,
    /// The size of the file.
    pub bytes: u64,
}

impl Manifest {
    fn summary(&self, bytes: u64) -> Summary {
        let taken = self.begun.known().unwrap_or(std::time::UNIX_EPOCH);
        Summary { taken, prefix: self.prefix.clone(), streams: self.streams.len(), bytes }
    }
}

/// A backup that is being written, under another name and for its owner's eyes only.
pub(super) struct Writer {
    path: PathBuf,
    folder: PathBuf,
    tar: tar::Builder<NamedTempFile>,
    manifest: Manifest,
}

impl Writer {
    pub(super) fn create(path: &Path, prefix: Prefix, nats_version: String) -> Result<Self, Error> {
        let unwritable = |cause| unwritable(path, cause);
        // It would be replaced, not written to.
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(unwritable(io::Error::other("something is there that is not an ordinary file")));
        }
        if File::open(path).is_ok_and(|existing| !is_replaceable(&existing)) {
            return Err(unwritable(io::Error::other("a file is there that is not an earlier backup")));
        }
        let folder = std::path::absolute(path).map_err(unwritable)?.parent().map(Path::to_owned).unwrap_or_default();
        let tar = tar::Builder::new(NamedTempFile::new_in(&folder).map_err(unwritable)?);
        let (soapbox_version, begun) = (env!("CARGO_PKG_VERSION").to_owned(), Time::now());
        let manifest = Manifest { format: FORMAT, soapbox_version, nats_version, prefix, begun, streams: Vec::new() };
        Ok(Self { path: path.to_owned(), folder, tar, manifest })
    }

    /// A file with no name, on the disk that has room for the backup.
    pub(super) fn spool(&self) -> Result<File, Error> {
        tempfile::tempfile_in(&self.folder).map_err(|cause| unwritable(&self.path, cause))
    }

    pub(super) fn add(&mut self, stream: &str, snapshot: Snapshot, mut spool: File) -> Result<(), Error> {
        let added = spool.rewind().and_then(|()| sha256(&spool)).and_then(|(sha256, size)| {
            spool.rewind()?;
            self.append(&entry_of(stream), size, spool).map(|()| sha256)
        });
        let sha256 = added.map_err(|cause| unwritable(&self.path, cause))?;
        self.manifest.streams.push(Copied { name: stream.to_owned(), sha256, snapshot });
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Summary, Error> {
        let (manifest, path) = (wire::to_json(&self.manifest)?, self.path.clone());
        let finish = move || -> io::Result<Summary> {
            let (checksum, size) = sha256(&*manifest)?;
            self.append(MANIFEST, size, &*manifest)?;
            self.append(CHECKSUM, checksum.len() as u64, checksum.as_bytes())?;
            let file = self.tar.into_inner()?;
            file.as_file().sync_all()?;
            let bytes = file.persist(&self.path)?.metadata()?.len();
            File::open(&self.folder)?.sync_all()?;
            Ok(self.manifest.summary(bytes))
        };
        finish().map_err(|cause| unwritable(&path, cause))
    }

    fn append(&mut self, name: &str, size: u64, content: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        self.tar.append_data(&mut header, name, content)
    }
}

/// Whether it is empty, as one from `mktemp` is, or begins as a backup does.
fn is_replaceable(file: &File) -> bool {
    let mut start = Vec::new();
    file.take(16).read_to_end(&mut start).is_ok() && (start.is_empty() || start.starts_with(entry_of("").as_bytes()))
}

/// A backup of which every byte has been checked.
pub(super) struct Archive {
    file: File,
    pub(super) manifest: Manifest,
    entries: HashMap<String, Entry>,
}

struct Entry {
    offset: u64,
    size: u64,
    sha256: String,
}

impl Archive {
    pub(super) fn open(file: File) -> Result<Self, Error> {
        let entries = index(&file).map_err(|_| {
            damaged("it is cut short, or is some other kind of file. Unpack it first if it is compressed")
        })?;
        let small = |name: &str| {
            let entry = entries.get(name).filter(|entry| entry.size <= limits::MANIFEST_BYTES);
            let entry =
                entry.ok_or_else(|| damaged(format!("it has no {name}, so it is cut short or is some other file")))?;
            Ok::<_, Error>((entry, part(&file, entry).and_then(io::read_to_string).map_err(damaged)?))
        };
        let ((entry, manifest), (_, checksum)) = (small(MANIFEST)?, small(CHECKSUM)?);
        if entry.sha256 != checksum {
            return Err(damaged(format!("{MANIFEST} does not match its checksum")));
        }
        let manifest: serde_json::Value = serde_json::from_str(&manifest).map_err(damaged)?;
        if let Some(format) = manifest["format"].as_u64().filter(|format| *format > FORMAT) {
            let text = format!(
                "the backup is in format {format}, and this version of Soapbox reads format {FORMAT}. Run a later version"
            );
            return Err(Error::new(ErrorCode::Conflict, text));
        }
        let manifest: Manifest = serde_json::from_value(manifest).map_err(damaged)?;
        for Copied { name, sha256, .. } in &manifest.streams {
            let foreign = || damaged(format!("{name:?} is no stream of Soapbox"));
            Store::of(&manifest.prefix, name).ok_or_else(foreign)?.require_known_format()?;
            if entries.get(&entry_of(name)).is_none_or(|entry| entry.sha256 != *sha256) {
                return Err(damaged(format!("{name} does not match its checksum")));
            }
        }
        Ok(Self { file, manifest, entries })
    }

    pub(super) fn summary(&self) -> Summary {
        self.manifest.summary(self.file.metadata().map_or(0, |file| file.len()))
    }

    /// The snapshot of one of the manifest's streams.
    pub(super) fn bytes(&self, stream: &Copied) -> Result<impl Read, Error> {
        part(&self.file, &self.entries[&entry_of(&stream.name)]).map_err(damaged)
    }
}

fn index(mut file: &File) -> io::Result<HashMap<String, Entry>> {
    file.rewind()?;
    let read = |entry: io::Result<tar::Entry<'_, &File>>| {
        let entry = entry?;
        let (name, offset) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.raw_file_position());
        sha256(entry).map(|(sha256, size)| (name, Entry { offset, size, sha256 }))
    };
    tar::Archive::new(file).entries()?.map(read).collect()
}

fn part<'a>(mut file: &'a File, entry: &Entry) -> io::Result<io::Take<&'a File>> {
    file.seek(SeekFrom::Start(entry.offset)).map(|_| file.take(entry.size))
}

/// With the number of bytes.
fn sha256(mut content: impl Read) -> io::Result<(String, u64)> {
    let mut hash = Sha256::new();
    let size = io::copy(&mut content, &mut hash)?;
    Ok((format!("{:x}", hash.finalize()), size))
}

fn entry_of(stream: &str) -> String {
    format!("streams/{stream}")
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorCode::BadRequest, format!("cannot write {}: {cause}", path.display()))
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::BadRequest, format!("the backup is damaged: {why}. Nothing was changed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(stream: &str, change: impl FnOnce(&mut Manifest)) -> Result<Archive, Error> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        let mut writer = Writer::create(&path, Prefix::default(), "2.9.10".to_owned())?;
        writer.add(stream, Snapshot { config: Default::default(), state: Default::default() }, writer.spool()?)?;
        change(&mut writer.manifest);
        writer.finish()?;
        Archive::open(File::open(path).unwrap())
    }

    #[test]
    fn only_this_installations_streams_in_known_formats_are_taken() {
        let refusal = |opened: Result<Archive, Error>| opened.err().unwrap().message;
        let longest = format!("OBJ_soapbox_files_v1_{}_{}", "t".repeat(64), u64::MAX);
        assert_eq!(written(&longest, |_| ()).unwrap().summary().streams, 1);
        assert!(refusal(written(&longest, |manifest| manifest.format = 2)).contains("the backup is in format 2"));
        assert!(refusal(written("KV_soapbox_topics_v2", |_| ())).contains("topics_v2 is in format 2"));
        assert!(refusal(written("ORDERS", |_| ())).contains("no stream of Soapbox"));
    }
}
