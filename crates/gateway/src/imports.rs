//! Finding a contract's imports among uploaded files. An import never leads to the disk, or the network.

use bytes::Bytes;
use soapbox_contract::Source;
use std::collections::{HashMap, HashSet};
use std::io;

/// The files that one contract is gathered from.
pub(crate) struct Imports<'a> {
    files: &'a HashMap<String, Bytes>,
    /// The names of those that have been read.
    pub(crate) taken: HashSet<&'a str>,
}

impl<'a> Imports<'a> {
    pub(crate) fn among(files: &'a HashMap<String, Bytes>) -> Self {
        Self { files, taken: HashSet::new() }
    }

    /// The file that is named as the location. Failing that, the one with the name in which the location ends, as curl
    /// and browsers send no folders. One file does not stand in for two that only end alike.
    pub(crate) fn read(&mut self, source: Source<'_>) -> io::Result<Vec<u8>> {
        let location = match source {
            Source::File(path) => path.to_string_lossy().replace('\\', "/"),
            Source::Url(url) => url.to_owned(),
        };
        let ending = location.rsplit('/').next().unwrap_or_default();
        if self.taken.contains(ending) && !self.files.contains_key(&location) {
            return Err(io::Error::other("another import has the same file name. The command line tells them apart"));
        }
        let file = self.files.get_key_value(&location).or_else(|| self.files.get_key_value(ending));
        let (name, bytes) = file.ok_or_else(|| io::Error::other("no file was uploaded under that name"))?;
        self.taken.insert(name);
        Ok(bytes.to_vec())
    }
}
