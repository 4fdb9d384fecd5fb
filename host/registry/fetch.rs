//! Downloads, each with a size limit and a deadline.

use std::{path::PathBuf, time::Duration};

use anyhow::{anyhow, ensure};
use reqwest::{Client, Response, Url, redirect::Policy};

use super::{
    Catalog, Plugin,
    oci::{Pushed, Session},
    plugin::MAX_PLUGIN_BYTES,
    source::{Reference, Source, check_hop},
    text::printable,
};
use crate::error::{Error, Result};
use crate::files::too_large;
use crate::web::{client_builder, is_loopback};

const MAX_REDIRECTS: usize = 5;
const CONNECT_DEADLINE: Duration = Duration::from_secs(30);
/// For one request, from its first byte to the last of the answer.
const REQUEST_DEADLINE: Duration = Duration::from_secs(300);

/// Gets plugins from their sources, and publishes them.
pub struct Fetcher {
    catalog: Catalog,
    /// Docker's `config.json` and its like, in the order in which they are tried.
    credential_files: Vec<PathBuf>,
}

impl Fetcher {
    pub fn new(catalog: Catalog, credential_files: Vec<PathBuf>) -> Self {
        Self { catalog, credential_files }
    }

    /// With `pinned`, an OCI registry is asked for that digest, wherever its tag has moved since.
    pub async fn fetch(&self, source: &Source, pinned: Option<&str>) -> Result<Plugin> {
        let bytes = match source {
            Source::File(path) => return Plugin::read(self.catalog, path),
            Source::Url(url) => download(url, REQUEST_DEADLINE).await,
            Source::Oci(reference) => async { self.session(reference)?.pull(pinned).await }.await,
        };
        let bytes = bytes.map_err(|cause| failure("download", source, &cause))?;
        Plugin::parse(self.catalog, &source.to_string(), bytes.into())
    }

    pub async fn push(&self, plugin: &Plugin, reference: &Reference) -> Result<Pushed> {
        if reference.digest.is_some() {
            return Err(Error::input("cannot push to a digest", "give a tag, or neither"));
        }
        let pushed = async { self.session(reference)?.push(self.catalog, plugin).await }.await;
        pushed.map_err(|cause| failure("push to", &Source::Oci(reference.clone()), &cause))
    }

    fn session<'a>(&'a self, reference: &'a Reference) -> anyhow::Result<Session<'a>> {
        Session::new(reference, &self.credential_files, |url| client(url, REQUEST_DEADLINE))
    }
}

fn failure(action: &str, source: &Source, cause: &anyhow::Error) -> Error {
    let fix = match source {
        Source::Oci(reference) => format!(
            "check the reference and your connection; for a private registry, run `docker login {}`",
            reference.host
        ),
        _ => "check the address and your connection".into(),
    };
    Error::input(format!("could not {action} {source}: {}", printable(&format!("{cause:#}"))), fix)
}

fn client(first: &Url, deadline: Duration) -> anyhow::Result<Client> {
    let redirects = Policy::custom(|attempt| {
        let checked = match attempt.previous() {
            [.., from] if attempt.previous().len() <= MAX_REDIRECTS => {
                check_hop(from, attempt.url())
            }
            _ => Err(format!("more than {MAX_REDIRECTS} redirects")),
        };
        match checked {
            Ok(()) => attempt.follow(),
            Err(cause) => attempt.error(cause),
        }
    });
    let builder = client_builder()
        .redirect(redirects)
        .referer(false)
        .connect_timeout(CONNECT_DEADLINE)
        .timeout(deadline);
    // Through a proxy, plain http would leave the machine.
    Ok(if is_loopback(first) { builder.no_proxy() } else { builder }.build()?)
}

async fn download(url: &Url, deadline: Duration) -> anyhow::Result<Vec<u8>> {
    let response = client(url, deadline)?.get(url.clone()).send().await.map_err(without_url)?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    body(response, MAX_PLUGIN_BYTES).await
}

/// A redirect's address often holds a signed token, so it stays out of messages.
pub(super) fn without_url(error: reqwest::Error) -> anyhow::Error {
    anyhow!(error.without_url())
}

pub(super) async fn body(mut response: Response, limit: u64) -> anyhow::Result<Vec<u8>> {
    ensure!(response.content_length().is_none_or(|length| length <= limit), too_large(limit));
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(without_url)? {
        ensure!((bytes.len() + chunk.len()) as u64 <= limit, too_large(limit));
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use tokio::{io::AsyncWriteExt, net::TcpListener};

    use super::*;

    /// A server that sends `piece` for ever, as a body of unstated length.
    async fn endless(piece: &'static [u8], pause: Duration) -> Url {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.readable().await.unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            while stream.write_all(piece).await.is_ok() {
                tokio::time::sleep(pause).await;
            }
        });
        url.parse().unwrap()
    }

    #[tokio::test]
    async fn a_dripping_download_ends_at_the_deadline() {
        let url = endless(b".", Duration::from_millis(10)).await;
        let error = download(&url, Duration::from_millis(200)).await.unwrap_err();
        assert!(error.downcast_ref::<reqwest::Error>().unwrap().is_timeout(), "{error:#}");
    }

    #[tokio::test]
    async fn an_endless_body_ends_at_the_limit() {
        let url = endless(&[0; 1 << 16], Duration::ZERO).await;
        let response = client(&url, REQUEST_DEADLINE).unwrap().get(url).send().await.unwrap();
        let error = body(response, 1 << 20).await.unwrap_err();
        assert_eq!(error.to_string(), "it is larger than the limit of 1 MiB");
    }
}
