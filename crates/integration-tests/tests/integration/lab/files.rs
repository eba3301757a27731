//! Files for commands to read.

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// A temporary folder.
pub(crate) struct Files(TempDir);

impl Files {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Writes a file, and gives back its path.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::write(&path, content).unwrap();
        path
    }
}

/// The folder of published contracts and messages, or `None` after saying that `test` is skipped.
pub(crate) fn corpus(test: &str) -> Option<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
    let folder = std::env::var_os("SOAPBOX_CORPUS").map(PathBuf::from).or(beside.exists().then_some(beside));
    if folder.is_none() {
        super::skipped(test, "there is no corpus; set SOAPBOX_CORPUS");
    }
    folder
}

/// `text` as editors and other systems save it, each with a file name. It may use nothing beyond Latin-1.
pub(crate) fn as_people_save(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = format!("\u{feff}{}", text.replace("UTF-8", "UTF-16"));
    let mut variants = vec![
        ("clean", text.into()),
        ("bom", format!("\u{feff}{text}").into()),
        ("crlf", text.replace('\n', "\r\n").into()),
        ("blank lines", format!("\n  \n{text}\n\n").into()),
        ("utf-16le", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be", utf16.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ];
    if text.contains("UTF-8") {
        variants.push(("latin-1", text.replace("UTF-8", "iso-8859-1").chars().map(|c| c as u8).collect()));
    }
    variants
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn gunzip_bytes(bytes: &[u8]) -> Vec<u8> {
    let mut unpacked = Vec::new();
    GzDecoder::new(bytes).read_to_end(&mut unpacked).unwrap();
    unpacked
}

pub(crate) fn gunzip(bytes: &[u8]) -> String {
    String::from_utf8(gunzip_bytes(bytes)).unwrap()
}
