//! What is sent: within a message if it is small, and through the object store if not.

use std::time::Duration;

use async_nats::jetstream::object_store::ObjectMetadata;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{io::AsyncReadExt, time::timeout};

use super::{KEPT, Nats, unique_name, wire};
use crate::{
    error::{Doing, Error, Result},
    files,
};

const INLINE_BYTES: usize = 256 << 10;
/// An object is held in memory while it is sent and read.
const MOST_BYTES: u64 = 2 << 30;
const STALL: Duration = Duration::from_secs(30);
/// Parcels are removed once read, and so must not be mistaken for objects that are shared.
const PARCEL: &str = "parcel/";

/// A value, and the git bundle that goes with it, if any.
pub struct Parcel<T> {
    pub value: T,
    pub bundle: Vec<u8>,
}

impl<T> From<T> for Parcel<T> {
    fn from(value: T) -> Self {
        Self { value, bundle: Vec::new() }
    }
}

/// A parcel on its way: the name of its object, or else its bytes.
#[derive(Clone, Default)]
pub struct Packed {
    pub(super) stored: Option<String>,
    pub(super) inline: Vec<u8>,
}

impl Nats {
    pub async fn pack(&self, parcel: Parcel<impl Serialize>) -> Result<Packed> {
        let inline = wire::frame(&parcel.value, &parcel.bundle);
        drop(parcel);
        if inline.len() <= self.most_inline() {
            return Ok(Packed { stored: None, inline });
        }
        let name = format!("{PARCEL}{}", unique_name());
        self.store(&name, &inline).await?;
        Ok(Packed { stored: Some(name), inline: Vec::new() })
    }

    pub async fn unpack<T: DeserializeOwned>(&self, packed: &Packed) -> Result<Parcel<T>> {
        let fetched;
        let bytes = match &packed.stored {
            Some(name) => {
                fetched = self.fetch(name).await?;
                &fetched
            }
            None => &packed.inline,
        };
        let (value, bundle) = wire::unframe(bytes).doing("read a message")?;
        Ok(Parcel { value, bundle: bundle.into() })
    }

    /// What is not removed here expires.
    pub(super) fn discard(&self, stored: Option<String>) {
        if let Some(name) = stored.filter(|name| name.starts_with(PARCEL)) {
            let objects = self.objects.clone();
            tokio::spawn(async move { objects.delete(name).await });
        }
    }

    /// The size of an object that is there, and will be for hours yet.
    pub async fn size_of(&self, name: &str) -> Option<usize> {
        let fresh = jiff::Timestamp::now().as_second() - KEPT.as_secs().cast_signed() / 2;
        let object = self.objects.info(name).await.ok()?;
        (!object.deleted && object.modified?.unix_timestamp() > fresh).then_some(object.size)
    }

    pub async fn store(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if bytes.len() as u64 > MOST_BYTES {
            let message = format!("cannot send {name}: {}", files::too_large(MOST_BYTES));
            return Err(Error::input(message, "work in a shallow clone, or without --nats"));
        }
        let put = || async {
            let (name, chunk_size) = (name.to_owned(), Some(self.most_inline()));
            let about = ObjectMetadata { name, chunk_size, ..Default::default() };
            self.objects.put(about, &mut &*bytes).await?;
            Ok(())
        };
        self.persist("store an object", put).await
    }

    pub async fn fetch(&self, name: &str) -> Result<Vec<u8>> {
        let get = || async {
            let (mut object, mut bytes) = (self.objects.get(name).await?, Vec::new());
            while timeout(STALL, object.read_buf(&mut bytes)).await?? > 0 {
                if bytes.len() as u64 > MOST_BYTES {
                    return Err(files::too_large(MOST_BYTES).into());
                }
            }
            Ok(bytes)
        };
        self.persist("fetch an object", get).await
    }

    fn most_inline(&self) -> usize {
        INLINE_BYTES.min(self.client.max_payload() / 2)
    }
}
