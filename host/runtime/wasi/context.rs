//! The parts of WASI that grant nothing. Clocks and randomness follow from the dispatch's recorded
//! start, so a guest that runs again sees them again.

use std::{
    convert::Infallible,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use sha2::{Digest, Sha256};
use wasmtime_wasi::{
    HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxBuilder, p2::pipe::MemoryOutputPipe,
};

/// How far a clock moves each time that it is read.
const STEP_NANOS: u64 = 1_000_000;
const MOST_RANDOM_BYTES: u64 = 1 << 20;

/// `started` is in milliseconds since 1970.
pub(super) fn context(started: i64, output: &MemoryOutputPipe, folder: Option<&str>) -> WasiCtx {
    let origin = Duration::from_millis(started.max(0).unsigned_abs());
    let random = |stream| Random { seed: started, stream, counter: 0 };
    let mut builder = WasiCtxBuilder::new();
    if let Some(folder) = folder {
        builder.initial_cwd(folder);
    }
    builder
        .stdout(output.clone())
        .stderr(output.clone())
        .wall_clock(Clock { origin, readings: 0.into() })
        .monotonic_clock(Clock { origin, readings: 0.into() })
        .secure_random(random(0))
        .insecure_random(random(1))
        .insecure_random_seed(origin.as_nanos())
        .max_random_size(MOST_RANDOM_BYTES)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .build()
}

struct Clock {
    origin: Duration,
    readings: AtomicU64,
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        STEP_NANOS
    }

    fn now(&self) -> u64 {
        self.readings.fetch_add(1, Relaxed).saturating_mul(STEP_NANOS)
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(STEP_NANOS)
    }

    fn now(&self) -> Duration {
        self.origin + Duration::from_nanos(HostMonotonicClock::now(self))
    }
}

/// SHA-256 in counter mode: recordings depend on the stream, so no library update may change it.
struct Random {
    seed: i64,
    stream: u64,
    counter: u64,
}

impl rand_core::TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|number| number as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let mut bytes = [0; 8];
        self.try_fill_bytes(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(32) {
            let input =
                [self.seed.to_le_bytes(), self.stream.to_le_bytes(), self.counter.to_le_bytes()];
            chunk.copy_from_slice(&Sha256::digest(input.as_flattened())[..chunk.len()]);
            self.counter += 1;
        }
        Ok(())
    }
}
