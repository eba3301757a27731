//! The configuration files of an embedded server.

use crate::{folder, limits, tls::Identity};
use serde_json::json;
use soapbox_platform::access::{hash_for_nats, permissions};
use soapbox_protocol::{Error, ErrorCode, Token, access::NatsUser};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;
use tokio::process::Command;
use walkdir::WalkDir;

const MAIN: &str = "nats-server.conf";
const USERS: &str = "users.conf";
const CERTIFICATE: &str = "certificate.pem";
const KEY: &str = "key.pem";
/// The variable from which the server takes its limit, which no reload may change.
const STORE_BYTES: &str = "SOAPBOX_STORE_BYTES";

/// What has been written in a server's folder.
#[derive(Debug, Clone)]
pub(crate) struct Config {
    folder: PathBuf,
    node_password_hash: Option<String>,
    pub(super) has_tls: bool,
}

impl Config {
    /// Writes the files for a server that has users, if the nodes have a password, and TLS, if it has an identity.
    pub(crate) fn write(
        store: &Path,
        password: Option<&Token>,
        tls: Option<&Identity>,
        sync_always: bool,
    ) -> Result<Self, Error> {
        let unusable = |cause| folder::unusable(store, cause);
        // Users may change while nobody keeps their file, and a revoked one must not come back with it.
        let stale = [(USERS, password.is_none()), (KEY, tls.is_none()), (CERTIFICATE, tls.is_none())];
        for (name, _) in stale.into_iter().filter(|(name, is_stale)| *is_stale && store.join(name).exists()) {
            fs::remove_file(store.join(name)).map_err(unusable)?;
        }

        let hash = password.map(|password| hash_for_nats(password, permissions::NODE_PASSWORD)).transpose()?;
        fs::create_dir_all(store)
            .and_then(|()| fs::set_permissions(store, Permissions::from_mode(0o700)))
            .map_err(unusable)?;
        let folder = std::path::absolute(store).map_err(unusable)?;
        let config = Self { folder, node_password_hash: hash, has_tls: tls.is_some() };

        // Given as a flag, JetStream would be turned off by the first reload.
        let sync = if sync_always { ", sync_interval: always" } else { "" };
        let mut text =
            format!("jetstream {{store_dir: {}, max_file_store: ${STORE_BYTES}{sync}}}\n", quoted(&config.folder)?);
        if let Some(tls) = tls {
            // Copies, because each reload reads them again, and the node trusts only the certificate that it began with.
            config.put(CERTIFICATE, &tls.certificate_pem)?;
            config.put(KEY, &tls.key_pem)?;
            let (certificate, key) = (quoted(&config.folder.join(CERTIFICATE))?, quoted(&config.folder.join(KEY))?);
            let timeout = limits::NATS_TLS_TIMEOUT.as_secs();
            text += &format!("tls {{cert_file: {certificate}, key_file: {key}, timeout: {timeout}}}\n");
        }
        if password.is_some() {
            // The last run's users stay, so that clients who come back at once are not turned away.
            if !config.folder.join(USERS).exists() {
                config.set_users(&[])?;
            }
            text += &format!("include \"{USERS}\"\n");
        }
        config.put(MAIN, &text)?;
        Ok(config)
    }

    /// Rewrites the users' file, and says whether that has changed it.
    pub(super) fn set_users(&self, users: &[NatsUser]) -> Result<bool, Error> {
        let text = permissions::config(users);
        if fs::read(self.folder.join(USERS)).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(false);
        }
        self.put(USERS, &text).map(|()| true)
    }

    /// Makes the server that `command` starts go by these files.
    pub(super) fn apply(&self, command: &mut Command) -> Result<(), Error> {
        command.arg("--config").arg(self.folder.join(MAIN)).env(STORE_BYTES, self.store_bytes()?.to_string());
        if let Some(hash) = &self.node_password_hash {
            // The server reads a variable's value as it reads its file.
            command.env(permissions::NODE_PASSWORD, json!(hash).to_string());
        }
        Ok(())
    }

    /// Three quarters of the room that the store has or could have. NATS by itself counts only what is free, so a
    /// store that took half of its disk would be full after a restart.
    fn store_bytes(&self) -> Result<u64, Error> {
        let disk = rustix::fs::statvfs(&self.folder).map_err(|cause| folder::unusable(&self.folder, cause.into()))?;
        let files = WalkDir::new(&self.folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        let taken: u64 = files.filter(fs::Metadata::is_file).map(|file| file.len()).sum();
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize).saturating_add(taken) / 4 * 3)
    }

    /// Replaces a file whole, with one that only its owner can read.
    fn put(&self, name: &str, text: &str) -> Result<(), Error> {
        let write = || -> io::Result<()> {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(text.as_bytes())?;
            // An empty file of users, left by a power cut, would let everybody in.
            file.as_file().sync_data()?;
            Ok(file.persist(self.folder.join(name)).map(drop)?)
        };
        write().map_err(|cause| folder::unusable(&self.folder, cause))
    }
}

fn quoted(path: &Path) -> Result<String, Error> {
    let unfit =
        || Error::new(ErrorCode::BadRequest, format!("NATS cannot be told the path {path:?}: choose a plainer one"));
    Ok(json!(path.to_str().filter(|path| !path.contains(char::is_control)).ok_or_else(unfit)?).to_string())
}
