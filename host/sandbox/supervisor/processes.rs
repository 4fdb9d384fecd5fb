//! A command and all its descendants: counted, weighed and ended through `/proc`.
//!
//! Without `/proc` there are no members to weigh, and only the command's process group is ended.

use std::{
    collections::HashMap,
    fs, io,
    os::unix::fs::MetadataExt,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::SIGNALLED;

/// Dropping it kills every descendant, and returns when the last is gone.
pub struct ProcessTree {
    command: Pid,
}

impl ProcessTree {
    pub fn start(mut command: Command) -> io::Result<Self> {
        // Orphans become our children, however they detach.
        #[cfg(target_os = "linux")]
        process::set_child_subreaper(Some(process::getpid()))?;
        Ok(Self { command: Pid::from_child(&command.spawn()?) })
    }

    /// Collects the children that have ended. Gives the command's status if it is among them.
    pub fn reap(&mut self) -> Option<i32> {
        while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
            if child == self.command {
                return status.exit_status().or(status.terminating_signal().map(|n| SIGNALLED + n));
            }
        }
        None
    }

    pub fn members(&self) -> Members {
        Members::under(process::getpid(), &mut children())
    }
}

/// The memory of each supervisor's command. It is exact only from `exact_from` up.
pub fn megabytes_under(supervisors: &[u32], exact_from: u64) -> Vec<u64> {
    let mut children = children();
    let weigh = |id: &u32| {
        let members = Members::under(Pid::from_raw(id.cast_signed())?, &mut children);
        let rough = members.resident() >> 20;
        Some(if rough < exact_from { rough } else { members.proportional() >> 20 })
    };
    supervisors.iter().map(weigh).map(Option::unwrap_or_default).collect()
}

fn children() -> HashMap<Pid, Vec<Pid>> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for Process { id, parent, .. } in processes() {
        children.entry(parent).or_default().push(id);
    }
    children
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        if !cfg!(target_os = "linux") {
            let _ = process::kill_process_group(self.command, Signal::KILL);
        }
        let (me, my_group) = (process::getpid(), process::getpgrp());
        // Reading all of /proc takes longer than bubblewrap's last process takes to end.
        let patient_until = Instant::now() + Duration::from_millis(2);
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) | Err(Errno::INTR) => continue,
                Ok(None) => {}
                Err(_) => return,
            }
            // Only our own children: their ids cannot be reused before we reap them, and their
            // groups lie in sessions that hold nothing but descendants. Their children come next.
            let all = (Instant::now() > patient_until).then(processes).into_iter().flatten();
            for child in all.filter(|process| process.parent == me) {
                if child.group != my_group {
                    let _ = process::kill_process_group(child.group, Signal::KILL);
                }
                let _ = process::kill_process(child.id, Signal::KILL);
            }
            thread::sleep(Duration::from_micros(200));
        }
    }
}

struct Process {
    id: Pid,
    parent: Pid,
    group: Pid,
}

fn processes() -> impl Iterator<Item = Process> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok().filter(|id| *id > 0)?);
    fs::read_dir("/proc").into_iter().flatten().filter_map(move |entry| {
        let id = pid(entry.ok()?.file_name().to_str()?)?;
        let stat = read(id, "stat")?;
        // A process chooses its own name, which may hold brackets and spaces.
        let mut fields = stat.rsplit_once(") ")?.1.split(' ').skip(1);
        Some(Process { id, parent: pid(fields.next()?)?, group: pid(fields.next()?)? })
    })
}

fn path(process: Pid, file: &str) -> String {
    format!("/proc/{}/{file}", process.as_raw_nonzero())
}

fn read(process: Pid, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path(process, file)).ok()?).into_owned())
}

/// Adds up `Name: 12 kB` lines, if there are any.
fn total(process: Pid, file: &str, names: [&str; 3]) -> Option<u64> {
    let text = read(process, file)?;
    let sizes = text.lines().filter_map(|line| {
        let (_, size) = line.split_once(':').filter(|(name, _)| names.contains(name))?;
        size.split_whitespace().next()?.parse::<u64>().ok()
    });
    sizes.reduce(|a, b| a + b).map(|kilobytes| kilobytes * 1024)
}

fn resident(process: Pid) -> Option<u64> {
    total(process, "status", ["RssAnon", "RssShmem", "VmSwap"])
}

/// The descendants at one moment.
pub struct Members(Vec<Pid>);

impl Members {
    fn under(ancestor: Pid, children: &mut HashMap<Pid, Vec<Pid>>) -> Self {
        let mut members = children.remove(&ancestor).unwrap_or_default();
        let mut next = 0;
        while let Some(member) = members.get(next) {
            members.extend(children.remove(member).unwrap_or_default());
            next += 1;
        }
        Self(members)
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn use_more_memory_than(&self, limit: u64) -> bool {
        self.resident() > limit && self.proportional() > limit
    }

    fn resident(&self) -> u64 {
        self.0.iter().copied().filter_map(resident).sum()
    }

    /// Exact about pages that forked processes share, but slow, so it only confirms.
    fn proportional(&self) -> u64 {
        let share = |id| total(id, "smaps_rollup", ["Pss_Anon", "Pss_Shmem", "SwapPss"]);
        self.0.iter().filter_map(|&id| share(id).or_else(|| resident(id))).sum()
    }

    /// What bubblewrap's in-memory folders hold.
    pub fn bytes_in_private_mounts(&self) -> u64 {
        // The first member is bubblewrap itself, and the second the first process inside it.
        let Some(inside) = self.0.get(1) else { return 0 };
        let used = |folder| {
            let private = path(*inside, &format!("root{folder}"));
            let device = fs::metadata(&private).ok()?.dev();
            let mounts = read(*inside, "mountinfo")?;
            let is_fresh = |line: &str| line.contains(&format!(" / {folder} "));
            if !mounts.lines().any(is_fresh) || fs::metadata(folder).ok()?.dev() == device {
                return None;
            }
            let space = rustix::fs::statvfs(&private).ok()?;
            Some(space.f_blocks.saturating_sub(space.f_bfree) * space.f_frsize)
        };
        ["/tmp", "/dev/shm"].into_iter().filter_map(used).sum()
    }

    /// Space that is held open but has no name, which no walk of a folder finds.
    pub fn bytes_in_deleted_files(&self) -> u64 {
        let open = self.0.iter().filter_map(|id| fs::read_dir(path(*id, "fd")).ok()).flatten();
        let deleted: HashMap<_, _> = open
            .filter_map(|entry| fs::metadata(entry.ok()?.path()).ok())
            .filter(|file| file.is_file() && file.nlink() == 0)
            .map(|file| ((file.dev(), file.ino()), file.blocks() * 512))
            .collect();
        deleted.values().sum()
    }
}
