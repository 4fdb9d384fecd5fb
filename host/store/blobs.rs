//! Large payloads and components, each stored once under its digest.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::Secrets;
use crate::{
    error::{Doing, Error, Result},
    events::Blob,
    files,
};

/// A payload with more JSON than this leaves the log.
const INLINE_BYTES: usize = 4096;

pub struct Blobs {
    folder: PathBuf,
    secrets: Secrets,
    unsynced: Mutex<Vec<PathBuf>>,
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Blobs {
    /// The blobs of the iteration in `folder`.
    pub fn new(folder: &Path, secrets: Secrets) -> Self {
        Self { folder: folder.join("blobs"), secrets, unsynced: Mutex::default() }
    }

    pub fn put<T: Serialize + Clone>(&self, value: &T) -> Result<Blob<T>> {
        self.put_measured(value).map(|(blob, _)| blob)
    }

    /// Also gives the bytes that the value takes.
    pub fn put_measured<T: Serialize + Clone>(&self, value: &T) -> Result<(Blob<T>, usize)> {
        let json = serde_json::to_string(value).doing("encode a payload")?;
        if json.len() <= INLINE_BYTES {
            return Ok((Blob::Inline(Box::new(value.clone())), json.len()));
        }
        let json = self.secrets.redact(&json);
        let name = digest(json.as_bytes());
        self.put_bytes(&name, json.as_bytes())?;
        Ok((Blob::Stored { sha256: name, bytes: json.len() as u64 }, json.len()))
    }

    pub fn get<T: DeserializeOwned + Clone>(&self, blob: &Blob<T>) -> Result<T> {
        match blob {
            Blob::Inline(value) => Ok((**value).clone()),
            Blob::Stored { sha256: name, .. } => serde_json::from_slice(&self.get_bytes(name)?)
                .doing(format_args!("read blob {name}")),
        }
    }

    /// Moves a large inline text to the store.
    pub fn shelve(&self, blob: &mut Blob<String>) -> Result<()> {
        if let Blob::Inline(text) = blob {
            *blob = self.put(&self.secrets.redact(text).into_owned())?;
        }
        Ok(())
    }

    /// `name` is the digest of `bytes`.
    pub fn put_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.folder.join(name);
        if !fs::metadata(&path).is_ok_and(|file| file.len() == bytes.len() as u64) {
            files::write_private(&path, bytes)?;
            self.unsynced.lock().unwrap_or_else(PoisonError::into_inner).push(path);
        }
        Ok(())
    }

    pub fn get_bytes(&self, name: &str) -> Result<Vec<u8>> {
        let is_digest = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path = self.folder.join(if is_digest { name } else { "(not a digest)" });
        let bytes = fs::read(&path).doing(format_args!("read {}", path.display()))?;
        if digest(&bytes) != name {
            return Err(Error::unexpected(format!("{} is damaged", path.display())));
        }
        Ok(bytes)
    }

    pub fn sync(&self) -> Result<()> {
        let mut paths =
            std::mem::take(&mut *self.unsynced.lock().unwrap_or_else(PoisonError::into_inner));
        paths.extend((!paths.is_empty()).then(|| self.folder.clone()));
        paths.iter().try_for_each(|path| File::open(path)?.sync_data()).doing("sync the event log")
    }
}
