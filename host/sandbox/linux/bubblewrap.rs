//! The preferred back end: fresh namespaces in which only the granted paths exist.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};

use super::{landlock::hide_abstract_sockets, ports, seccomp::Filter};
use crate::sandbox::request::Request;

const USERS: &str = "/etc/passwd";

/// The request's shell under `bwrap`, whose own environment stays as empty as the supervisor's:
/// the command can read it.
pub fn shell(program: &Path, request: &Request) -> io::Result<Command> {
    let grants = &request.grants;
    let filter = Filter {
        internet: true,
        unix_sockets: !grants.network || hide_abstract_sockets(),
        truncation: true,
        signal_owners: true,
        supervisor: None,
    };
    let filter = inheritable(&filter.compile_to_bytes()?)?;

    let mut options = Options::default();
    options.add(["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--seccomp", &filter]);
    if grants.network {
        options.add(["--share-net"]);
    }
    options.add(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm"]);

    if grants.short_tmp() != Some(Path::new("/tmp")) {
        options.add(["--tmpfs", "/tmp"]);
    }
    if let Some(short) = grants.short_tmp() {
        options.add([Path::new("--bind"), &request.tmp, short]);
    }
    let is_plain_user = request.is_plain_user && rustix::process::getuid().is_root();
    for path in grants.read.iter().filter(|path| !is_plain_user || *path != Path::new(USERS)) {
        options.show(path)?;
    }
    // These come last, since one may lie inside a readable folder.
    for path in &grants.write {
        options.add([Path::new("--bind"), path, path]);
    }
    for (name, value) in &request.env {
        options.add(["--setenv", name, value]);
    }
    if is_plain_user {
        options.become_plain_user(request)?;
    }
    if let Some((socket, _)) = &request.ports {
        // By descriptor, since an upgrade may have replaced the file.
        let own = rustix::fs::open("/proc/self/exe", OFlags::PATH, Mode::empty())?.into_raw_fd();
        options.add(["--symlink", &format!("/proc/self/fd/{own}"), ports::PROGRAM]);
        options.add([Path::new("--ro-bind"), socket, Path::new(ports::SOCKET)]);
    }
    // Without capabilities, root could still write the kernel's settings under /proc/sys.
    options.add(["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]);
    options.add([Path::new("--chdir"), &request.tree]);

    let mut command = Command::new(program);
    command.args(["--args", &options.into_descriptor()?, "--"]);
    if let Some((_, numbers)) = &request.ports {
        let numbers = Vec::from_iter(numbers.iter().map(u16::to_string));
        command.args([ports::PROGRAM, &numbers.join(",")]);
    }
    command.arg(&request.shell);
    Ok(command)
}

/// Options go through a file, to keep the command's variables out of the process list.
#[derive(Default)]
struct Options(Vec<Vec<u8>>);

impl Options {
    fn add<const N: usize>(&mut self, words: [impl AsRef<OsStr>; N]) {
        self.0.extend(words.map(|word| word.as_ref().as_bytes().to_vec()));
    }

    /// Mounts are most of a command's start-up time, so links and small files do without one.
    fn show(&mut self, path: &Path) -> io::Result<()> {
        if path.is_symlink() {
            self.add([Path::new("--symlink"), &path.canonicalize()?, path]);
        } else if path.starts_with("/etc")
            && path.is_file()
            && let Ok(contents) = std::fs::read(path)
        {
            self.add([Path::new("--file"), Path::new(&inheritable(&contents)?), path]);
        } else {
            self.add([Path::new("--ro-bind-try"), path, path]);
        }
        Ok(())
    }

    /// Files keep their owner: outside, the user is still root.
    fn become_plain_user(&mut self, request: &Request) -> io::Result<()> {
        const ID: &str = "1000";
        const NAME: &str = "triumvir";
        let home = request.env.get("HOME").map_or("/", String::as_str);
        // First, as the first entry for an id is the one that counts.
        let own = format!("{NAME}:x:{ID}:{ID}::{home}:{}\n", request.shell.display());
        let users = [own.into_bytes(), std::fs::read(USERS)?].concat();
        self.add(["--unshare-user", "--uid", ID, "--gid", ID]);
        self.add(["--ro-bind-data", &inheritable(&users)?, USERS]);
        self.add(["--setenv", "USER", NAME, "--setenv", "LOGNAME", NAME]);
        Ok(())
    }

    fn into_descriptor(self) -> io::Result<String> {
        if self.0.iter().any(|word| word.contains(&0)) {
            return Err(io::Error::other("a variable holds a NUL byte"));
        }
        let mut bytes = self.0.join(&0);
        bytes.push(0);
        inheritable(&bytes)
    }
}

/// The number of a descriptor that holds `bytes`, and that `bwrap` will inherit, read and close.
fn inheritable(bytes: &[u8]) -> io::Result<String> {
    let mut file = File::from(memfd_create("bwrap", MemfdFlags::empty())?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into_raw_fd().to_string())
}
