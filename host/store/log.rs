//! The event log: one JSON record a line, only ever appended to.

use std::{
    collections::{HashMap, VecDeque},
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::{QUICK_BYTES, Secrets, patiently, upgrade};
use crate::{
    error::{Doing, Error, Result},
    events::{Answer, Blob, Call, Carrier, Event, Record, VERSION},
    files,
    pattern::pattern,
    state::{State, Unit},
    text,
};

pub(super) const FILE: &str = "events.jsonl";

/// What an unfinished dispatch has done so far.
#[derive(Debug)]
pub struct Tape {
    pub carrier: Blob<Carrier>,
    /// Only the last can lack its answer.
    pub calls: VecDeque<(Blob<Call>, Option<Blob<Answer>>)>,
}

pub struct Log {
    file: File,
    path: PathBuf,
    secrets: Secrets,
    length: u64,
    /// Whole lines that are not written yet.
    staged: Vec<u8>,
    /// A write failed, so a later record could depend on one that is missing.
    broken: Option<String>,
}

impl Log {
    /// Opens or creates the log in `folder`, which the caller must own, and cuts off a torn record.
    pub fn open(folder: &Path, secrets: Secrets) -> Result<(Self, State, HashMap<u32, Tape>)> {
        files::make_private_folder(folder)?;
        let path = folder.join(FILE);
        let file = OpenOptions::new().create(true).append(true).mode(0o600).open(&path);
        let file = file.doing(format_args!("open {}", path.display()))?;
        let mut tapes = HashMap::new();
        let mut records = records(folder)?;
        let state = records.fold_with(|event| wind(&mut tapes, event))?;
        file.set_len(records.whole_bytes).doing(format_args!("repair {}", path.display()))?;
        let open: Vec<_> = state.units.values().flat_map(Unit::open_dispatches).collect();
        tapes.retain(|dispatch, _| open.contains(dispatch));
        let (length, staged) = (records.whole_bytes, Vec::new());
        Ok((Self { file, path, secrets, length, staged, broken: None }, state, tapes))
    }

    /// Adds a record to those of the next write, and gives the bytes that are waiting for it.
    pub fn stage(&mut self, record: &Record) -> Result<usize> {
        let before = self.staged.len();
        let encoded = serde_json::to_writer(&mut self.staged, record);
        encoded.inspect_err(|_| self.staged.truncate(before)).doing("encode an event")?;
        self.staged.push(b'\n');
        Ok(self.staged.len())
    }

    /// Appends the staged records in one write, and none of them if that fails.
    pub fn flush(&mut self) -> Result<()> {
        if self.broken.is_none() && !self.staged.is_empty() {
            let lines = self.secrets.redact(str::from_utf8(&self.staged).doing("encode events")?);
            match patiently(lines.len(), || self.file.write_all(lines.as_bytes())) {
                Ok(()) => self.length += lines.len() as u64,
                Err(cause) => {
                    _ = self.file.set_len(self.length);
                    self.broken = Some(cause.to_string());
                }
            }
        }
        self.staged.clear();
        self.staged.shrink_to(2 * QUICK_BYTES);
        self.broken.as_ref().map_or(Ok(()), |cause| {
            let message = format!("could not write {}: {cause}", self.path.display());
            Err(Error::unexpected(message).with_fix("make room on that disk, then resume"))
        })
    }

    /// A handle through which the log can be synced without holding up its writers.
    pub fn handle(&self) -> Result<File> {
        self.file.try_clone().doing("open the event log")
    }
}

fn wind(tapes: &mut HashMap<u32, Tape>, event: Event) {
    match event {
        Event::Dispatched { dispatch, carrier, .. } => {
            tapes.insert(dispatch, Tape { carrier, calls: VecDeque::new() });
        }
        Event::Called { dispatch, call, .. } => {
            tapes.entry(dispatch).and_modify(|tape| tape.calls.push_back((call, None)));
        }
        Event::Returned { dispatch, answer, .. } => {
            if let Some(last) = tapes.get_mut(&dispatch).and_then(|tape| tape.calls.back_mut()) {
                last.1 = Some(answer);
            }
        }
        Event::Reported { dispatch, .. } | Event::Failed { dispatch, .. } => {
            drop(tapes.remove(&dispatch))
        }
        _ => {}
    }
}

/// The records of the log in `folder`, which may be growing. A torn last one is left out.
pub fn records(folder: &Path) -> Result<Records> {
    let path = folder.join(FILE);
    let file = File::open(&path).doing(format_args!("open {}", path.display()))?;
    Ok(Records { reader: BufReader::new(file), path, line: 0, whole_bytes: 0 })
}

/// The format in which the log in `folder` was begun, if there is one.
pub fn first_version(folder: &Path) -> Option<u64> {
    let line = records(folder).ok()?.reader.lines().next()?.ok()?;
    Some(serde_json::from_str::<Value>(&line).ok()?["version"].as_u64().unwrap_or(1))
}

/// The state of the iteration in `folder`.
pub fn fold(folder: &Path) -> Result<State> {
    records(folder)?.fold_with(drop)
}

pub struct Records {
    reader: BufReader<File>,
    path: PathBuf,
    line: usize,
    whole_bytes: u64,
}

impl Records {
    fn fold_with(&mut self, mut each: impl FnMut(Event)) -> Result<State> {
        let mut state = State::default();
        while let Some(record) = self.next().transpose()? {
            state.apply(&record).map_err(|cause| self.damaged(&cause))?;
            each(record.event);
        }
        Ok(state)
    }

    fn damaged(&self, cause: &dyn std::fmt::Display) -> Error {
        Error::input(
            format!("{}:{}: the event log is damaged: {cause}", self.path.display(), self.line),
            "restore it, or delete that line and all after it to resume from there",
        )
    }

    fn read(&mut self) -> Result<Option<Record>> {
        let mut line = Vec::new();
        let read = self.reader.read_until(b'\n', &mut line);
        read.doing(format_args!("read {}", self.path.display()))?;
        if !line.ends_with(b"\n") {
            return self.step_back();
        }
        self.line += 1;
        let record = match serde_json::from_slice(&line) {
            Ok(record @ Record { version: VERSION, .. }) => record,
            _ => match serde_json::from_slice(&line) {
                Ok(other) => self.upgrade(other)?,
                // After a power cut, the last line can have its end and lack its middle.
                Err(_) if self.line > 1 && self.reader.fill_buf().is_ok_and(<[u8]>::is_empty) => {
                    self.line -= 1;
                    return self.step_back();
                }
                Err(cause) => return Err(self.damaged(&cause)),
            },
        };
        self.whole_bytes += line.len() as u64;
        Ok(Some(record))
    }

    /// Ends for now, at the start of a line that a later read may find whole.
    fn step_back(&mut self) -> Result<Option<Record>> {
        let sought = self.reader.seek(SeekFrom::Start(self.whole_bytes));
        sought.doing(format_args!("read {}", self.path.display())).map(|_| None)
    }

    /// Reads a record that is not plainly of today's format.
    fn upgrade(&self, record: Value) -> Result<Record> {
        let path = self.path.display();
        let version = record.get("version").map_or(Ok(1), u32::deserialize);
        let version = version.map_err(|cause| self.damaged(&cause))?;
        if version > VERSION {
            return Err(Error::newer(format!(
                "{path} has format {version}, and this Triumvir reads {VERSION}"
            )));
        }
        upgrade::record(record, version).map_err(|cause| {
            // Serde has no other way to tell a name that it does not know from a wrong value.
            match pattern!(r"^unknown (?:variant|field) (`[^`]*`)").captures(&cause.to_string()) {
                Some(found) => {
                    let (line, name) = (self.line, text::short(&found[1], 80));
                    Error::newer(format!("{path}:{line}: {name} is from a newer release"))
                }
                None => self.damaged(&cause),
            }
        })
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
