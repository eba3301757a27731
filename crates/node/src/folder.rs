//! Folders that one process at a time may use.

use crate::limits;
use soapbox_protocol::{Error, ErrorCode};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

/// Creates `folder` and locks the file `name` in it, or gives `None` if another still holds it after `patience`.
///
/// The lock lasts until every process that has this handle has closed it or died, so there is never a stale one.
pub(crate) async fn lock(folder: &Path, name: &str, patience: Duration) -> Result<Option<File>, Error> {
    let open = || File::options().create(true).append(true).open(folder.join(name));
    let file = fs::create_dir_all(folder).and_then(|()| open()).map_err(|cause| unusable(folder, cause))?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(cause)) => return Err(unusable(folder, cause)),
            Err(TryLockError::WouldBlock) if began.elapsed() >= patience => return Ok(None),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(limits::POLL_INTERVAL).await,
        }
    }
}

pub(crate) fn unusable(folder: &Path, cause: io::Error) -> Error {
    Error::new(ErrorCode::BadRequest, format!("cannot write in the folder {}: {cause}", folder.display()))
}
