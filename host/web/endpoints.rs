//! `[endpoints]`: addresses of the user's choice, which serve in place of the hosts that guests name.

use std::collections::BTreeMap;

use reqwest::Url;

use super::{check_host, hosts};
use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct Endpoints(Vec<(String, Url)>);

impl Endpoints {
    /// No message quotes an address, which may hold a password.
    pub(super) fn new(table: &BTreeMap<String, String>) -> Result<Self> {
        let endpoint = |(host, address): (&String, &String)| {
            let fix = r#"write it like "api.example.com" = "https://mirror.example.org/api""#;
            check_host(host).map_err(|it| Error::input(format!("endpoints: {it}"), fix))?;
            let url = Url::parse(address).ok().filter(|url| {
                let extras = [url.query(), url.fragment(), url.password()];
                matches!(url.scheme(), "http" | "https")
                    && url.username().is_empty()
                    && extras == [None; 3]
            });
            let problem = "must be an http or https address, with no query and no password";
            let problem = || Error::input(format!("the endpoint for {host} {problem}"), fix);
            Ok((host.clone(), url.ok_or_else(problem)?))
        };
        table.iter().map(endpoint).collect::<Result<_>>().map(Self)
    }

    /// Moves `url` to its host's endpoint, if it has one. Its path goes after the endpoint's.
    pub(super) fn reroute(&self, url: &mut Url) {
        if let Some((_, endpoint)) = self.0.iter().find(|(host, _)| hosts::names(host, url)) {
            let mut moved = endpoint.clone();
            moved.set_path(&format!("{}{}", endpoint.path().trim_end_matches('/'), url.path()));
            moved.set_query(url.query());
            *url = moved;
        }
    }

    /// Whether `url` is at the endpoint of an allowed host.
    pub(super) fn serves(&self, allowed: &[String], url: &Url) -> bool {
        self.0.iter().any(|(host, at)| allowed.contains(host) && at.origin() == url.origin())
    }
}
