//! Shares the machine's cores and memory among commands that run at once.
//!
//! Nothing says beforehand what a command will need, and most need next to nothing. So a command
//! waits only if it is known to be heavy, and when those that run outgrow the memory after all, the
//! heaviest goes on while others are ended, to be run again alone.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::{Settings, supervisor::megabytes_under};

/// How often the commands are weighed.
const LOOK: Duration = Duration::from_millis(100);
/// A lighter command neither waits for memory nor is ended for it.
const HEAVY_MB: u64 = 16;
const KNOWN_SCRIPTS: usize = 256;

pub struct Machine {
    cores: Option<u64>,
    memory_mb: u32,
    /// A permit is a megabyte that a command is expected to need.
    expected: Semaphore,
    /// Written by a command that runs alone.
    floor: RwLock<()>,
    tenants: Mutex<Tenants>,
}

#[derive(Default)]
struct Tenants {
    /// By the process id of the supervisor.
    running: HashMap<u32, Tenant>,
    /// The most that each heavy script has used.
    peaks: HashMap<String, u64>,
    looked: Option<Instant>,
}

#[derive(Default)]
struct Tenant {
    /// Absent for one that cannot be run again, such as a server or a coding CLI.
    script: Option<String>,
    evicted: CancellationToken,
    had_heavy_neighbour: bool,
}

/// A command's right to run.
pub enum Turn<'m> {
    Beside { _memory: Option<SemaphorePermit<'m>>, _floor: RwLockReadGuard<'m, ()> },
    Alone { _floor: RwLockWriteGuard<'m, ()> },
}

/// A command's memory counts until this is dropped.
pub struct Lease {
    machine: Arc<Machine>,
    supervisor: u32,
}

impl Machine {
    pub(super) fn new(settings: &Settings) -> Self {
        let read = |path: &Path| fs::read_to_string(path).ok();
        // The rest is for the host, and for what commands gain between two looks.
        let memory_mb = settings.total_memory_mb.or_else(|| Some(free_megabytes(&read)? / 5 * 4));
        let memory_mb = memory_mb.unwrap_or(u64::MAX).clamp(1, 1 << 28) as u32;
        Self {
            cores: settings.cores,
            memory_mb,
            expected: Semaphore::new(memory_mb as usize),
            floor: RwLock::default(),
            tenants: Mutex::default(),
        }
    }

    pub fn memory_mb(&self) -> u32 {
        self.memory_mb
    }

    /// The cores for one more command. Of the tasks under way, one is taken to be with its model.
    /// `None` leaves the tools to their own settings.
    pub(super) fn cores_among(&self, tasks: usize) -> Option<u64> {
        let running = self.tenants.lock().running.values().filter(|it| it.script.is_some()).count();
        let sharers = tasks.saturating_sub(1).max(running + 1) as u64;
        let all = || std::thread::available_parallelism().map_or(1, |it| it.get() as u64);
        let cores = self.cores.or_else(|| (sharers > 1).then(all))?;
        Some((cores / sharers).max(1))
    }

    /// Waits until there is room for what the script, or one that it holds, has needed before.
    pub async fn turn(&self, script: &str) -> Turn<'_> {
        let need = {
            let peaks = &self.tenants.lock().peaks;
            peaks.iter().filter(|(known, _)| script.contains(*known)).map(|it| *it.1).max()
        };
        let _memory = match need.map(|need| need.min(self.memory_mb.into()) as u32) {
            Some(need) => self.expected.acquire_many(need).await.ok(),
            None => None,
        };
        Turn::Beside { _memory, _floor: self.floor.read().await }
    }

    pub async fn turn_alone(&self) -> Turn<'_> {
        Turn::Alone { _floor: self.floor.write().await }
    }

    pub(super) fn lease(self: &Arc<Self>, supervisor: u32) -> Lease {
        self.tenants.lock().running.insert(supervisor, Tenant::default());
        Lease { machine: Arc::clone(self), supervisor }
    }

    fn look(&self) {
        let supervisors = {
            let mut tenants = self.tenants.lock();
            if tenants.looked.is_some_and(|at| at.elapsed() < LOOK / 2) {
                return;
            }
            tenants.looked = Some(Instant::now());
            Vec::from_iter(tenants.running.keys().copied())
        };
        let used = megabytes_under(&supervisors, HEAVY_MB);
        self.tenants
            .lock()
            .settle(supervisors.into_iter().zip(used).collect(), self.memory_mb.into());
    }
}

