//! Large payloads and components, each stored once under its digest.

use std::{
    borrow::Cow,
    fs::{self, File},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::{Secrets, patiently, upgrade};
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

pub struct Kept<T> {
    pub value: T,
    pub blob: Blob<T>,
    /// Of the value as JSON.
    pub bytes: usize,
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Blobs {
    /// The blobs of the iteration in `folder`.
    pub fn new(folder: &Path, secrets: Secrets) -> Self {
        Self { folder: folder.join("blobs"), secrets, unsynced: Mutex::default() }
    }

    pub fn put<T: Serialize + DeserializeOwned + Clone>(&self, value: &T) -> Result<Blob<T>> {
        self.keep(value.clone()).map(|kept| kept.blob)
    }

    /// Takes the user's keys out of a value, and stores it if it is large.
    pub fn keep<T: Serialize + DeserializeOwned + Clone>(&self, value: T) -> Result<Kept<T>> {
        let mut json = Vec::with_capacity(INLINE_BYTES / 2);
        serde_json::to_writer(&mut json, &value).doing("encode a payload")?;
        let json = self.secrets.withhold(str::from_utf8(&json).doing("encode a payload")?);
        let value = match &json {
            Cow::Borrowed(_) => value,
            Cow::Owned(redacted) => serde_json::from_str(redacted).doing("redact keys")?,
        };
        let bytes = json.len();
        if bytes <= INLINE_BYTES {
            return Ok(Kept { blob: Blob::Inline(Box::new(value.clone())), value, bytes });
        }
        let name = digest(json.as_bytes());
        self.put_bytes(&name, json.as_bytes())?;
        let blob = Blob::Stored { sha256: name, bytes: bytes as u64, older: None };
        Ok(Kept { blob, value, bytes })
    }

    pub fn get<T: DeserializeOwned + Clone>(&self, blob: &Blob<T>) -> Result<T> {
        match blob {
            Blob::Inline(value) => Ok((**value).clone()),
            Blob::Stored { sha256: name, older, .. } => {
                let json = self.get_bytes(name)?;
                let value = match older {
                    None => serde_json::from_slice(&json),
                    Some(older) => upgrade::payload(&json, older),
                };
                value.doing(format_args!("read blob {name}"))
            }
        }
    }

    /// Moves a large inline text to the store.
    pub fn shelve(&self, blob: &mut Blob<String>) -> Result<()> {
        if let Blob::Inline(text) = blob {
            *blob = self.keep(std::mem::take(&mut **text))?.blob;
        }
        Ok(())
    }

    /// `name` is the digest of `bytes`.
    pub fn put_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.folder.join(name);
        if !fs::metadata(&path).is_ok_and(|file| file.len() == bytes.len() as u64) {
            patiently(bytes.len(), || files::write_private(&path, bytes))?;
            self.unsynced.lock().push(path);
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
        let mut paths = std::mem::take(&mut *self.unsynced.lock());
        paths.extend((!paths.is_empty()).then(|| self.folder.clone()));
        paths.iter().try_for_each(|path| File::open(path)?.sync_data()).doing("sync the event log")
    }
}
