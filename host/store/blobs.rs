//! Large payloads and components, each stored once under its digest.

use std::{
    borrow::Cow,
    fs,
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};

use super::{Secrets, upgrade};
use crate::{
    error::{Doing, Error, Result},
    events::{Blob, Json},
    files,
    hash::digest,
};

pub(super) const FOLDER: &str = "blobs";
/// The file that stands in the folder's place after `clean`.
pub(super) const CLEANED: &str = "cleaned";
/// A payload with more JSON than this leaves the log.
const INLINE_BYTES: usize = 4096;

pub struct Blobs {
    folder: PathBuf,
    secrets: Secrets,
}

pub struct Kept<T> {
    pub value: T,
    pub blob: Blob<T>,
    /// Of the value as JSON.
    pub bytes: usize,
}

impl<T> Kept<T> {
    /// For a blob that is read again, and not only written.
    pub fn into_blob(self) -> Blob<T> {
        if let Blob::Encoded(_) = self.blob {
            Blob::Inline(Box::new(self.value))
        } else {
            self.blob
        }
    }
}

impl Blobs {
    /// The blobs of the iteration in `folder`.
    pub fn new(folder: &Path, secrets: Secrets) -> Self {
        Self { folder: folder.join(FOLDER), secrets }
    }

    pub fn put<T: Serialize + DeserializeOwned + Clone>(&self, value: &T) -> Result<Blob<T>> {
        self.keep(value.clone()).map(Kept::into_blob)
    }

    /// Takes the user's keys out of a value, and stores it if it is large.
    pub fn keep<T: Serialize + DeserializeOwned>(&self, mut value: T) -> Result<Kept<T>> {
        let mut json = to_raw_value(&value).doing("encode a payload")?;
        if let Cow::Owned(redacted) = self.secrets.withhold(json.get()) {
            value = serde_json::from_str(&redacted).doing("redact keys")?;
            json = RawValue::from_string(redacted).doing("redact keys")?;
        }
        let bytes = json.get().len();
        if bytes <= INLINE_BYTES {
            return Ok(Kept { blob: Blob::Encoded(Json(json)), value, bytes });
        }
        let name = digest(json.get().as_bytes());
        self.put_bytes(&name, json.get().as_bytes())?;
        let blob = Blob::Stored { sha256: name, bytes: bytes as u64, older: None };
        Ok(Kept { blob, value, bytes })
    }

    pub fn get<T: DeserializeOwned + Clone>(&self, blob: &Blob<T>) -> Result<T> {
        match blob {
            Blob::Inline(value) => Ok((**value).clone()),
            Blob::Encoded(Json(json)) => serde_json::from_str(json.get()).doing("read a payload"),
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
            *blob = self.keep(std::mem::take(&mut **text))?.into_blob();
        }
        Ok(())
    }

    /// `name` is the digest of `bytes`. They are on the disk before any event can name them.
    pub fn put_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        keep_once(&self.folder.join(name), bytes)
    }

    /// As `put_bytes`, with a link to one copy in the folder `shared` where that can be made.
    pub fn put_shared(&self, shared: &Path, name: &str, bytes: &[u8]) -> Result<()> {
        let (original, link) = (shared.join(name), self.folder.join(name));
        if !link.exists() {
            keep_once(&original, bytes)?;
            files::make_private_folder(&self.folder)?;
            if fs::hard_link(original, link).is_ok() {
                return files::sync_folder(&self.folder);
            }
        }
        self.put_bytes(name, bytes)
    }

    /// Fails if `clean` has freed them.
    pub fn check_kept(&self) -> Result<()> {
        match self.folder.with_file_name(CLEANED).exists() {
            true => Err(Error::input(
                "`triumvir clean` has freed the transcripts of this iteration",
                "`show` and `stats` give what is left of it",
            )),
            false => Ok(()),
        }
    }

    pub fn get_bytes(&self, name: &str) -> Result<Vec<u8>> {
        let is_digest = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path = self.folder.join(if is_digest { name } else { "(not a digest)" });
        let bytes = fs::read(&path).doing(format_args!("read {}", path.display()));
        let bytes = bytes.or_else(|error| self.check_kept().and(Err(error)))?;
        if digest(&bytes) != name {
            return Err(Error::unexpected(format!("{} is damaged", path.display())));
        }
        Ok(bytes)
    }
}

fn keep_once(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() == bytes.len() as u64) {
        return Ok(());
    }
    files::aside(|| files::keep_private(path, bytes))
}
