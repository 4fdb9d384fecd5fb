//! Agents whose commands run a coding CLI, or hold grants of the user's: what those commands get.

use std::path::{Path, PathBuf};

use super::variable;
use crate::{
    config::{Agent, Grants},
    context::{HostContext, learn_tokens},
    ecosystems,
    error::{Error, Result},
    events::{Api, Grant, Role, Writes},
    pattern::pattern,
    registry::Manifest,
    sandbox::{Job, Reach},
    store::Secrets,
    text,
    web::Network,
};

const LOGIN_VARIABLE: &str = "TRIUMVIR_LOGIN";
/// Any other CLI learns of a mismatch at its first request.
const APIS: [(&str, Api); 5] = [
    ("claude", Api::Anthropic),
    ("claude-agent-acp", Api::Anthropic),
    ("codex", Api::OpenaiResponses),
    ("codex-acp", Api::OpenaiResponses),
    ("gemini", Api::Gemini),
];

pub struct External {
    pub agent: String,
    /// The CLI's program, where the settings tell it.
    pub program: Option<String>,
    /// The command that starts it, if it speaks ACP.
    pub acp: Option<String>,
    /// What it can see and do, for the user to read.
    pub disclosure: String,
    pub reach: Reach,
    /// Its model calls go through the host, which pays for them.
    pub has_gateway: bool,
    /// The provider's own tools that the gateway lets through.
    pub provider_tools: Vec<String>,
    /// If not, it is granted only some hosts, and its commands are otherwise like any other's.
    pub is_apart: bool,
    login: Option<PathBuf>,
    env: Vec<(String, String)>,
}

/// What an agent's settings have it run.
#[derive(Clone, Copy, PartialEq)]
enum Cli<'a> {
    Preset {
        name: &'a str,
        program: &'a str,
    },
    Acp(&'a str),
    Command,
    /// The plugin knows.
    Own(&'a str),
}

/// An agent that is being enrolled.
pub struct Applicant<'a> {
    pub name: &'a str,
    pub plugin: &'a Manifest,
    pub config: &'a Agent,
    pub settings: &'a [(String, String)],
    /// It runs on workers, so the grants that count are those of each worker.
    pub is_elsewhere: bool,
}

impl External {
    /// `None` for an agent whose commands are like any other's.
    pub fn new(host: &HostContext, applicant: &Applicant) -> Result<Option<Self>> {
        let Applicant { name: agent, plugin, config, settings, is_elsewhere } = *applicant;
        let grants = config.grants.as_ref().filter(|grants| !grants.is_only_tools());
        let runs_a_cli = plugin.asks().has(Grant::CODING_CLI);
        let cli = match grants {
            // The presets are for any plugin that takes the setting.
            _ if runs_a_cli && plugin.settings.contains_key("cli") => choose_cli(agent, settings)?,
            None if !runs_a_cli => return Ok(None),
            _ => Cli::Own(&plugin.name),
        };
        let grants = grants.cloned().unwrap_or_default();
        if matches!(cli, Cli::Preset { .. } | Cli::Command)
            && config.grants.iter().any(|it| !it.mcp.is_empty())
        {
            return Err(Error::input(
                format!("agent `{agent}` is granted MCP tools, which reach a CLI only over ACP"),
                format!(
                    "set `acp` under [agents.{agent}.settings], or remove `mcp` from its grants"
                ),
            ));
        }
        let has_gateway = takes_the_gateway(host, applicant, cli, &grants);
        let Grants { network, login, env, provider_tools, .. } = if is_elsewhere {
            Grants { network: Network::Whole, ..Grants::default() }
        } else {
            grants
        };
        let all = network.with(&host.config.sandbox.network);
        if let (Cli::Preset { name, .. }, Network::None, false) = (cli, &all, has_gateway) {
            return Err(Error::input(
                format!("agent `{agent}` runs {name}, which cannot reach a model"),
                format!(
                    "for a subscription, list its hosts in `network` under [agents.{agent}.grants], \
                     or set `network = true`; for an API key, grant no login and configure a model"
                ),
            ));
        }
        let setting = format!("agents.{agent}.grants");
        let mut external = Self {
            agent: agent.into(),
            program: match cli {
                Cli::Preset { program, .. } => Some(program.into()),
                Cli::Acp(command) => pattern!(r"^([\w.-]+)(?: [^;&|\n]*)?$")
                    .captures(command)
                    .map(|it| it[1].into())
                    .filter(|it| it != "exec"),
                _ => None,
            },
            acp: if let Cli::Acp(command) = cli { Some(command.into()) } else { None },
            disclosure: String::new(),
            is_apart: runs_a_cli || network.hosts().is_none() || login.is_some() || !env.is_empty(),
            reach: Reach { network, setting: format!("{setting}.network") },
            has_gateway,
            provider_tools,
            login: login.map(|path| login_folder(host, agent, &path)).transpose()?,
            env: env.iter().map(|entry| variable(host, &setting, entry)).collect::<Result<_>>()?,
        };
        external.disclosure = match is_elsewhere {
            true => format!("{agent} = an external agent, with what each worker grants it."),
            false => external.disclose(cli, &all),
        };
        Ok(Some(external))
    }