impl Tenants {
    /// Learns from what each command uses, and evicts as few as bring the rest within `memory_mb`.
    fn settle(&mut self, mut used: Vec<(u32, u64)>, memory_mb: u64) {
        used.retain(|(id, _)| self.running.get(id).is_some_and(|it| !it.evicted.is_cancelled()));
        let mut total: u64 = used.iter().map(|it| it.1).sum();
        used.retain(|it| it.1 >= HEAVY_MB);
        used.sort_by_key(|it| Reverse(it.1));
        for (id, tenant) in &mut self.running {
            tenant.had_heavy_neighbour |= used.iter().any(|(other, _)| other != id);
        }
        let movable = used.iter().filter_map(|(id, megabytes)| {
            let tenant = self.running.get(id)?;
            Some((tenant.script.as_ref()?, &tenant.evicted, *megabytes))
        });
        for (rank, (script, evicted, megabytes)) in movable.enumerate() {
            if self.peaks.len() < KNOWN_SCRIPTS || self.peaks.contains_key(script) {
                let peak = self.peaks.entry(script.clone()).or_default();
                *peak = megabytes.max(*peak);
            }
            if rank > 0 && total > memory_mb {
                evicted.cancel();
                total -= megabytes;
            }
        }
    }
}

impl Lease {
    /// Keeps the commands weighed, and ends when this one must make room.
    pub(super) async fn eviction(&self, script: &str) {
        let evicted = {
            let mut tenants = self.machine.tenants.lock();
            let tenant = tenants.running.entry(self.supervisor).or_default();
            tenant.script = Some(script.into());
            tenant.evicted.clone()
        };
        while tokio::time::timeout(LOOK, evicted.cancelled()).await.is_err() {
            crate::files::aside(|| self.machine.look());
        }
    }

    pub(super) fn had_heavy_neighbour(&self) -> bool {
        let tenants = self.machine.tenants.lock();
        tenants.running.get(&self.supervisor).is_some_and(|it| it.had_heavy_neighbour)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.machine.tenants.lock().running.remove(&self.supervisor);
    }
}

/// What the kernel could give now, within the limit of every control group above this process.
fn free_megabytes(read: &dyn Fn(&Path) -> Option<String>) -> Option<u64> {
    let info = read(Path::new("/proc/meminfo"))?;
    let available = info.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let mut free = available.split_whitespace().next()?.parse::<u64>().ok()? >> 10;
    for line in read(Path::new("/proc/self/cgroup")).unwrap_or_default().lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        // In a container, the root is the container's own group.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let limit = read(&Path::new(root).join(group).join(file));
            let limit = limit.and_then(|limit| limit.trim().parse::<u64>().ok());
            free = limit.map_or(free, |bytes| free.min(bytes >> 20));
        }
    }
    Some(free)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_any_control_group_counts() {
        let free = |groups: &str| {
            free_megabytes(&|path| match path.to_str()? {
                "/proc/meminfo" => Some("MemTotal: 9 kB\nMemAvailable:  8388608 kB\n".into()),
                "/proc/self/cgroup" => Some(groups.into()),
                "/sys/fs/cgroup/a/b/memory.max" => Some("max\n".into()),
                "/sys/fs/cgroup/a/memory.max" => Some("2147483648\n".into()),
                "/sys/fs/cgroup/memory/memory.limit_in_bytes" => Some("1073741824\n".into()),
                _ => None,
            })
        };
        assert_eq!(free("0::/c"), Some(8192));
        assert_eq!(free("0::/a/b"), Some(2048));
        assert_eq!(free("4:memory:/docker/x\n0::/"), Some(1024));
    }

    #[test]
    fn the_heaviest_the_light_and_the_long_lived_are_never_evicted() {
        let evicted = |memory_mb| {
            let used = vec![(0, 900), (1, 200), (2, 500), (3, 300), (4, 2)];
            let tenant = |id| Tenant { script: (id > 0).then(String::new), ..Tenant::default() };
            let running = used.iter().map(|&(id, _)| (id, tenant(id))).collect();
            let mut tenants = Tenants { running, ..Tenants::default() };
            tenants.settle(used, memory_mb);
            Vec::from_iter((0..5).filter(|id| tenants.running[id].evicted.is_cancelled()))
        };
        assert_eq!([evicted(1902), evicted(1700), evicted(1)], [vec![], vec![3], vec![1, 3]]);
    }
}
