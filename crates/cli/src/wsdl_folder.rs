//! A folder of WSDLs, as `service import` and `bench rarity` read it.

use crate::failure::{Failure, Outcome};
use crate::input;
use soapbox_contract::{Bundle, Limits, Source};
use soapbox_protocol::{Error, ErrorCode};
use std::io;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// The files at any depth that may be WSDLs, in order: all but schemas and what is hidden. Whatever could not be looked
/// into is among them, and says why when it is read.
pub(crate) fn files(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let refuse = |why: &str| Err(Failure::new(ErrorCode::BadRequest, format!("{}: {why}", folder.display())));
    match folder.read_dir() {
        Ok(_) => {}
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return refuse("there is no such folder"),
        Err(cause) if cause.kind() == io::ErrorKind::NotADirectory => return refuse("this is a file: name its folder"),
        Err(cause) => return refuse(&cause.to_string()),
    }
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown);
    let files = entries.filter_map(|entry| match entry {
        Ok(entry) => (!entry.file_type().is_dir()).then(|| entry.into_path()),
        Err(error) => error.path().filter(|_| error.loop_ancestor().is_none()).map(Path::to_owned),
    });
    let files: Vec<_> = files.filter(|file| !has_extension(file, "xsd")).collect();
    if files.is_empty() { refuse("there is no WSDL in this folder") } else { Ok(files) }
}

pub(crate) fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// A WSDL with those of its imports that are on this machine.
pub(crate) fn bundle(file: &Path) -> Result<Bundle, Error> {
    let limits = Limits::default();
    // The first to be read is `file`, whose name may not have survived as text.
    let mut first = Some(Source::File(file));
    let read = |source: Source<'_>| match first.take().unwrap_or(source) {
        Source::File(path) if path.metadata()?.is_file() => input::read_file(path, limits.contract_bytes),
        // A pipe would be waited on for ever.
        Source::File(_) => Err(io::Error::other("it is no plain file that can be read")),
        Source::Url(_) => Err(io::Error::other("nothing is fetched for a folder of WSDLs")),
    };
    Bundle::gather(&file.to_string_lossy(), &[], limits, read)
        .map_err(|error| Error::new(ErrorCode::InvalidContract, error))
}