    fn disclose(&self, cli: Cli, network: &Network) -> String {
        if !self.is_apart {
            return format!("The commands of {} can send what they read to {network}.", self.agent);
        }
        let login = self
            .login
            .iter()
            .map(|path| format!("read and change the login in {}", path.display()));
        let variables = self.env.iter().map(|(name, _)| format!("read ${name}"));
        let granted: Vec<_> = login.chain(variables).collect();
        format!(
            "{} = {}, an external agent. It, and every command that it starts, can read the \
             worktree and all of git's history{}, {}.{}",
            self.agent,
            match cli {
                Cli::Preset { name, .. } | Cli::Own(name) => name.into(),
                Cli::Acp(command) => format!("`{}` over ACP", text::short(command, 80)),
                Cli::Command => "a custom command".into(),
            },
            match granted.as_slice() {
                [] => " (it is given no login and no variable)".into(),
                granted => format!(", {}", granted.join(", ")),
            },
            match network {
                Network::None => "and has no network".into(),
                network => format!("and send any of that to {network}"),
            },
            match (self.has_gateway, self.provider_tools.join(", ").as_str()) {
                (false, _) => String::new(),
                (true, "") => " The host makes and counts its model calls.".into(),
                (true, tools) => format!(
                    " The host makes and counts its model calls, which may use the provider's {tools}."
                ),
            }
        )
    }

