//! The tightest sandbox: a thread that can only compute, read its input and write its output.

use std::io;

use libc::c_long;
use seccompiler::{
    SeccompAction,
    SeccompCmpOp::{Eq, MaskedEq},
};

use super::seccomp::{Rule, compile};

/// For memory, panics, hash tables and the end.
const HARMLESS: [c_long; 13] = [
    libc::SYS_brk,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_sigaltstack,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// From here on every other system call fails, for good. That covers inherited files too.
pub fn enter() -> io::Result<()> {
    let mut allowed: Vec<Rule> = HARMLESS.map(|call| (call, Vec::new())).into();
    let no_file = libc::MAP_ANONYMOUS;
    allowed.extend([
        (libc::SYS_read, vec![(0, Eq, libc::STDIN_FILENO)]),
        (libc::SYS_write, vec![(0, Eq, libc::STDOUT_FILENO)]),
        (libc::SYS_mmap, vec![(3, MaskedEq(no_file as u64), no_file)]),
    ]);
    let refusal = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    let filter = compile(allowed, SeccompAction::Allow, refusal).map_err(io::Error::other)?;
    seccompiler::apply_filter(&filter).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use std::{
        fs::{self, File},
        io::{ErrorKind, Read, Write},
        net::TcpListener,
        os::unix::net::UnixStream,
        process::Command,
        thread,
    };

    use rustix::process::{getpid, test_kill_process};

    use super::*;

    #[test]
    fn it_computes_and_reaches_no_file_socket_or_process() {
        let folder = tempfile::tempdir().unwrap();
        let (path, us) = (folder.path().join("file"), getpid());
        fs::write(&path, "kept").unwrap();
        let open = File::options().read(true).write(true).open(&path).unwrap();
        let attempts = || {
            [
                fs::read(&path).map(drop),
                fs::metadata(&path).map(drop),
                fs::write(path.with_extension("new"), "made"),
                fs::remove_file(path.with_extension("new")),
                (&open).read(&mut [0]).map(drop),
                (&open).write(b"").map(drop),
                TcpListener::bind("127.0.0.1:0").map(drop),
                UnixStream::pair().map(drop),
                Command::new("true").status().map(drop),
                thread::Builder::new().spawn(|| {}).map(drop),
                test_kill_process(us).map_err(io::Error::from),
            ]
            .map(|attempt| attempt.map_err(|cause| cause.kind()))
        };
        assert_eq!(attempts(), [Ok(()); 11]);
        let sealed = || enter().map(|()| (attempts(), vec![1_u8; 8 << 20].len()));
        let outcome = thread::scope(|scope| scope.spawn(sealed).join().unwrap()).unwrap();
        assert_eq!(outcome, ([Err(ErrorKind::PermissionDenied); 11], 8 << 20));
    }
}
