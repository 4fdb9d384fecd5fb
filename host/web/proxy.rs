//! The proxy through which a command reaches the hosts that it is granted, and no others.
//!
//! A name is looked up once, and the connection goes to an address that was checked.

use std::{collections::BTreeMap, fmt, net::SocketAddr, time::Duration};

use hyper::{
    Method, Request, Response, StatusCode, Uri,
    body::Incoming,
    header::{self, HeaderMap},
};
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::{Body, Url, redirect};
use serde::{Deserialize, Serialize};
use tokio::{net::TcpStream, time::timeout};
use tower_service::Service;

use super::{
    Network, client_builder, describe, entry_for,
    guard::{Resolver, look_up},
};
use crate::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How many hosts one command's refusals name. Further ones are refused all the same.
const MOST_NAMED: usize = 32;
/// They are about one connection, and so end at a proxy.
const OF_ONE_HOP: &str =
    "connection keep-alive proxy-authorization proxy-connection te transfer-encoding upgrade";

/// A host that the proxy kept a command from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub host: String,
    /// What `setting` would have to list.
    pub entry: String,
    pub setting: String,
}

impl Refusal {
    pub(crate) fn resource(&self) -> String {
        let why = if self.entry == self.host { "" } else { ", which has a private address" };
        format!("the host {}{why}", self.host)
    }

    pub(crate) fn remedy(&self) -> String {
        format!("{:?} in `{}` would allow it", self.entry, self.setting)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Triumvir refused {}: {}", self.resource(), self.remedy())
    }
}

/// Serves one command.
pub(crate) struct Proxy {
    network: Network,
    setting: String,
    /// The user's own proxies, without which this machine may reach nothing.
    upstream: Matcher,
    pub(super) resolver: Resolver,
    /// Each with whether it has been taken.
    refused: Mutex<IndexMap<String, (Refusal, bool)>>,
}

enum Route {
    Direct(Vec<SocketAddr>),
    Upstream(Box<Intercept>),
}

/// A status, and the words that the command is told.
pub(crate) type Failed = (StatusCode, String);

impl Proxy {
    /// `env` is the user's environment.
    pub(crate) fn new(network: Network, setting: &str, env: &BTreeMap<String, String>) -> Self {
        let variable = |name: &str| {
            env.get(&name.to_uppercase()).or_else(|| env.get(name)).cloned().unwrap_or_default()
        };
        let upstream = Matcher::builder().all(variable("all_proxy")).no(variable("no_proxy"));
        let upstream = upstream.http(variable("http_proxy")).https(variable("https_proxy")).build();
        let (setting, refused) = (setting.into(), Mutex::default());
        Self { network, setting, upstream, resolver: look_up, refused }
    }

    /// What it has refused since it was last asked. Each host is given once.
    pub(crate) fn take_refused(&self) -> Vec<Refusal> {
        let mut refused = self.refused.lock();
        let new = refused
            .values_mut()
            .filter_map(|(it, taken)| (!std::mem::replace(taken, true)).then(|| it.clone()));
        new.collect()
    }

    /// A connection to a host and a port.
    pub(crate) async fn connect(&self, authority: &str) -> Result<TcpStream, Failed> {
        let scheme = if authority.ends_with(":80") { "http" } else { "https" };
        let url = parse(&format!("{scheme}://{authority}/"))?;
        let connecting = async {
            match self.route(&url).await? {
                Route::Direct(addresses) => {
                    TcpStream::connect(&*addresses).await.map_err(|it| unreachable(&url, it))
                }
                Route::Upstream(upstream) => {
                    let mut tunnel = Tunnel::new(upstream.uri().clone(), HttpConnector::new());
                    if let Some(login) = upstream.basic_auth() {
                        tunnel = tunnel.with_auth(login.clone());
                    }
                    let port = url.port_or_known_default().unwrap_or_default();
                    let target = format!("{}:{port}", url.host_str().unwrap_or_default());
                    let target = target.parse::<Uri>().map_err(|it| unreachable(&url, it))?;
                    let opened = tunnel.call(target).await;
                    opened.map(TokioIo::into_inner).map_err(|it| unreachable(&url, it))
                }
            }
        };
        let late = |_| Err(unreachable(&url, "there was no answer"));
        timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or_else(late)
    }

    /// Passes a plain request on. A redirect goes back to the command, and so comes here again.
    pub(crate) async fn forward(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Failed> {
        let (mut parts, body) = request.into_parts();
        let url = parse(&parts.uri.to_string())?;
        let client = client_builder().no_proxy().redirect(redirect::Policy::none());
        let client = match self.route(&url).await? {
            Route::Direct(addresses) => {
                client.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses)
            }
            Route::Upstream(upstream) => {
                let proxy = reqwest::Proxy::all(upstream.uri().to_string());
                let proxy = proxy.map_err(|it| unreachable(&url, describe(it)))?;
                let logins = upstream.basic_auth().cloned().into_iter();
                client.proxy(logins.fold(proxy, reqwest::Proxy::custom_http_auth))
            }
        };
        let failed = |error| unreachable(&url, describe(error));
        let client = client.connect_timeout(CONNECT_TIMEOUT).build().map_err(failed)?;
        // Another `Host` would reach another site at the same address.
        parts.headers.remove(header::HOST);
        end_hop(&mut parts.headers);
        let request = client.request(parts.method.clone(), url.clone()).headers(parts.headers);
        let has_body = ![Method::GET, Method::HEAD].contains(&parts.method);
        let request = if has_body { request.body(Body::wrap(body)) } else { request };
        let mut response = Response::from(request.send().await.map_err(failed)?);
        end_hop(response.headers_mut());
        Ok(response)
    }

