//! The bytes of an open file or of a request's body, which the host holds for a guest.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use hyper::body::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::p2::{
    InputStream, OutputStream, Pollable, StreamError, StreamResult,
    bindings::filesystem::types::ErrorCode,
};

/// The most in one buffer, which is the largest file, and in all of one guest's.
const MOST_BYTES: usize = 16 << 20;
const MOST_HELD: usize = 256 << 20;
/// The most that a stream moves at once.
const CHUNK_BYTES: usize = 1 << 20;

/// How many bytes a guest's buffers hold.
pub(super) type Held = Arc<AtomicUsize>;

#[derive(Clone)]
pub(super) struct Buffer(Arc<Mutex<Contents>>);

struct Contents {
    bytes: Vec<u8>,
    is_changed: bool,
    held: Held,
}

impl Contents {
    fn resize(&mut self, size: u64) -> Result<(), ErrorCode> {
        let size = usize::try_from(size).ok().filter(|&size| size <= MOST_BYTES);
        let size = size.ok_or(ErrorCode::FileTooLarge)?;
        let held = self.held.load(Relaxed) - self.bytes.len() + size;
        if held > MOST_HELD {
            return Err(ErrorCode::InsufficientMemory);
        }
        self.held.store(held, Relaxed);
        let shrinks = size < self.bytes.len();
        self.bytes.resize(size, 0);
        if shrinks {
            self.bytes.shrink_to_fit();
        }
        Ok(())
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes.len(), Relaxed);
    }
}

impl Buffer {
    pub fn new(held: &Held, bytes: &[u8]) -> Result<Self, ErrorCode> {
        let mut contents = Contents { bytes: Vec::new(), is_changed: false, held: held.clone() };
        contents.resize(bytes.len() as u64)?;
        contents.bytes.copy_from_slice(bytes);
        Ok(Self(Arc::new(contents.into())))
    }

    pub fn len(&self) -> u64 {
        self.0.lock().bytes.len() as u64
    }

    /// Up to `most` bytes. There are none at the end.
    pub fn read(&self, at: u64, most: u64) -> Vec<u8> {
        let bytes = &self.0.lock().bytes;
        let within = |index: u64| index.min(bytes.len() as u64) as usize;
        bytes[within(at)..within(at.saturating_add(most))].into()
    }

    pub fn write(&self, at: u64, bytes: &[u8]) -> Result<(), ErrorCode> {
        let (mut contents, end) = (self.0.lock(), at.saturating_add(bytes.len() as u64));
        if end > contents.bytes.len() as u64 {
            contents.resize(end)?;
        }
        contents.bytes[at as usize..end as usize].copy_from_slice(bytes);
        contents.is_changed = true;
        Ok(())
    }

    pub fn resize(&self, size: u64) -> Result<(), ErrorCode> {
        let mut contents = self.0.lock();
        contents.resize(size).map(|()| contents.is_changed = true)
    }

    /// All of it, if it has changed since this was last asked.
    pub fn changes(&self) -> Option<Vec<u8>> {
        let mut contents = self.0.lock();
        std::mem::take(&mut contents.is_changed).then(|| contents.bytes.clone())
    }

    /// Whether another handle can still change it.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// A stream from `at` on. Without that, it writes at the end.
    pub fn stream(&self, at: Option<u64>) -> Box<Stream> {
        Box::new(Stream { buffer: self.clone(), at })
    }
}

pub(super) struct Stream {
    buffer: Buffer,
    at: Option<u64>,
}

impl Stream {
    fn position(&self) -> u64 {
        self.at.unwrap_or_else(|| self.buffer.len())
    }

    fn advance(&mut self, bytes: usize) {
        self.at = self.at.map(|at| at + bytes as u64);
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl InputStream for Stream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if self.position() >= self.buffer.len() {
            return Err(StreamError::Closed);
        }
        let bytes = self.buffer.read(self.position(), size.min(CHUNK_BYTES) as u64);
        self.advance(bytes.len());
        Ok(bytes.into())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let written = self.buffer.write(self.position(), &bytes);
        written.map_err(|code| StreamError::LastOperationFailed(code.into()))?;
        self.advance(bytes.len());
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(CHUNK_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guests_buffers_share_one_limit_and_give_their_room_back() {
        let held = Held::default();
        let new = || Buffer::new(&held, b"").unwrap();
        assert_eq!(new().write(u64::MAX, b"x"), Err(ErrorCode::FileTooLarge));
        assert_eq!(new().resize(MOST_BYTES as u64 + 1), Err(ErrorCode::FileTooLarge));
        held.store(MOST_HELD - 6, Relaxed);
        let (first, second) = (new(), new());
        assert_eq!(first.write(2, b"ab"), Ok(()));
        assert_eq!((first.read(1, u64::MAX), first.read(9, 1)), (b"\0ab".into(), Vec::new()));
        assert_eq!(second.write(0, b"abc"), Err(ErrorCode::InsufficientMemory));
        drop(first);
        assert_eq!(second.write(0, b"abc"), Ok(()));
    }
}
