//! `[limits]`: every budget and deadline. All are finite by default but money, which needs prices.

use std::{num::NonZeroU64, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::error::{Error, Result};

/// Keeps every deadline within what a clock can add.
const LONGEST_SECONDS: u64 = 365 * 86_400;

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident = $default:literal,)*) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub struct Limits {
            $($(#[$doc])* #[serde(deserialize_with = "positive")] #[schemars(range(min = 1))] pub $name: u64,)*
            /// Dollars per iteration, at the bundled or the configured prices.
            #[serde(deserialize_with = "money", skip_serializing_if = "Option::is_none")]
            pub dollars: Option<f64>,
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* dollars: None }
            }
        }

        impl Limits {
            /// The first count that is looser than in `other`.
            pub(super) fn looser_than(&self, other: &Self) -> Option<&'static str> {
                $(if self.$name > other.$name {
                    return Some(stringify!($name));
                })*
                None
            }

            /// The lower of each count, and this limit on money.
            pub fn within(&self, other: &Self) -> Self {
                Self { $($name: self.$name.min(other.$name),)* dollars: self.dollars }
            }
        }
    };
}

limits! {
    /// Model calls per iteration.
    steps = 5_000,
    /// Tokens per iteration, cached ones included.
    tokens = 200_000_000,
    /// Running time per iteration, over all its resumes.
    seconds = 43_200,
    /// Agents that may try one task, when they fail and their role has others.
    agents_per_task = 3,
    /// How many times over `meta` may divide a task.
    meta_depth = 3,
    /// Tasks that `meta` may add to an iteration.
    meta_tasks = 200,
    /// Model calls per dispatch.
    dispatch_steps = 250,
    /// Tokens per dispatch, cached ones included.
    dispatch_tokens = 25_000_000,
    /// Wall-clock time per dispatch, apart from waits for a rate limit.
    dispatch_seconds = 3_600,
    /// Host calls per dispatch.
    dispatch_calls = 20_000,
    /// Time that an agent's own code may compute, per dispatch.
    compute_seconds = 60,
    /// An agent's memory, and the PDF reader's.
    memory_mb = 512,
    /// Processor time for compiling one plugin.
    compile_seconds = 600,
    /// Memory for compiling one plugin.
    compile_mb = 4_096,
    /// What a dispatch may write through `workspace`.
    write_mb = 256,
    /// What the calls of a dispatch may add to the event log.
    log_mb = 1_024,
    /// Processor time for reading one PDF among a workflow's inputs.
    input_seconds = 60,
    /// One command of an agent's.
    command_seconds = 900,
    /// One run of an external agent's coding CLI.
    external_seconds = 2_700,
    /// What a dispatch of an external agent waits for rate limits, in all.
    external_wait_seconds = 21_600,
    /// One run of `project.test`.
    test_seconds = 1_800,
    /// One stage of the check of a Lean proof.
    proof_seconds = 600,
    /// One run of `project.setup`.
    setup_seconds = 1_800,
    /// The commit hooks of one commit, or a `notify` command.
    hook_seconds = 600,
    /// One git command, such as a fetch or a signed commit, or one wait for a lock.
    git_seconds = 120,
    /// How long a worker may be silent before its step goes to another.
    worker_seconds = 30,
    /// Workers that may fall silent during one step.
    workers_per_step = 3,
}

/// A limit in seconds, as a duration.
pub fn seconds(limit: u64) -> Duration {
    Duration::from_secs(limit.min(LONGEST_SECONDS))
}

/// A limit in MiB, as bytes.
pub fn bytes(limit: u64) -> u64 {
    limit.saturating_mul(1 << 20)
}

impl Limits {
    /// These limits, with `NAME=VALUE` flags applied in order.
    pub fn with_flags(&self, flags: &[String]) -> Result<Self> {
        flags.iter().try_fold(self.clone(), |limits, flag| {
            limits.with_flag(flag).map_err(|cause| {
                let fix = "write it like `--limit tokens=5000000` or `--limit dollars=2.50`";
                Error::input(format!("`--limit {flag}`: {}", cause.trim_end()), fix)
            })
        })
    }

    fn with_flag(&self, flag: &str) -> Result<Self, String> {
        let (name, value) = flag.split_once('=').ok_or("it has no `=`")?;
        let value = value.trim().parse().map_err(|_| "the value is not a number")?;
        let mut table = toml::Table::try_from(self).map_err(|cause| cause.to_string())?;
        table.insert(name.trim().into(), value);
        table.try_into().map_err(|cause: toml::de::Error| cause.message().to_owned())
    }
}

fn positive<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    let wrong = |_| de::Error::custom("a limit is a whole number, 1 or more, without quotes");
    NonZeroU64::deserialize(from).map(NonZeroU64::get).map_err(wrong)
}

fn money<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(from)? {
        dollars if dollars > 0.0 && dollars.is_finite() => Ok(Some(dollars)),
        _ => Err(de::Error::custom("`dollars` is a number above 0")),
    }
}
