//! Has a PDF read by a sealed process of its own, so that no file can reach or harm anything.

use std::path::Path;

use super::{Reading, reader::READER};
use crate::{
    config::Limits,
    files,
    sandbox::{Allowance, Unfinished},
};

const FILE_BYTES: u64 = 128 << 20;

pub(super) fn read(path: &Path, limits: &Limits) -> Reading {
    let bytes = files::read_up_to(path, FILE_BYTES).map_err(|cause| cause.to_string())?;
    let (seconds, megabytes) = (limits.input_seconds, limits.memory_mb);
    let output = READER.run(Allowance { seconds, megabytes }, &bytes);
    let read = output.and_then(|it| serde_json::from_slice(&it).map_err(|_| Unfinished::Crashed));
    read.map_err(|unfinished| match unfinished {
        Unfinished::Failed(error) => error.to_string(),
        Unfinished::OutOfTime => {
            format!("reading it took more than {seconds} s (limits.input_seconds)")
        }
        Unfinished::Crashed => format!(
            "it crashed the PDF reader, or needs more than {megabytes} MiB (limits.memory_mb)"
        ),
    })?
}
