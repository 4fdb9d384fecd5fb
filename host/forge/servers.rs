//! Which forge is behind an address, and which token is meant for it. A token never goes to a host
//! that only a repository or an issue has named.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::Deserialize;

use super::{Forge, api::Api, gitea::Gitea, github::GitHub, gitlab::GitLab, rest::Rest};
use crate::{
    error::{Doing, Error, Result},
    pattern::pattern,
    web,
};

const GITHUB: &[&str] = &["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE: &[&str] = &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const GITLAB: &[&str] = &["GITLAB_TOKEN"];
const GITEA: &[&str] = &["GITEA_TOKEN", "FORGEJO_TOKEN"];

/// The variables in which the forges' own tools name a server, and those that have its token.
const NAMED: &[(&str, Kind, &[&str])] = &[
    ("GITEA_SERVER_URL", Kind::Gitea, GITEA),
    ("FORGEJO_SERVER_URL", Kind::Forgejo, GITEA),
    ("GITLAB_HOST", Kind::Gitlab, GITLAB),
    ("CI_SERVER_URL", Kind::Gitlab, GITLAB),
    ("GH_HOST", Kind::Github, ENTERPRISE),
    ("GITHUB_SERVER_URL", Kind::Github, &["GITHUB_TOKEN"]),
];
const PUBLIC: &[(&str, Kind, &[&str])] = &[
    ("github.com", Kind::Github, GITHUB),
    ("gitlab.com", Kind::Gitlab, GITLAB),
    ("codeberg.org", Kind::Forgejo, &["FORGEJO_TOKEN"]),
    ("gitea.com", Kind::Gitea, &["GITEA_TOKEN"]),
];

/// Stands for the variable of a forge whose usual one is meant for another.
const UNNAMED: &str = "the variable that `token_env` under [forges] names";

/// One `[forges."HOST"]` table.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Forge")]
pub struct Settings {
    kind: Kind,
    /// The address of its web pages, if that is not `https://HOST`.
    url: Option<String>,
    /// The environment variable that holds the token, if it is not the forge's usual one.
    token_env: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Github,
    Gitlab,
    Gitea,
    Forgejo,
}

#[derive(Clone)]
struct Server {
    /// The host as git remotes have it.
    name: String,
    kind: Kind,
    url: Url,
    /// The variable for its token, and what that holds.
    token: (String, Option<String>),
}

/// The forges that the user has named, then the public ones.
pub struct Servers {
    known: Vec<Server>,
    /// The token that a Gitea on this machine would get.
    spare: (String, Option<String>),
}

/// A repository on a forge.
pub struct Project {
    server: Server,
    /// Such as `ada/kettle`.
    pub path: String,
}

/// Every variable that may hold a forge's token.
pub fn token_variables(tables: &BTreeMap<String, Settings>) -> impl Iterator<Item = &str> {
    let usual = [GITHUB, ENTERPRISE, GITLAB, GITEA].into_iter().flatten().copied();
    usual.chain(tables.values().filter_map(|table| table.token_env.as_deref()))
}

impl Servers {
    pub fn new(
        tables: &BTreeMap<String, Settings>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let token = |names: &[&str], known: &[Server]| {
            // One that is meant for a server is not tried on another.
            let is_free = |name: &&&str| known.iter().all(|it| it.token.0 != **name);
            let set = names.iter().filter(is_free).find_map(|name| Some((*name, variable(name)?)));
            let (name, value) = set.unzip();
            let name = name.or(names.iter().find(is_free).copied()).unwrap_or(UNNAMED);
            (name.to_owned(), value.map(|value| value.trim().to_owned()))
        };
        let mut known = Vec::new();
        for (name, Settings { kind, url, token_env }) in tables {
            let wrong =
                |what: &str, fix: &str| Error::input(format!("[forges.{name:?}]: {what}"), fix);
            let url = web_root(url.as_ref().unwrap_or(name));
            let url = url.ok_or_else(|| {
                wrong("it has no proper address", "write `url` like https://git.example.com")
            })?;
            let names = match (token_env.as_deref(), kind) {
                (Some(name), _) if web::is_variable_name(name) => vec![name],
                (Some(_), _) => {
                    return Err(wrong(
                        "`token_env` is no variable's name",
                        "put the token in a variable, and name that",
                    ));
                }
                (None, Kind::Github) => [ENTERPRISE, GITHUB].concat(),
                (None, Kind::Gitlab) => GITLAB.into(),
                (None, Kind::Gitea | Kind::Forgejo) => GITEA.into(),
            };
            known.push(Server {
                name: name.to_lowercase(),
                kind: *kind,
                url,
                token: token(&names, &[]),
            });
        }
        let named = NAMED
            .iter()
            .filter_map(|&(name, kind, tokens)| Some((web_root(&variable(name)?)?, kind, tokens)));
        let is_public = |url: &Url| PUBLIC.iter().any(|it| it.0 == url.authority());
        let public =
            PUBLIC.iter().filter_map(|&(host, kind, tokens)| Some((web_root(host)?, kind, tokens)));
        for (url, kind, tokens) in named.filter(|it| !is_public(&it.0)) {
            let name = url.host_str().unwrap_or_default().into();
            known.push(Server { name, kind, url, token: token(tokens, &[]) });
        }
        let (own, spare) = (known.clone(), token(GITEA, &known));
        for (url, kind, tokens) in public {
            known.push(Server {
                name: url.authority().into(),
                kind,
                url,
                token: token(tokens, &own),
            });
        }
        Ok(Self { known, spare })
    }

    /// The repository at the address of a git remote.
    pub fn of_remote(&self, address: &str) -> Option<Project> {
        let url = match pattern!(r"^((?:[^@/:]+@)?[^@/:]+):/?([^/].*)$").captures(address) {
            Some(scp) => Url::parse(&format!("ssh://{}/{}", &scp[1], &scp[2])).ok()?,
            None => Url::parse(address).ok()?,
        };
        let is_web = url.scheme().starts_with("http");
        let local = || {
            let root = Url::parse(&url.origin().ascii_serialization()).ok()?;
            let server = Server {
                name: String::new(),
                kind: Kind::Gitea,
                url: root,
                token: self.spare.clone(),
            };
            (web::is_loopback(&url) && self.spare.1.is_some()).then_some(server)
        };
        Project::new(
            self.known.iter().find(|it| it.serves(&url)).cloned().or_else(local)?,
            &url,
            is_web,
        )
    }

    /// The repository and the number in the address of an issue. It may be at one of `remotes` too.
    pub fn of_issue(&self, address: &str, remotes: &[Project]) -> Option<(Project, u64)> {
        let found =
            pattern!(r"^(https?://[^?#]+?)(?:/-)?/(?:issues|work_items)/(\d+)/?(?:[?#].*)?$")
                .captures(address)?;
        let url = Url::parse(&found[1]).ok()?;
        let mut known = self.known.iter().chain(remotes.iter().map(|it| &it.server));
        let server = known.find(|server| server.serves(&url))?;
        Some((Project::new(server.clone(), &url, true)?, found[2].parse().ok()?))
    }
}

impl Server {
    fn serves(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().to_lowercase();
        let with_port = url.port().map_or(host.clone(), |port| format!("{host}:{port}"));
        match url.scheme().starts_with("http") {
            true => [&self.name, self.url.authority()].contains(&&*with_port),
            // SSH has a port of its own.
            false => [&*self.name, self.url.host_str().unwrap_or_default()].contains(&&*host),
        }
    }
}

impl Project {
    fn new(server: Server, url: &Url, is_web: bool) -> Option<Self> {
        // Over SSH, a forge in a subfolder has its repositories at the top.
        let path =
            url.path().strip_prefix(server.url.path()).filter(|_| is_web).unwrap_or(url.path());
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path).to_owned();
        let is_whole = match server.kind {
            Kind::Gitlab => pattern!(r"^[\w.-]+(?:/[\w.-]+)+$").is_match(&path),
            _ => pattern!(r"^[\w.-]+/[\w.-]+$").is_match(&path),
        };
        is_whole.then_some(Self { server, path })
    }

    pub fn issue_url(&self, number: impl std::fmt::Display) -> String {
        let scope = if self.server.kind == Kind::Gitlab { "/-" } else { "" };
        format!("{}{}{scope}/issues/{number}", self.server.url, self.path)
    }

    /// The number in an address that [`Self::issue_url`] gives for this repository.
    pub fn issue_number(&self, url: &str) -> Option<u64> {
        url.to_lowercase().strip_prefix(&self.issue_url("").to_lowercase())?.parse().ok()
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        self.server.url == other.server.url
    }

    /// Fails, with the fix, if there is no token to write with.
    pub fn check_token(&self) -> Result<()> {
        let ((variable, None), host) = (&self.server.token, self.server.url.authority()) else {
            return Ok(());
        };
        Err(Error::input(
            format!("there is no token for {host}"),
            format!("set {variable} to one that may write pull requests"),
        ))
    }

    /// `note` is told of each wait for a rate limit.
    pub fn connect(&self, note: fn(&str)) -> Result<Box<dyn Forge>> {
        let (Server { kind, url, token: (variable, token), .. }, path) =
            (&self.server, self.path.clone());
        let api = |root: &str, header, scheme: &str| {
            let token = token.as_ref().map(|token| (header, format!("{scheme}{token}")));
            Api::new(url.join(root).doing("address the forge")?, token, variable.clone(), note)
        };
        Ok(match kind {
            Kind::Github => {
                let host = url.authority();
                let (root, graphql) = match host == "github.com" || host.ends_with(".ghe.com") {
                    true => (format!("https://api.{host}/"), "graphql"),
                    false => ("api/v3/".into(), "../graphql"),
                };
                let rest = Rest {
                    api: api(&root, "authorization", "Bearer ")?,
                    path,
                    large: "per_page=100",
                };
                Box::new(GitHub { rest, graphql })
            }
            Kind::Gitlab => Box::new(GitLab { api: api("api/v4/", "private-token", "")?, path }),
            Kind::Gitea | Kind::Forgejo => Box::new(Gitea(Rest {
                api: api("api/v1/", "authorization", "token ")?,
                path,
                large: "limit=50",
            })),
        })
    }

    #[cfg(test)]
    pub(super) fn facts(&self) -> String {
        let Server { kind, url, token, .. } = &self.server;
        format!("{kind:?} {url} {} {}", self.path, token.1.as_deref().unwrap_or("-"))
    }
}

/// An address that ends in a slash. A bare host is served over TLS, unless it is this machine.
fn web_root(given: &str) -> Option<Url> {
    let given = given.trim().trim_end_matches('/');
    let mut url = match given.contains("://") {
        true => Url::parse(&format!("{given}/")).ok()?,
        false => Url::parse(&format!("https://{given}/")).ok()?,
    };
    if !given.contains("://") && web::is_loopback(&url) {
        url.set_scheme("http").ok()?;
    }
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    (matches!(url.scheme(), "http" | "https") && is_plain).then_some(url)
}
