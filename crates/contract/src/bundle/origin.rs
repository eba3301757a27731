//! Where a contract's file comes from, and where its imports lead.

use std::path::{Component, Path, PathBuf};

use url::Url;

/// Something for the caller of [`Bundle::gather`](crate::Bundle::gather) to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source<'a> {
    /// A local file.
    File(&'a Path),
    /// An `http` or `https` URL.
    Url(&'a str),
}

/// A file has a URL, a local path, or both when `--location` stands in for the URL.
#[derive(Debug, Clone)]
pub(super) struct Origin {
    pub name: String,
    url: Option<Url>,
    path: Option<PathBuf>,
}

impl Origin {
    pub(super) fn entry(entry: &str, locations: &[(String, PathBuf)]) -> Self {
        match web_url(entry) {
            Some(url) => Self::at(url, supplied(entry, locations)),
            None => {
                let name = Path::new(entry).file_name().map_or(entry.into(), |name| name.to_string_lossy());
                Self { name: name.into_owned(), url: None, path: Some(entry.into()) }
            }
        }
    }

    fn at(url: Url, path: Option<PathBuf>) -> Self {
        let mut name = url.clone();
        // The name is stored and shown, so it must not hold a password. Only a URL without a host refuses this.
        let _ = (name.set_username(""), name.set_password(None));
        Self { name: name.into(), url: Some(url), path }
    }

    /// Where `location`, written in this file, leads. What came from the web never leads to a local file.
    pub(super) fn follow(&self, location: &str, locations: &[(String, PathBuf)]) -> Self {
        let relative = location.replace('\\', "/");
        let beside = |path: &Path| {
            let decoded = percent_encoding::percent_decode_str(&relative).decode_utf8_lossy();
            let file_url = Url::parse(&relative).ok().and_then(|url| url.to_file_path().ok());
            file_url.unwrap_or_else(|| tidy(&path.with_file_name(&*decoded)))
        };
        let absolute = web_url(location);
        let local = self.path.as_deref().filter(|_| absolute.is_none()).map(beside);
        match absolute.or_else(|| self.url.as_ref()?.join(&relative).ok()) {
            Some(url) => {
                let path = supplied(url.as_str(), locations).or(supplied(location, locations)).or(local);
                Self::at(url, path)
            }
            None => {
                let name = tidy(&Path::new(&self.name).with_file_name(&relative)).to_string_lossy().replace('\\', "/");
                let path = supplied(location, locations).or(supplied(&name, locations)).or(local);
                Self { name, url: None, path }
            }
        }
    }

    pub(super) fn source(&self) -> Option<Source<'_>> {
        let url = self.url.as_ref().filter(|url| is_web(url)).map(|url| Source::Url(url.as_str()));
        self.path.as_deref().map(Source::File).or(url)
    }

    /// The same for two origins that are read from one place.
    pub(super) fn identity(&self) -> String {
        self.path.as_deref().map_or(self.name.clone(), |path| tidy(path).to_string_lossy().into_owned())
    }
}

pub(super) fn supplied(location: &str, locations: &[(String, PathBuf)]) -> Option<PathBuf> {
    let same = |given: &str| given == location || web_url(given).is_some_and(|url| url.as_str() == location);
    locations.iter().find(|(given, _)| same(given)).map(|(_, path)| path.clone())
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(is_web)
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Removes `.` and `..` as a URL would, so that circular imports come back to the same path.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            other => tidy.push(other),
        }
    }
    tidy
}
