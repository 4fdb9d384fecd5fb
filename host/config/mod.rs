//! Configuration: the user's file, then the repository's, then `--config`.

mod checks;
mod grants;
mod layers;
mod limits;
mod mcp;
mod paths;
mod project;
mod services;
mod subject;

use std::{collections::BTreeMap, num::NonZeroUsize};

use serde::Deserialize;

use crate::{
    events::{self, Group, NamedCommand, Role},
    forge, model, sandbox, web,
};
use checks::{Check, CheckName};
pub use grants::Grants;
pub use layers::{Layer, REPOSITORY_FILE, parse_toml};
pub use limits::{Limits, bytes, seconds};
pub use mcp::McpServer;
use paths::Paths;
pub use project::{Globs, Inside, Project};
use services::{Service, ServiceName};
pub use subject::{About, CommitType, Subject};

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub project: Project,
    #[schemars(with = "BTreeMap<String, Check>")]
    pub checks: BTreeMap<CheckName, Check>,
    #[schemars(with = "BTreeMap<String, Service>")]
    pub services: BTreeMap<ServiceName, Service>,
    pub setup: Setup,
    pub review: Review,
    pub agents: BTreeMap<String, Agent>,
    pub models: BTreeMap<String, model::Settings>,
    pub mcp: BTreeMap<String, McpServer>,
    pub limits: Limits,
    pub sandbox: sandbox::Settings,
    pub credentials: BTreeMap<String, web::Credential>,
    /// For a host that agents call, the address that serves in its place.
    pub endpoints: BTreeMap<String, String>,
    /// Self-hosted forges, by the host in their git remotes.
    pub forges: BTreeMap<String, forge::Settings>,
    pub run: Run,
    pub merge: Merge,
    /// The money limit, if only the repository's file sets one.
    #[serde(skip)]
    pub repository_dollars: Option<f64>,
}

impl Config {
    /// The `[checks]`, by name.
    pub fn commands(&self) -> Vec<NamedCommand> {
        self.checks.iter().filter_map(|(name, check)| check.named(name)).collect()
    }

    /// The globs of each review stage that is limited to some.
    pub fn stage_paths(&self) -> BTreeMap<String, Vec<String>> {
        let of = |stage: &String| Some((stage.clone(), self.agents.get(stage)?.paths.clone()?.0));
        self.review.stages.iter().filter_map(of).filter(|(_, paths)| !paths.is_empty()).collect()
    }

    /// What the checks that have a grant may reach, by name.
    pub fn check_networks(&self) -> BTreeMap<String, sandbox::Reach> {
        let reach = |(CheckName(name), check): (&CheckName, &Check)| {
            let (network, setting) = (check.network.clone()?, format!("checks.{name}.network"));
            Some((name.clone(), sandbox::Reach { network, setting }))
        };
        self.checks.iter().filter_map(reach).collect()
    }

    /// The `[services]`, by name.
    pub fn servers(&self) -> Vec<events::Service> {
        self.services.iter().filter_map(|(name, service)| service.named(name)).collect()
    }
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Setup {
    /// The hosts that `project.setup` may reach once it is allowed, or `true` for any.
    pub network: Option<web::Network>,
}

#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Review {
    /// The agents that must accept each change, in order.
    pub stages: Vec<String>,
    pub group: Group,
    /// Any doubt stops a run, a review and a merge.
    pub strict: bool,
    /// The stages review side by side. Unless it is set, they do so in `review` and not in a run.
    pub parallel: Option<bool>,
}

impl Default for Review {
    fn default() -> Self {
        let stages = vec!["spec-reviewer".into(), "quality-reviewer".into()];
        Self { stages, group: Group::Task, strict: false, parallel: None }
    }
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Agent {
    pub plugin: Option<String>,
    /// It competes for this role's work with the others that declare it.
    pub role: Option<Role>,
    /// How many of its dispatches may run at once.
    pub instances: Option<NonZeroUsize>,
    pub model: Option<String>,
    pub instructions: Option<String>,
    /// As a review stage, it sees only a change that touches one of these globs.
    #[schemars(with = "Option<Vec<String>>")]
    pub paths: Option<Paths>,
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub settings: BTreeMap<String, toml::Value>,
    pub grants: Option<Grants>,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Merge {
    /// A merge needs the Warden's pass on the latest work, and a run ends with that check.
    pub require_warden: bool,
    /// A file that gets an entry for each merged iteration.
    pub whats_new: Option<Inside>,
    /// The user's own command, run after a merge.
    pub notify: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Run {
    /// The user's own command, run whenever a run ends or stops.
    pub notify: Option<String>,
}
