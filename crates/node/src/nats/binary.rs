use super::install;
use crate::limits;
use etcetera::BaseStrategy;
use soapbox_protocol::{Error, ErrorCode};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::process::Command;

/// A `nats-server` program that is known to run.
#[derive(Debug, Clone)]
pub struct NatsBinary {
    path: PathBuf,
    version: String,
}

impl NatsBinary {
    /// The program that `NATS_SERVER` names, else one on the path, in `/usr/sbin` or in our cache. If there is none,
    /// the distribution's package is unpacked into the cache.
    pub async fn find() -> Result<Self, Error> {
        if let Some(path) = std::env::var_os("NATS_SERVER").filter(|path| !path.is_empty()) {
            let advice = "Point NATS_SERVER at the nats-server program, or unset it";
            return Self::at(path.into()).await.map_err(|error| Error::new(error.code, format!("{error}. {advice}")));
        }
        let cached = etcetera::choose_base_strategy().ok().map(|home| home.cache_dir().join("soapbox/nats-server"));
        let places = [Some(Path::new("nats-server")), Some(Path::new("/usr/sbin/nats-server")), cached.as_deref()];
        let found = places.into_iter().flatten().find_map(|place| which::which(place).ok());
        match found {
            Some(path) => Self::at(path).await,
            None => Self::at(install::install(cached).await?).await,
        }
    }

    async fn at(path: PathBuf) -> Result<Self, Error> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::new(ErrorCode::Unavailable, format!("cannot run {} as the NATS server: {why}", path.display()))
        };
        let asking = Command::new(&path).arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
        let answer = tokio::time::timeout(limits::NATS_VERSION_TIMEOUT, asking).await;
        let answer = answer.map_err(|cause| unusable(&cause))?.map_err(|cause| unusable(&cause))?;
        let answer = String::from_utf8_lossy(&answer.stdout);
        let version = answer.trim().strip_prefix("nats-server: v");
        let version = version.ok_or_else(|| unusable(&"it is some other program"))?.to_owned();
        // Not left to the connection, as by then it would have opened the store.
        if series(&version) < series("2.9") {
            return Err(unusable(&format!("version {version} is too old, as Soapbox needs 2.9 or later")));
        }
        Ok(Self { path, version })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its version, such as `2.10.27`.
    pub fn version(&self) -> &str {
        &self.version
    }
}

/// The first two numbers of a version. A store's files change only from one such series to the next.
pub(crate) fn series(version: &str) -> Vec<u32> {
    version.split('.').take(2).map_while(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_compare_as_numbers() {
        assert!(series("2.9.25") < series("2.10.1") && series("2.10.27") == series("2.10.3-beta"));
    }
}