    async fn route(&self, url: &Url) -> Result<Route, Failed> {
        if !self.network.names(url) {
            return Err(self.refuse(url, false));
        }
        let upstream = url.as_str().parse().ok().and_then(|uri| self.upstream.intercept(&uri));
        let upstream = upstream.filter(|_| !super::is_loopback(url)).map(Box::new);
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let found = match ((self.resolver)(name.into()).await, &upstream) {
            // Behind a proxy, often only the proxy knows public names.
            (Err(_), Some(_)) => Vec::new(),
            (found, _) => found.map_err(|cause| unreachable(url, cause))?,
        };
        let port = url.port_or_known_default().unwrap_or_default();
        let found = found.into_iter().map(|address| SocketAddr::new(address, port));
        let (fit, unfit): (Vec<_>, Vec<_>) =
            found.partition(|&address| self.network.may_connect(url, address));
        match upstream {
            Some(upstream) if unfit.is_empty() => Ok(Route::Upstream(upstream)),
            None if !fit.is_empty() => Ok(Route::Direct(fit)),
            _ => Err(self.refuse(url, true)),
        }
    }

    fn refuse(&self, url: &Url, is_private: bool) -> Failed {
        let [host, entry] = [false, is_private].map(|it| text::short(&entry_for(url, it), 300));
        let refusal = Refusal { host, entry, setting: self.setting.clone() };
        let (words, mut refused) = (refusal.to_string(), self.refused.lock());
        if refused.len() < MOST_NAMED {
            refused.entry(refusal.entry.clone()).or_insert((refusal, false));
        }
        (StatusCode::FORBIDDEN, words)
    }
}

fn parse(address: &str) -> Result<Url, Failed> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or((StatusCode::BAD_REQUEST, "Triumvir's proxy takes http and https addresses".into()))
}

fn unreachable(url: &Url, cause: impl fmt::Display) -> Failed {
    (
        StatusCode::BAD_GATEWAY,
        format!("Triumvir could not reach {}: {cause}", entry_for(url, false)),
    )
}

fn end_hop(headers: &mut HeaderMap) {
    OF_ONE_HOP.split(' ').for_each(|name| _ = headers.remove(name));
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    /// In its world, every name leads to this machine.
    fn proxy(hosts: &[String], env: &[(&str, String)]) -> Proxy {
        let env = env.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
        let mut proxy = Proxy::new(Network::of(hosts.into()).unwrap(), "setup.network", &env);
        proxy.resolver = |_| Box::pin(async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) });
        proxy
    }

    #[tokio::test]
    async fn a_name_leads_to_a_private_address_only_if_it_is_granted_as_such() {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = server.local_addr().unwrap().port();
        let [name, address] = ["mirror.test", "127.0.0.1"].map(|it| format!("{it}:{port}"));
        let private = format!("private:{name}");
        for (granted, lacking) in [
            (vec![address.clone()], Some(&name)),
            (vec!["private:mirror.test".into()], Some(&name)),
            (vec![name.clone()], Some(&private)),
            (vec![private.clone()], None),
            (vec![name.clone(), address], None),
        ] {
            let proxy = proxy(&granted, &[]);
            for _ in 0..2 {
                assert_eq!(proxy.connect(&name).await.is_err(), lacking.is_some(), "{granted:?}");
            }
            let refused = Vec::from_iter(proxy.take_refused().into_iter().map(|it| it.entry));
            assert_eq!(refused, Vec::from_iter(lacking.cloned()));
            assert_eq!(proxy.take_refused(), []);
        }
    }

    #[tokio::test]
    async fn the_users_own_proxy_gets_its_login_and_only_the_granted_hosts() {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = format!("http://me:dummy@{}", server.local_addr().unwrap());
        let hosts = ["private:a.test".into(), "b.test".into()];
        let proxy = proxy(&hosts, &[("https_proxy", upstream)]);
        for refused in ["b.test:443", "c.test:443"] {
            assert_eq!(proxy.connect(refused).await.unwrap_err().0, StatusCode::FORBIDDEN);
        }
        let answer = async {
            let (mut stream, mut head) = (server.accept().await.unwrap().0, Vec::new());
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap());
            }
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            String::from_utf8(head).unwrap()
        };
        let (opened, head) = tokio::join!(proxy.connect("a.test:443"), answer);
        assert!(opened.is_ok() && head.starts_with("CONNECT a.test:443 "), "{head}");
        assert!(head.contains("Basic bWU6ZHVtbXk="), "{head}");
    }
}
