//! Weighs the files that a command has created or changed.
//!
//! Going by change time needs no walk before the command starts, and lets a command clean up a
//! tree that is already large. Walks go in slices, so that the other limits stay watched.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry, ReadDir};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const SLICE: Duration = Duration::from_millis(5);
/// File times come from a clock that lags by up to one timer tick.
const CLOCK_LAG: Duration = Duration::from_millis(10);

pub struct Disk {
    folders: Vec<PathBuf>,
    limit: u64,
    start: (i64, i64),
    free_at_start: Vec<(PathBuf, u64)>,
    walk: Walk,
}

#[derive(Default)]
struct Walk {
    pending: Vec<PathBuf>,
    open: Option<ReadDir>,
    linked: HashSet<(u64, u64)>,
    bytes: u64,
    missed_some: bool,
}

impl Disk {
    pub fn new(folders: &[PathBuf], limit: u64) -> Self {
        let start = (SystemTime::now() - CLOCK_LAG).duration_since(UNIX_EPOCH).unwrap_or_default();
        let folders: Vec<PathBuf> = folders
            .iter()
            .filter(|path| path.is_dir() && path.canonicalize().is_ok_and(|real| real == **path))
            .cloned()
            .collect();
        let one_per_device: HashMap<_, _> =
            folders.iter().filter_map(|path| Some((path.metadata().ok()?.dev(), path))).collect();
        Self {
            limit,
            start: (start.as_secs().cast_signed(), start.subsec_nanos().into()),
            free_at_start: one_per_device
                .into_values()
                .filter_map(|path| Some((path.clone(), free_bytes(path)?)))
                .collect(),
            walk: Walk { pending: folders.clone(), ..Walk::default() },
            folders,
        }
    }

    /// Walks a little further. `unnamed` gives the bytes that no walk can find.
    pub fn is_over_limit(&mut self, unnamed: impl FnOnce() -> u64) -> bool {
        let slice = if self.space_lost() > self.limit / 2 { SLICE * 10 } else { SLICE };
        let pause = Instant::now() + slice;
        while self.step() {
            if Instant::now() > pause {
                return self.walk.bytes > self.limit;
            }
        }
        self.restart().saturating_add(unnamed()) > self.limit
    }

    /// The last check, for a command that was quicker than the walks.
    pub fn ended_over_limit(&mut self) -> bool {
        if self.space_lost() <= self.limit / 2 {
            return false;
        }
        self.restart();
        while self.step() {}
        self.restart() > self.limit
    }

    /// Begins a new walk, and gives the last one's total.
    fn restart(&mut self) -> u64 {
        let next = Walk { pending: self.folders.clone(), ..Walk::default() };
        let walk = std::mem::replace(&mut self.walk, next);
        // An unreadable folder must not hide its contents.
        if walk.missed_some { walk.bytes.max(self.space_lost()) } else { walk.bytes }
    }

    /// Cheap, but includes what other programs wrote.
    fn space_lost(&self) -> u64 {
        let lost = |(path, before): &(PathBuf, u64)| Some(before.saturating_sub(free_bytes(path)?));
        self.free_at_start.iter().filter_map(lost).sum()
    }

    /// Looks at one more entry. False when the walk is complete.
    fn step(&mut self) -> bool {
        let result = match self.walk.open.as_mut().and_then(Iterator::next) {
            Some(entry) => entry.and_then(|entry| self.weigh(&entry)),
            None => match self.walk.pending.pop() {
                Some(folder) => fs::read_dir(folder).map(|open| self.walk.open = Some(open)),
                None => return false,
            },
        };
        self.walk.missed_some |= result.is_err_and(|error| error.kind() != ErrorKind::NotFound);
        true
    }

    fn weigh(&mut self, entry: &DirEntry) -> io::Result<()> {
        let file = entry.metadata()?;
        if file.is_dir() {
            self.walk.pending.push(entry.path());
        }
        if (file.ctime(), file.ctime_nsec()) >= self.start
            && (file.nlink() == 1 || self.walk.linked.insert((file.dev(), file.ino())))
        {
            self.walk.bytes += file.blocks() * 512;
        }
        Ok(())
    }
}

fn free_bytes(path: &Path) -> Option<u64> {
    let space = rustix::fs::statvfs(path).ok()?;
    Some(space.f_bfree.saturating_mul(space.f_frsize))
}
