//! Has a PDF read by a process of its own, so that no file can crash or hang this one.

use std::{
    io::{Seek, Write},
    os::unix::process::ExitStatusExt,
    path::Path,
};

use rustix::process::Signal;

use super::{Reading, reader};
use crate::{config::Limits, files, sandbox};

const FILE_BYTES: u64 = 128 << 20;

pub(super) fn read(path: &Path, limits: &Limits) -> Reading {
    let bytes = files::read_up_to(path, FILE_BYTES).map_err(|cause| cause.to_string())?;
    let (seconds, megabytes) = (limits.input_seconds, limits.memory_mb);
    let mut command = sandbox::this_program(reader::NAME).map_err(|error| error.to_string())?;
    let mut run = || {
        // A file never makes the reader wait, so its processor time bounds all its time.
        let mut copy = tempfile::tempfile()?;
        copy.write_all(&bytes).and_then(|()| copy.rewind())?;
        command.args([seconds, megabytes].map(|limit| limit.to_string())).stdin(copy).output()
    };
    let output = run().map_err(|cause| format!("the PDF reader did not start: {cause}"))?;
    if output.status.signal() == Some(Signal::XCPU.as_raw()) {
        return Err(format!("reading it took more than {seconds} s (limits.input_seconds)"));
    }
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
        Err(format!(
            "it crashed the PDF reader, or needs more than {megabytes} MiB (limits.memory_mb)"
        ))
    })
}
