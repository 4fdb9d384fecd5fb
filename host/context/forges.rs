//! The forges behind the repository's remotes.

use super::HostContext;
use crate::{
    error::{Error, Result},
    forge::{Issue, Project, Servers},
    text,
};

/// The name that a fork gives the repository that it came from.
const UPSTREAM: &str = "upstream";

/// How to name a forge that is not known.
pub const NAME_THE_FORGE: &str = "name its host in your own configuration, as [forges.\"git.example.com\"] \
    with kind = \"gitea\", \"forgejo\", \"gitlab\" or \"github\"";

/// Where a branch goes, and where its pull request does.
pub struct Destination {
    pub remote: String,
    /// Absent if the remote is on no forge that is known.
    pub forge: Option<Fork>,
}

/// Two repositories on one forge, which may be the same.
pub struct Fork {
    pub source: Project,
    pub target: Project,
    pub target_remote: String,
}

fn servers(host: &HostContext) -> Result<Servers> {
    Servers::new(&host.config.forges, &|name| host.variable(name))
}

async fn project(host: &HostContext, remote: &str, to_push: bool) -> Result<Option<Project>> {
    let (servers, remotes) = (servers(host)?, host.repo()?.remotes());
    if !remotes.names().contains(&remote) {
        let fix = format!("the remotes are: {}", text::some(&remotes.names()));
        return Err(Error::input(format!("there is no remote `{}`", text::line(remote)), fix));
    }
    Ok(remotes.addresses(remote, to_push).await?.iter().find_map(|it| servers.of_remote(it)))
}

/// The repository that a remote is fetched from, which must be on a known forge.
pub async fn forge_of(host: &HostContext, remote: &str) -> Result<Project> {
    project(host, remote, false).await?.ok_or_else(|| {
        Error::input(format!("the remote `{remote}` is on no forge that is known"), NAME_THE_FORGE)
    })
}

/// The remote that has the issues and takes pull requests.
pub fn upstream(host: &HostContext) -> Result<Option<&str>> {
    let remotes = host.repo()?.remotes();
    Ok(remotes.names().contains(&UPSTREAM).then_some(UPSTREAM).or(remotes.default()))
}

impl Destination {
    pub async fn find(host: &HostContext, chosen: Option<&str>) -> Result<Self> {
        let remote = chosen.or(host.repo()?.remotes().for_pushing()).ok_or_else(|| {
            let fix = "add one, name one with --remote, or only make the branch with --no-push";
            Error::input("there is no remote to push to", fix)
        })?;
        let Some(source) = project(host, remote, true).await? else {
            return Ok(Self { remote: remote.into(), forge: None });
        };
        for name in upstream(host)?.into_iter().chain([remote]) {
            if let Some(target) =
                project(host, name, false).await?.filter(|it| it.is_beside(&source))
            {
                let forge = Some(Fork { source, target, target_remote: name.into() });
                return Ok(Self { remote: remote.into(), forge });
            }
        }
        Ok(Self { remote: remote.into(), forge: None })
    }
}

/// Fetches the issue with this number or address. Also gives its address.
pub async fn issue(host: &HostContext, given: &str) -> Result<(String, Issue)> {
    let (project, number) = match (given.trim().trim_start_matches('#').parse(), upstream(host)?) {
        (Ok(number), Some(remote)) => (forge_of(host, remote).await?, number),
        (Ok(_), None) => {
            return Err(Error::input(
                "there is no remote that has the issue",
                "give the issue's address",
            ));
        }
        (Err(_), _) => {
            let mut remotes = Vec::new();
            for name in host.repo()?.remotes().names() {
                remotes.extend(project(host, name, false).await?);
            }
            servers(host)?.of_issue(given.trim(), &remotes).ok_or_else(|| {
                Error::input(
                    format!("`{}` is no issue on a forge that is known", text::short(given, 200)),
                    format!(
                        "give its number or its address; for a forge of your own, {NAME_THE_FORGE}"
                    ),
                )
            })?
        }
    };
    let forge = project.connect(host.env.note)?;
    let issue = host.env.interrupt.run_until_cancelled(forge.issue(number)).await;
    Ok((project.issue_url(number), issue.ok_or_else(Error::interrupted)??))
}