    /// Fails if it is a CLI that is known to speak another API than that of its model.
    pub fn check_api(&self, api: Api) -> Result<()> {
        let (agent, program) = (&self.agent, self.program.as_deref().unwrap_or_default());
        match APIS.iter().find(|it| it.0 == program) {
            Some((_, needed)) if self.has_gateway && *needed != api => Err(Error::input(
                format!(
                    "agent `{agent}` runs {program}, which speaks the `{needed}` API, and its model has `{api}`"
                ),
                format!(
                    "under [agents.{agent}], set `model` to a [models.NAME] with `api = \"{needed}\"`"
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Whether its commands see what the repository's must not, or can send it away.
    pub fn is_exposed(&self) -> bool {
        self.login.is_some() || !self.env.is_empty() || self.reach.network == Network::Whole
    }

    /// Gives `job` the grants, and a home and a temporary folder in `own`, which nothing else ever
    /// sees: the project's tests share the usual ones, and could read or plant files there.
    pub fn set_apart(&self, job: &mut Job, own: &Path) {
        let caches = ecosystems::needs().flat_map(|it| it.caches);
        let caches = caches.map(|&(name, folder)| (name, job.home.join(folder)));
        let login = self.login.iter().map(|path| (LOGIN_VARIABLE, path.clone()));
        let paths = caches.filter(|(_, path)| path.exists()).chain(login);
        job.env.extend(paths.map(|(name, path)| (name.into(), path.to_string_lossy().into())));
        job.env.extend(self.env.iter().cloned());
        job.write.extend(self.login.clone());
        (job.home, job.tmp) = (own.join("home"), own.join("tmp"));
    }

    /// The CLI may have renewed its tokens.
    pub fn learn_tokens(&self, secrets: &Secrets) {
        self.login.iter().for_each(|login| learn_tokens(login, secrets));
    }
}

/// A CLI gets the agent's `model`, or else the default one, unless it pays in its own way.
fn takes_the_gateway(host: &HostContext, applicant: &Applicant, cli: Cli, grants: &Grants) -> bool {
    let is_offline = grants.network.with(&host.config.sandbox.network) == Network::None;
    let is_implied = match cli {
        Cli::Command => false,
        // Each worker has its own grants, which the table here need not show.
        _ if applicant.is_elsewhere && applicant.config.grants.is_some() => false,
        Cli::Preset { .. } => is_offline,
        Cli::Acp(_) | Cli::Own(_) => is_offline || grants.env.is_empty(),
    };
    let has_default = applicant.is_elsewhere || super::models::model_name(host, None).is_some();
    applicant.plugin.asks().has(Grant::GATEWAY)
        && grants.login.is_none()
        && (applicant.config.model.is_some() || (is_implied && has_default))
}

/// The built-in agent that takes a coding CLI's place under `--offline`.
pub fn stand_in(agent: &str, role: Role) -> Result<&'static str> {
    match role {
        Role::Implementer => Ok("literal"),
        Role::Reviewer => Ok(Role::QualityReviewer.name()),
        _ if role.reviews() || role.writes() == Writes::Tests => Ok(role.name()),
        _ => Err(Error::input(
            format!("agent `{agent}` runs a coding CLI, and --offline runs none"),
            "leave out --offline, or choose another agent",
        )),
    }
}

fn choose_cli<'a>(agent: &str, settings: &'a [(String, String)]) -> Result<Cli<'a>> {
    let setting = |name| settings.iter().find(|(key, _)| key == name).map_or("", |it| it.1.trim());
    match ["acp", "cli", "command", "args"].map(setting) {
        [command, "", "", ""] if !command.is_empty() => Ok(Cli::Acp(command)),
        ["", "claude-code", "", _] => Ok(Cli::Preset { name: "Claude Code", program: "claude" }),
        ["", "codex", "", _] => Ok(Cli::Preset { name: "Codex", program: "codex" }),
        ["", "", command, ""] if !command.is_empty() => Ok(Cli::Command),
        _ => Err(Error::input(
            format!("agent `{agent}` does not name one coding CLI"),
            format!(
                "under [agents.{agent}.settings], set one of these: `acp` to a command that speaks \
                 ACP, `cli` to \"claude-code\" or \"codex\" (with any `args`), or `command` to a \
                 shell command"
            ),
        )),
    }
}

fn login_folder(host: &HostContext, agent: &str, given: &Path) -> Result<PathBuf> {
    let refuse = |why: &str| {
        Error::input(
            format!("agents.{agent}.grants.login names {given:?}, which {why}"),
            "name a folder that holds only the CLI's login, starting with / or ~/",
        )
    };
    let home = host.variable("HOME").map(PathBuf::from);
    let real = |path: &Path| host.real_path(path);
    let login = real(given).filter(|path| path.is_dir());
    let login = login.ok_or_else(|| refuse("is relative, missing or not a folder"))?;

    let (dirs, sandbox) = (&host.env.dirs, &host.config.sandbox);
    let own = [&dirs.config, &dirs.data, &dirs.cache, &dirs.state, &dirs.work];
    let own = own.into_iter().chain(&home);
    if own.filter_map(|path| real(path)).any(|path| path.starts_with(&login)) {
        return Err(refuse("holds your home or Triumvir's own files"));
    }
    let overlaps = |path: PathBuf| path.starts_with(&login) || login.starts_with(&path);
    if host.repo().ok().and_then(|repo| real(repo.root())).is_some_and(overlaps) {
        return Err(refuse("holds the repository or lies in it"));
    }
    let shared = sandbox.read.iter().chain(&sandbox.write);
    if shared.filter_map(|path| real(path)).any(|path| login.starts_with(path)) {
        return Err(refuse("[sandbox] shows to every command"));
    }
    Ok(login)
}
