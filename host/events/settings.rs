//! What one process ran with.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Candidate, Role};

/// The log has its own `Project` and `Limits`, so that editing a setting cannot break it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings<P = Project, L = Limits> {
    /// Triumvir's version.
    pub host: String,
    pub project: P,
    /// The checks beside `project.test`: the configuration's, then the plan's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<NamedCommand>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    pub stages: Vec<String>,
    /// The globs of the stages that review only a change which touches one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stage_paths: BTreeMap<String, Vec<String>>,
    /// Any doubt stops the iteration short of DONE.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// The run ends with the Warden's pass, and a merge needs it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_warden: bool,
    pub rules: Rules,
    pub limits: L,
    /// The `--limit` flags so far, which outlast a resume.
    pub limit_flags: Vec<String>,
    /// The file given with `--config`.
    pub config: Option<String>,
    pub jobs: usize,
    pub offline: bool,
    /// The host fetches nothing, and sends no request for an agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_network: bool,
    /// Each model in use, and where its key comes from.
    pub models: Vec<String>,
    pub protection: Option<Protection>,
    pub agents: BTreeMap<String, Identity>,
    /// Who can fill each post. One that is not here is filled by the agent of its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub posts: BTreeMap<String, Vec<Candidate>>,
    /// The server through which steps go to workers, without its credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nats: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NamedCommand {
    pub name: String,
    pub command: String,
    /// The report that it writes, from the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sarif: Option<String>,
    /// If there are any, it runs only on a change that touches one of these globs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

/// A server that runs beside each command, in its private network.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    pub name: String,
    pub start: String,
    pub ready: String,
    pub ready_seconds: u32,
    pub env: BTreeMap<String, String>,
}

/// Who did a dispatch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    /// Its name in the configuration.
    pub name: String,
    pub role: Role,
    pub plugin: String,
    pub version: String,
    pub sha256: String,
    pub model: Option<String>,
    /// Its commands reach beyond the sandbox, or run a coding CLI, so a replay cannot repeat them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
}

/// What is enforced on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Protection {
    /// `bubblewrap`, `landlock` or `none`.
    pub backend: String,
    /// What a command can still do, one sentence each.
    pub gaps: Vec<String>,
    pub private_loopback: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub agent: String,
    pub role: Role,
}

/// The fold runs the review loop again, so it must know the rules that the writer followed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// What each candidate must pass, in order. The review stages follow.
    pub checks: Arc<[String]>,
    /// The checks that follow those, and inform the reviewers. A red one is no rejection.
    pub trials: Arc<[String]>,
    /// The rejection, or request for context, that stops a task.
    pub strikes: u8,
    /// How many repairs in a row may raise new cases, so that every run ends.
    pub repair_depth: u8,
    /// Whether what the tester and the review of the whole branch find gets a repair.
    pub mends_late_findings: bool,
    /// Whether a Warden's failed check gets repairs and a ruling. If not, the branch goes back at once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repairs_failed_checks: bool,
    /// Whether git in the sandbox is like the user's: it has the real branches and identity, and
    /// a file that a hook makes is committed only if the hook stages it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub users_git: bool,
    /// Whether every stage reviews each candidate, side by side. If not, the first rejection ends it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parallel_reviews: bool,
    /// Whether a worktree gets the dependencies that were added in another, before an agent starts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_dependencies: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub base: Option<String>,
    pub setup: Option<String>,
    pub test: Option<String>,
    pub junit: Option<String>,
    pub test_paths: Vec<String>,
    pub protected_paths: Vec<String>,
    pub journals: String,
    pub stats: String,
    pub design: String,
    pub copy: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub steps: u64,
    pub tokens: u64,
    pub seconds: u64,
    pub agents_per_task: u64,
    pub meta_depth: u64,
    pub meta_tasks: u64,
    pub dispatch_steps: u64,
    pub dispatch_tokens: u64,
    pub dispatch_seconds: u64,
    pub dispatch_calls: u64,
    pub compute_seconds: u64,
    pub memory_mb: u64,
    pub write_mb: u64,
    pub log_mb: u64,
    pub input_seconds: u64,
    pub command_seconds: u64,
    pub external_seconds: u64,
    pub external_wait_seconds: u64,
    pub test_seconds: u64,
    pub proof_seconds: u64,
    pub setup_seconds: u64,
    pub hook_seconds: u64,
    pub git_seconds: u64,
    pub worker_seconds: u64,
    pub workers_per_step: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compile_seconds: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compile_mb: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dollars: Option<f64>,
}

impl Rules {
    /// The check that runs the project's tests. Only it may be red on purpose.
    pub const SUITE: &str = "test";
    pub const OLD_TESTS: &str = "old-tests";
    pub const NEW_TESTS: &str = "new-tests";
    pub const CANARY: &str = "canary";
    pub const RELINT: &str = "relint";
    /// With a number, the name of one of a plan's validation commands.
    pub const OF_PLAN: &str = "plan-";

    /// The checks, then the trials.
    pub fn sequence(&self) -> impl Iterator<Item = &String> {
        self.checks.iter().chain(self.trials.iter())
    }

    /// Whether a check's gist says what its run shows. Any other's is the output of a failure.
    pub fn explains_itself(check: &str) -> bool {
        matches!(check, Self::NEW_TESTS | Self::CANARY | Self::RELINT)
    }

    /// Follows the word "the".
    pub fn fails(check: &str) -> String {
        if check == Self::SUITE { "tests fail".into() } else { format!("check `{check}` fails") }
    }

    /// What people are told that a check is.
    pub fn label(check: &str) -> &str {
        match check {
            Self::SUITE => "tests",
            Self::OLD_TESTS => "old tests on new code",
            Self::NEW_TESTS => "new tests on old code",
            Self::CANARY => "planted failures",
            Self::RELINT => "the linter again",
            other => other,
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        let (checks, trials) = ([Self::SUITE.into()].into(), [].into());
        Self {
            checks,
            trials,
            strikes: 3,
            repair_depth: 2,
            mends_late_findings: true,
            repairs_failed_checks: true,
            users_git: true,
            parallel_reviews: false,
            shares_dependencies: false,
        }
    }
}

impl Settings {
    /// What the check of this name runs, if it is one of the project's.
    pub fn command(&self, check: &str) -> Option<&str> {
        match check {
            Rules::SUITE => self.project.test.as_deref(),
            _ => self.named(check),
        }
    }

    /// As [`Self::command`], and the suite for the host's own checks.
    pub fn script(&self, check: &str) -> Option<&str> {
        self.command(check).or(self.project.test.as_deref())
    }
}

impl<P: Serialize, L: Serialize> Settings<P, L> {
    /// A check other than the suite.
    pub fn check(&self, name: &str) -> Option<&NamedCommand> {
        self.checks.iter().find(|it| it.name == name)
    }

    /// The command of such a check.
    pub fn named(&self, check: &str) -> Option<&str> {
        self.check(check).map(|it| &*it.command)
    }

    /// Between the stored types and the configuration's, which have the same JSON.
    pub fn convert<Q: DeserializeOwned, M: DeserializeOwned>(
        &self,
    ) -> serde_json::Result<Settings<Q, M>> {
        serde_json::from_slice(&serde_json::to_vec(self)?)
    }
}
