//! Subjects and messages. A message is one line of JSON, and then any bytes that go with it.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Both ends must have the same. Messages hold stored types, so it names their format too.
pub fn version() -> String {
    format!("{}+{}", env!("CARGO_PKG_VERSION"), crate::events::VERSION)
}

/// Followed by the run and the job.
pub const JOBS: &str = "triumvir.jobs";
/// Followed by the run. Its coordinator listens there.
pub const RUNS: &str = "triumvir.runs";
pub const WORKERS: &str = "triumvir.workers";
/// A worker is given up after this many beats without a word.
pub const BEATS: u32 = 6;

/// Every release must read this and [`FromWorker`], so that two which differ can say so.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub run: String,
    pub job: String,
    pub repository: String,
    pub beat_millis: u64,
}

/// A worker that has a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub worker: String,
    /// New for each ticket that the worker draws.
    pub lease: String,
}

/// Without a `turn`, it only shows that the worker is alive.
#[derive(Clone, Serialize, Deserialize)]
pub struct FromWorker {
    pub version: String,
    pub job: String,
    #[serde(flatten)]
    pub holder: Holder,
    /// The number of the request. The first, 0, claims the job.
    pub turn: Option<u64>,
    /// The object that holds the request, if that is too large to follow here.
    pub stored: Option<String>,
    #[serde(default)]
    pub leaving: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromCoordinator {
    /// The job is yours.
    Heard,
    /// Leave this job to another.
    Pass,
    /// The job is over, or another has it.
    Gone,
    Answer {
        turn: u64,
        stored: Option<String>,
    },
}

pub fn frame(head: &impl Serialize, rest: &[u8]) -> Vec<u8> {
    // Only maps with keys that are not text can fail, and no message has one.
    let mut bytes = serde_json::to_vec(head).unwrap_or_default();
    bytes.push(b'\n');
    bytes.extend(rest);
    bytes
}

pub fn unframe<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<(T, &[u8])> {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    Ok((
        serde_json::from_slice(parts.next().unwrap_or_default())?,
        parts.next().unwrap_or_default(),
    ))
}

/// Whether `name` is safe in a subject and in a path.
pub fn is_name(name: &str) -> bool {
    (1..=80).contains(&name.len())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
}
