//! The system call filter: it closes what neither Landlock nor namespaces cover.

use std::{collections::BTreeMap, io};

use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// The same on every architecture, but not yet named by `libc` on all.
const SYS_FCHMODAT2: c_long = 452;
const F_SETSIG: c_int = 10;
const SOCKET_TYPE_MASK: u64 = 0xf;
/// x32 calls carry this bit, and would match no rule.
const X32_BIT: u32 = 0x4000_0000;

/// What is left open, because it is granted or because something else confines it.
pub struct Filter {
    pub internet: bool,
    pub unix_sockets: bool,
    pub truncation: bool,
    /// Signals sent through a file descriptor, whose target a filter cannot see.
    pub signal_owners: bool,
    /// The supervisor's process id, if the command shares its namespaces.
    pub supervisor: Option<u32>,
}

/// An argument's position, and what it is compared with.
type Condition = (u8, SeccompCmpOp, c_int);
/// It fits a call when all the conditions hold.
pub(super) type Rule = (c_long, Vec<Condition>);

impl Filter {
    pub fn compile(&self) -> io::Result<BpfProgram> {
        let stages = [
            (libc::ENOSYS, self.absent_calls()),
            (libc::ENETUNREACH, self.sockets()),
            (libc::EPERM, self.forbidden_calls()),
        ];
        let allow = libc::SECCOMP_RET_ALLOW;
        let mut program = vec![
            instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0),
            sock_filter { jf: 1, ..instruction(libc::BPF_JMP | libc::BPF_JGE, X32_BIT) },
            instruction(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        ];
        // A compiled filter has one error number. To chain them, "allow" becomes "go to the next".
        for (errno, rules) in stages {
            let refusal = SeccompAction::Errno(errno.cast_unsigned());
            let stage = compile(rules, refusal, SeccompAction::Allow).map_err(io::Error::other)?;
            let to_end = (0..stage.len() as u32).rev();
            program.extend(stage.into_iter().zip(to_end).map(|(step, to_end)| {
                if step == instruction(libc::BPF_RET, allow) {
                    instruction(libc::BPF_JMP | libc::BPF_JA, to_end)
                } else {
                    step
                }
            }));
        }
        program.push(instruction(libc::BPF_RET, allow));
        Ok(program)
    }

    pub fn compile_to_bytes(&self) -> io::Result<Vec<u8>> {
        let encode = |sock_filter { code, jt, jf, k }| {
            [&code.to_ne_bytes()[..], &[jt, jf], &k.to_ne_bytes()].concat()
        };
        Ok(self.compile()?.into_iter().flat_map(encode).collect())
    }

    /// Calls that programs do without when the kernel seems to lack them.
    fn absent_calls(&self) -> Vec<Rule> {
        // The first two keep their arguments in memory, where a filter cannot look.
        let mut calls = vec![libc::SYS_io_uring_setup, libc::SYS_clone3];
        calls.extend([libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key]);
        calls.extend([libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd]);
        if self.supervisor.is_some() {
            calls.extend([libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl]);
            calls.extend([libc::SYS_semget, libc::SYS_semop, libc::SYS_semctl]);
            calls.extend([libc::SYS_semtimedop, libc::SYS_mq_open, libc::SYS_mq_unlink]);
            calls.extend([libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl]);
        }
        if !self.truncation {
            calls.push(libc::SYS_openat2);
        }
        if !self.signal_owners {
            calls.push(libc::SYS_pidfd_send_signal);
        }
        calls.into_iter().map(|call| (call, Vec::new())).collect()
    }

    fn sockets(&self) -> Vec<Rule> {
        let mut families = vec![libc::AF_NETLINK];
        if self.internet {
            families.extend([libc::AF_INET, libc::AF_INET6]);
        }
        if self.unix_sockets {
            families.push(libc::AF_UNIX);
        }
        let mut rules = vec![
            (libc::SYS_socket, families.into_iter().map(|family| (0, Ne, family)).collect()),
            // Runtimes list the interfaces as they start.
            (libc::SYS_socket, vec![(0, Eq, libc::AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)]),
            (libc::SYS_socketpair, vec![(0, Ne, libc::AF_UNIX)]),
        ];
        if !self.unix_sockets {
            // One of a pair of these can still send to any address.
            rules.extend(
                [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| {
                    (libc::SYS_socketpair, vec![(1, MaskedEq(SOCKET_TYPE_MASK), kind)])
                }),
            );
        }
        rules
    }

