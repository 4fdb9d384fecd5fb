//! Settles which hosts and MCP servers an agent's grant names, and how each server is reached.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};

use super::variable;
use crate::{
    config::{McpServer, seconds},
    context::HostContext,
    error::{Error, Result},
    events::{Grant, Role},
    pattern::pattern,
    sandbox::Reach,
    text,
    web::{self, Network},
};

const USUAL_SECONDS: u64 = 120;

pub struct ToolServer {
    pub way: Way,
    pub timeout: Duration,
}

pub enum Way {
    Command {
        script: String,
        env: Vec<(String, String)>,
        reach: Reach,
        read: Vec<PathBuf>,
        sees_the_worktree: bool,
    },
    Address {
        url: Url,
        headers: HeaderMap,
    },
}

impl ToolServer {
    pub fn uses_the_network(&self) -> bool {
        !matches!(self.way, Way::Command { reach: Reach { network: Network::None, .. }, .. })
    }
}

/// The server of a grant's entry, and the tool if it names one.
pub fn split(entry: &str) -> (&str, Option<&str>) {
    entry.split_once('.').map_or((entry, None), |(server, tool)| (server, Some(tool)))
}

/// A reviewer reads text that may be a stranger's, so no tool comes to it with a server's update.
pub(super) fn check_grant(agent: &str, role: Role, entries: &[String]) -> Result<()> {
    let refuse = |entry: &str, why: &str, fix: String| {
        let entry = text::short(entry, 80);
        Err(Error::input(format!("agents.{agent}.grants.mcp has {entry:?}, {why}"), fix))
    };
    for entry in entries {
        if !pattern!(r"^[A-Za-z0-9_-]{1,32}(?:\.[\w./-]{1,128})?$").is_match(entry) {
            let fix = "write \"NAME\" or \"NAME.TOOL\"; NAME has up to 32 letters, digits, - and _";
            return refuse(entry, "which names no server or tool", fix.into());
        }
        if role.reviews() && split(entry).1.is_none() {
            let fix =
                format!("name each tool, as in \"{entry}.TOOL\"; `triumvir doctor` lists them");
            return refuse(entry, "and a reviewer gets only the tools that are named for it", fix);
        }
    }
    Ok(())
}

pub(super) fn check_hosts(agent: &str, grant: &Grant, hosts: &[String]) -> Result<()> {
    let setting = format!("agents.{agent}.grants.http");
    if !hosts.is_empty() && !grant.has(Grant::GRANTED_HTTP) {
        return Err(Error::input(
            format!("{setting} names hosts, and the agent's plugin takes none"),
            "remove it, or use a plugin that asks for `granted_http`",
        ));
    }
    let checked = hosts.iter().try_for_each(|host| web::check_host(host));
    checked
        .map_err(|why| Error::input(format!("{setting}: {why}"), r#"write it like "example.org""#))
}

pub(super) fn servers(
    host: &HostContext,
    agent: &str,
    entries: &[String],
) -> Result<BTreeMap<String, ToolServer>> {
    let find = |name: &str| {
        let table = host.config.mcp.get(name).ok_or_else(|| {
            let own = host.env.dirs.config.join("config.toml");
            Error::input(
                format!(
                    "agent `{agent}` is granted the MCP server `{name}`, which is not configured"
                ),
                format!("add [mcp.{name}], with its `command` or its `url`, to {}", own.display()),
            )
        })?;
        Ok((name.into(), server(host, name, table)?))
    };
    entries.iter().map(|entry| find(split(entry).0)).collect()
}

/// No message quotes a value, since a key may have been pasted there.
pub fn server(host: &HostContext, name: &str, table: &McpServer) -> Result<ToolServer> {
    let setting = format!("mcp.{}", text::line(name));
    let bad = |problem: &str, fix: &str| Error::input(format!("[{setting}] {problem}"), fix);
    let McpServer { command, env, network, read, worktree, url, key_env, headers_env, .. } = table;
    let has_headers = key_env.is_some() || !headers_env.is_empty();
    let is_bare = env.is_empty() && *network == Network::None && read.is_empty() && !worktree;
    let way = match (command, url) {
        (Some(script), None) if !has_headers => Way::Command {
            script: script.clone(),
            env: env.iter().map(|entry| variable(host, &setting, entry)).collect::<Result<_>>()?,
            reach: Reach { network: network.clone(), setting: format!("{setting}.network") },
            read: (read.iter().map(|path| host.real_path(path)).collect::<Option<_>>())
                .ok_or_else(|| {
                    bad("names a path that is relative or missing", "start each with / or ~/")
                })?,
            sees_the_worktree: *worktree,
        },
        (None, Some(url)) if is_bare => {
            let is_safe = |url: &Url| match url.scheme() {
                "http" => !has_headers || web::is_loopback(url),
                scheme => scheme == "https",
            };
            let url = Url::parse(url).ok().filter(|it| is_safe(it) && it.username().is_empty());
            let url = url.ok_or_else(|| {
                let fix =
                    "use https, or http to this machine; name a token's variable in `key_env`";
                bad("has a `url` that cannot be used", fix)
            })?;
            let key = key_env.iter().map(|source| (AUTHORIZATION.as_str(), "Bearer ", source));
            let others = headers_env.iter().map(|(header, source)| (header.as_str(), "", source));
            let mut headers = HeaderMap::new();
            for (header, scheme, source) in key.chain(others) {
                let value = host.variable(source).filter(|_| web::is_variable_name(source));
                let value = value.and_then(|it| format!("{scheme}{}", it.trim()).parse().ok());
                let (header, mut value): (HeaderName, HeaderValue) =
                    header.parse().ok().zip(value).ok_or_else(|| {
                        bad(
                            "names a header or a variable that is unset or unfit",
                            "export each variable that `key_env` and `headers_env` name",
                        )
                    })?;
                value.set_sensitive(true);
                headers.insert(header, value);
            }
            Way::Address { url, headers }
        }
        _ => {
            let fix = "set `command`, with any `env`, `network`, `read` and `worktree`; or `url`, \
                       with any `key_env` and `headers_env`";
            return Err(bad("does not describe one server", fix));
        }
    };
    let timeout = seconds(table.timeout_seconds.map_or(USUAL_SECONDS, |it| it.get().into()));
    Ok(ToolServer { way, timeout })
}
