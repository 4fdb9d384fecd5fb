//! Work on bytes that are not trusted, done by a copy of this program with limits of its own, so
//! that no input can crash, hang or swell the host.

use std::{
    io::{self, Read, Seek, Write},
    os::unix::process::ExitStatusExt,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::launch::this_program;
use crate::error::{Doing, Error};

/// The exit status of a copy that could not be confined, and so has read nothing.
const UNCONFINED: i32 = 3;

pub struct Chore {
    /// The name under which this program does it.
    pub name: &'static str,
    /// It can do nothing but compute: on Linux it has no files, network, processes or threads.
    pub is_sealed: bool,
}

#[derive(Clone, Copy)]
pub struct Allowance {
    /// Of processor time, so that a busy machine takes nothing from it.
    pub seconds: u64,
    pub megabytes: u64,
}

pub enum Unfinished {
    /// Through no fault of the input's.
    Failed(Error),
    OutOfTime,
    /// Which is also how it runs out of memory.
    Crashed,
}

impl Chore {
    /// Gives what the `work` of [`Self::do_if_asked`] makes of `input`.
    pub fn run(&self, allowed: Allowance, input: &[u8]) -> Result<Vec<u8>, Unfinished> {
        let mut command = this_program(self.name).map_err(Unfinished::Failed)?;
        let mut run = || {
            // A file never makes it wait, so its processor time bounds all its time.
            let mut copy = tempfile::tempfile()?;
            copy.write_all(input).and_then(|()| copy.rewind())?;
            let limits = [allowed.seconds, allowed.megabytes].map(|limit| limit.to_string());
            command.args(limits).stdin(copy).output()
        };
        let output =
            run().doing(format_args!("start {}", self.name)).map_err(Unfinished::Failed)?;
        let failed = |how| Unfinished::Failed(Error::unexpected(format!("{} {how}", self.name)));
        Err(match (output.status.code(), output.status.signal()) {
            (Some(0), _) => return Ok(output.stdout),
            (Some(UNCONFINED), _) => failed(format!(
                "could not be confined: {}",
                String::from_utf8_lossy(&output.stdout)
            )),
            (_, Some(libc::SIGXCPU)) => Unfinished::OutOfTime,
            (_, Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP)) => {
                Unfinished::Failed(Error::interrupted())
            }
            (_, Some(libc::SIGKILL)) => failed("was killed, as by a lack of memory".into()),
            _ => Unfinished::Crashed,
        })
    }

    /// Does the work and exits, if this process was started to. It has crashed if it gives nothing.
    pub fn do_if_asked(&self, work: fn(&[u8]) -> Option<Vec<u8>>) {
        let mut arguments = std::env::args_os();
        if arguments.next().is_none_or(|name| name != self.name) {
            return;
        }
        std::panic::set_hook(Box::new(|_| {}));
        let mut number = || arguments.next().and_then(|it| it.to_str()?.parse().ok()).unwrap_or(0);
        let mut input = Vec::new();
        let (status, output) = match self.confine(number(), number()) {
            Err(cause) => (UNCONFINED, cause.to_string().into_bytes()),
            Ok(()) => match io::stdin().read_to_end(&mut input).ok().and_then(|_| work(&input)) {
                Some(output) => (0, output),
                None => (1, Vec::new()),
            },
        };
        let mut host = io::stdout();
        let sent = host.write_all(&output).and_then(|()| host.flush());
        std::process::exit(sent.map_or(1, |()| status));
    }

    fn confine(&self, seconds: u64, megabytes: u64) -> io::Result<()> {
        // The hard limit ends a process that has inherited deafness to the soft one's signal.
        let limits = [
            (Resource::Cpu, seconds.min(u32::MAX.into()), 5),
            (Resource::Data, megabytes.saturating_mul(1 << 20), 0),
            (Resource::Core, 0, 0),
        ];
        for (resource, most, grace) in limits {
            let Rlimit { current, maximum } = getrlimit(resource);
            let within = |most: u64, known: Option<u64>| Some(most.min(known.unwrap_or(most)));
            let (current, maximum) = (within(most, current), within(most + grace, maximum));
            setrlimit(resource, Rlimit { current, maximum })?;
        }
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            if self.is_sealed {
                super::linux::seal::enter()?;
            }
        }
        Ok(())
    }
}