    fn forbidden_calls(&self) -> Vec<Rule> {
        let has = |position, bit: c_int| vec![(position, MaskedEq(bit as u64), bit)];
        let set_user_id = libc::S_ISUID as c_int;
        let mut rules = vec![
            (libc::SYS_ioctl, vec![(1, Eq, libc::TIOCSTI as c_int)]),
            (libc::SYS_ioctl, vec![(1, Eq, libc::TIOCLINUX as c_int)]),
            (libc::SYS_unshare, has(0, libc::CLONE_NEWUSER)),
            (libc::SYS_clone, has(0, libc::CLONE_NEWUSER)),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_chmod, has(1, set_user_id)),
            (libc::SYS_fchmod, has(1, set_user_id)),
            (libc::SYS_fchmodat, has(2, set_user_id)),
            (SYS_FCHMODAT2, has(2, set_user_id)),
        ];
        if !self.truncation {
            let mask = MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
            rules.push((libc::SYS_truncate, Vec::new()));
            for flags in [libc::O_RDONLY, libc::O_ACCMODE].map(|mode| mode | libc::O_TRUNC) {
                #[cfg(target_arch = "x86_64")]
                rules.push((libc::SYS_open, vec![(1, mask.clone(), flags)]));
                rules.push((libc::SYS_openat, vec![(2, mask.clone(), flags)]));
            }
        }
        if !self.signal_owners {
            rules.push((libc::SYS_fcntl, vec![(1, Eq, F_SETSIG)]));
        }
        rules.extend(self.supervisor.into_iter().flat_map(|id| shield(id.cast_signed())));
        rules
    }
}

/// Keeps a command from killing, stopping or starving the supervisor, which leads its own group.
fn shield(supervisor: c_int) -> Vec<Rule> {
    let aimed_by_first_argument = [
        libc::SYS_kill,
        libc::SYS_tkill,
        libc::SYS_tgkill,
        libc::SYS_rt_sigqueueinfo,
        libc::SYS_rt_tgsigqueueinfo,
        libc::SYS_sched_setscheduler,
        libc::SYS_sched_setattr,
        libc::SYS_sched_setaffinity,
    ];
    let mut rules =
        Vec::from(aimed_by_first_argument.map(|call| (call, vec![(0, Eq, supervisor)])));
    rules.extend([
        (libc::SYS_kill, vec![(0, Eq, -supervisor)]),
        (libc::SYS_kill, vec![(0, Eq, -1)]),
        (libc::SYS_prlimit64, vec![(0, Ne, 0)]),
        (libc::SYS_setpriority, vec![(1, Eq, supervisor)]),
        (libc::SYS_setpriority, vec![(0, Eq, libc::PRIO_USER as c_int)]),
    ]);
    rules
}

pub(super) fn compile(
    rules: Vec<Rule>,
    fitting: SeccompAction,
    otherwise: SeccompAction,
) -> Result<BpfProgram, BackendError> {
    let mut by_call: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for (call, conditions) in rules {
        let alternatives = by_call.entry(call).or_default();
        if !conditions.is_empty() {
            let conditions = conditions.into_iter().map(|(position, test, value)| {
                let value = value.cast_unsigned().into();
                SeccompCondition::new(position, SeccompCmpArgLen::Dword, test, value)
            });
            alternatives.push(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?);
        }
    }
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(by_call, otherwise, fitting, architecture)?.try_into()
}

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

    use rustix::fs::{Mode, OFlags, open};
    use rustix::io::Errno;
    use rustix::process::{getpid, test_kill_process};

    use super::*;

    /// The conformance suite reaches these rules only on a kernel that needs them.
    #[test]
    fn the_filter_stands_in_for_what_an_older_landlock_lacks() {
        let folder = tempfile::tempdir().unwrap();
        let (file, socket) = (folder.path().join("file"), folder.path().join("socket"));
        std::fs::write(&file, "kept").unwrap();
        let filter = Filter {
            internet: false,
            unix_sockets: false,
            truncation: false,
            signal_owners: false,
            supervisor: Some(std::process::id()),
        };
        let filtered = move || {
            seccompiler::apply_filter(&filter.compile().unwrap()).unwrap();
            let refusal = UnixListener::bind(socket).unwrap_err();
            assert_eq!(refusal.kind(), io::ErrorKind::NetworkUnreachable);
            assert!(UnixDatagram::pair().is_err() && UnixStream::pair().is_ok());
            assert_eq!(test_kill_process(getpid()), Err(Errno::PERM));
            let truncating = open(&file, OFlags::RDONLY | OFlags::TRUNC, Mode::empty());
            assert_eq!(truncating.unwrap_err(), Errno::PERM);
            assert_eq!(std::fs::read_to_string(&file).unwrap(), "kept");
            std::fs::write(&file, "replaced").unwrap();
        };
        std::thread::spawn(filtered).join().unwrap();
    }
}
