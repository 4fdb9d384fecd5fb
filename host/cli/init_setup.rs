//! `init`'s part in the consent to setup: proposes the hosts that it may reach, and adds to them.

use super::{Context, run::Consent, sandbox::hosts_flag};
use crate::{
    context::HostContext,
    error::{Error, ErrorKind, Result},
    preflight::propose_hosts,
    sandbox::Reach,
    session::{
        SetupGrant,
        consent::{Asked, allow_setup, setup_grant},
    },
    text::line,
    web::{Network, as_needed},
};

const FLAG: &str = "--allow-setup-hosts";

#[derive(Default)]
pub struct Setup {
    pub command: Option<String>,
    pub grant: Option<SetupGrant>,
    /// What it seems to need, and has not been limited to.
    pub proposal: Vec<String>,
    /// Who agrees to the further hosts that it asks for.
    more: Option<More>,
}

#[derive(Clone, Copy)]
enum More {
    /// The flag, to all but private ones.
    Flag,
    User(fn(&str) -> bool),
}

impl Setup {
    /// `hosts` are those of the flag. `commit` is there if setup may be tried on it.
    pub async fn allow(
        context: &Context,
        host: &HostContext,
        consent: &Consent,
        hosts: Option<Vec<String>>,
        commit: Option<&str>,
    ) -> Result<Self> {
        let Some(command) = host.config.project.setup.clone() else { return Ok(Self::default()) };
        let known = setup_grant(host, &command)?;
        let named = hosts.map(|hosts| hosts_flag(FLAG, hosts)).transpose()?;
        if let Some(network) = named.clone() {
            let setting = FLAG.into();
            host.sandbox(false)?.enforces(&Reach { network, setting })?;
        }
        let wants_proposal = match &named {
            Some(named) => named.hosts().is_some_and(<[_]>::is_empty),
            None => known.is_none() && host.config.setup.network.is_none(),
        };
        let mut proposal = None;
        if let Some(commit) = commit.filter(|_| wants_proposal) {
            context.catch_signals()?;
            if host.env.ask.is_some() {
                context.note("Looking for the hosts that setup needs.");
            }
            // Whatever else keeps setup from running, its trial tells.
            proposal = propose_hosts(host, &command, commit).await.ok().flatten();
            if host.env.interrupt.is_cancelled() {
                return Err(Error::interrupted());
            }
        }
        let flagged = consent.allow_setup || consent.allow_new_dependencies;
        let listed = Network::Hosts(known.and_then(|it| it.hosts).unwrap_or_default());
        let (network, more) = match (named, &mut proposal, host.env.ask) {
            (Some(named), proposal, _) => {
                let public =
                    proposal.iter_mut().flat_map(|it| it.extract_if(.., |it| is_public(it)));
                let public = Network::Hosts(public.collect());
                (Some(listed.with(&named).with(&public)), wants_proposal.then_some(More::Flag))
            }
            (None, Some(proposal), Some(ask)) if !flagged => {
                (Some(Network::Hosts(std::mem::take(proposal))), Some(More::User(ask)))
            }
            _ => (consent.allow_setup.then_some(Network::Whole), None),
        };
        let allow =
            consent.allow_setup || (network.is_some() && !matches!(more, Some(More::User(_))));
        let asked = Asked { allow, new_dependencies: consent.allow_new_dependencies, network };
        let grant = match allow_setup(host, &command, asked) {
            Err(declined) if declined.kind() == ErrorKind::Input => None,
            grant => Some(grant?),
        };
        Ok(Self { command: Some(command), grant, proposal: proposal.unwrap_or_default(), more })
    }

    /// Adds those of the `refused` hosts that are agreed to, and says whether there were any.
    pub async fn add(&mut self, host: &HostContext, refused: &[String]) -> Result<bool> {
        let (Some(grant), Some(more)) = (&self.grant, self.more) else { return Ok(false) };
        let agrees = |entry: &String| match more {
            More::Flag => is_public(entry),
            More::User(ask) => ask(&format!("Setup also asked for {}. Allow that?", line(entry))),
        };
        let mut hosts = as_needed(refused.into()).await;
        hosts.retain(agrees);
        if hosts.is_empty() {
            return Ok(false);
        }
        hosts.extend(grant.hosts.iter().flatten().cloned());
        let network = Network::of(hosts).map_err(|why| Error::input(why, "use --allow-setup"))?;
        let asked = Asked { allow: true, new_dependencies: false, network: Some(network) };
        self.grant = Some(allow_setup(host, &grant.command, asked)?);
        Ok(true)
    }

    pub fn describe(&self) -> String {
        let Some(command) = &self.command else { return String::new() };
        let consent = match &self.grant {
            Some(grant) if grant.new_dependencies => "allowed, also for new dependencies",
            Some(_) => "allowed",
            None => "needs the network: allow it with `triumvir init --allow-setup`",
        };
        let mut text = format!("Setup: {} ({consent})\n", line(command));
        let limited = self.grant.as_ref().map(|it| &it.network).filter(|it| **it != Network::Whole);
        text.extend(limited.map(|network| {
            format!(
                "       It may reach {network}. `triumvir init --allow-setup` lifts that limit.\n"
            )
        }));
        let hosts = self.proposal.join(",");
        if !hosts.is_empty() {
            text += &match (limited, self.proposal.iter().all(|it| is_public(it))) {
                (Some(_), _) => {
                    format!("       To add private hosts: triumvir init {FLAG}={hosts}\n")
                }
                (None, true) => format!(
                    "       It asks for {}. To limit it to what it asks for: triumvir init {FLAG}\n",
                    self.proposal.join(", ")
                ),
                (None, false) => format!(
                    "       To limit it to what it asks for: triumvir init {FLAG}={hosts}\n"
                ),
            };
        }
        text
    }
}

fn is_public(entry: &str) -> bool {
    !Network::is_private(entry)
}
