//! Has a PDF read by a sealed process of its own, so that no file can reach or harm anything.

use super::{Reading, reader::READER};
use crate::sandbox::{Allowance, Unfinished};

pub fn read_pdf(bytes: &[u8], allowed: Allowance) -> Reading {
    let (output, Allowance { seconds, megabytes }) = (READER.run(allowed, bytes), allowed);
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
