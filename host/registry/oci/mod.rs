//! Pull and push in the Wasm OCI artifact layout.
//!
//! The OCI client crates read manifests and errors without a size limit and build their own HTTP
//! client, so these few requests are made directly.

mod auth;
mod latest;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode, Url,
    header::{ACCEPT, CONTENT_TYPE, LOCATION},
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::auth::Authorization;
pub use self::latest::Kept;
use super::{
    Catalog, Plugin,
    fetch::{body, without_url},
    lock::is_sha256,
    plugin::{MAX_PLUGIN_BYTES, outline},
    source::{Reference, check_hop},
};
use crate::{hash::digest, web::is_loopback};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const VERSION_NOTE: &str = "org.opencontainers.image.version";
/// For manifests, tokens and errors.
const MAX_JSON_BYTES: u64 = 1 << 20;

/// A conversation with a registry about one repository.
pub(super) struct Session<'a> {
    reference: &'a Reference,
    credential_files: &'a [PathBuf],
    client: Client,
    /// Ends in `/v2/REPOSITORY/`.
    base: Url,
    authorization: Option<Authorization>,
    /// Why a credential helper gave nothing. It matters only if the registry refuses.
    helper_failure: Option<String>,
}

#[derive(Deserialize)]
struct ImageManifest {
    config: Descriptor,
    layers: Vec<Descriptor>,
    #[serde(default)]
    annotations: Value,
}

impl ImageManifest {
    /// The digest of its component.
    fn layer(&self) -> Result<&str> {
        match (self.config.media_type.as_str(), &self.layers[..]) {
            (CONFIG_TYPE, [layer]) if layer.media_type == LAYER_TYPE => {
                let hex = layer.digest.strip_prefix("sha256:").filter(|hex| is_sha256(hex));
                hex.context("its layer has no SHA-256 digest")
            }
            _ => bail!("it is not a Wasm artifact with one {LAYER_TYPE} layer"),
        }
    }
}

/// What a push came to.
pub struct Pushed {
    /// Those that now name the plugin.
    pub references: Vec<Reference>,
    /// Why `latest` is not among them, if no tag was given.
    pub kept: Option<Kept>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
}

impl<'a> Session<'a> {
    pub fn new(
        reference: &'a Reference,
        credential_files: &'a [PathBuf],
        client: impl FnOnce(&Url) -> Result<Client>,
    ) -> Result<Self> {
        let host = match reference.host.as_str() {
            "docker.io" => "registry-1.docker.io",
            host => host,
        };
        let url = |scheme| Url::parse(&format!("{scheme}://{host}/v2/{}/", reference.repository));
        let base = if is_loopback(&url("https")?) { url("http")? } else { url("https")? };
        Ok(Self {
            reference,
            credential_files,
            client: client(&base)?,
            base,
            authorization: None,
            helper_failure: None,
        })
    }

    pub async fn pull(&mut self, pinned: Option<&str>) -> Result<Vec<u8>> {
        let layer = match pinned {
            Some(layer) => layer.to_owned(),
            None => self.layer().await?,
        };
        let url = self.base.join(&format!("blobs/sha256:{layer}"))?;
        let response = self.send(Method::GET, url, |request| request).await?;
        let bytes = body(succeeded(response).await?, MAX_PLUGIN_BYTES).await?;
        ensure!(
            digest(&bytes) == layer,
            "the registry sent a layer that does not match its digest"
        );
        Ok(bytes)
    }

    /// The digest of the component that the reference names.
    async fn layer(&mut self) -> Result<String> {
        let Reference { tag, digest: pinned, .. } = self.reference;
        let name = pinned.as_deref().or(tag.as_deref()).unwrap_or("latest");
        let url = self.base.join(&format!("manifests/{name}"))?;
        let response = self.send(Method::GET, url, |it| it.header(ACCEPT, MANIFEST_TYPE)).await?;
        let bytes = body(succeeded(response).await?, MAX_JSON_BYTES).await?;
        ensure!(
            pinned.as_ref().is_none_or(|pinned| *pinned == address(&bytes)),
            "the registry sent a manifest that does not match its digest"
        );
        let manifest: ImageManifest =
            serde_json::from_slice(&bytes).context("it is not a Wasm artifact")?;
        manifest.layer().map(Into::into)
    }

    /// Publishes under the reference's tag, or else under the version and, if that is due, `latest`.
    pub async fn push(&mut self, catalog: Catalog, plugin: &Plugin) -> Result<Pushed> {
        let about = &plugin.manifest;
        let outline = outline(&about.name, &plugin.bytes)?;
        let config = json!({
            "created": jiff::Timestamp::now(),
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [format!("sha256:{}", plugin.digest)],
            "component": { "imports": outline.imports, "exports": outline.functions },
        });
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self.upload(CONFIG_TYPE, config.to_string().as_bytes()).await?,
            "layers": [self.upload(LAYER_TYPE, &plugin.bytes).await?],
            "annotations": {
                "org.opencontainers.image.title": about.name,
                VERSION_NOTE: about.version,
                "org.opencontainers.image.description": about.description,
            },
        });
        // A tag cannot hold `+`.
        let first = self.reference.tag.clone().unwrap_or_else(|| about.version.replace('+', "_"));
        let mut pushed = Pushed { references: vec![self.tag(first, &manifest).await?], kept: None };
        if self.reference.tag.is_none() {
            // Only now, since some registries tell nothing of a repository that is not there yet.
            pushed.kept = self.keeps_latest(catalog, plugin).await;
            if pushed.kept.is_none() {
                pushed.references.push(self.tag("latest".into(), &manifest).await?);
            }
        }
        Ok(pushed)
    }

    async fn tag(&mut self, tag: String, manifest: &Value) -> Result<Reference> {
        let url = self.base.join(&format!("manifests/{tag}"))?;
        self.put(url, MANIFEST_TYPE, manifest.to_string().as_bytes()).await?;
        Ok(Reference { tag: Some(tag), ..self.reference.clone() })
    }

    /// Uploads a blob and returns its descriptor.
    async fn upload(&mut self, media_type: &str, bytes: &[u8]) -> Result<Value> {
        let start = self.base.join("blobs/uploads/")?;
        let response = self.send(Method::POST, start, |it| it.header("content-length", 0)).await?;
        let response = succeeded(response).await?;
        let location = response.headers().get(LOCATION).context("no upload address was given")?;
        let mut url = response.url().join(location.to_str()?)?;
        check_hop(&self.base, &url).map_err(anyhow::Error::msg).context("bad upload address")?;
        let digest = address(bytes);
        url.query_pairs_mut().append_pair("digest", &digest);
        self.put(url, "application/octet-stream", bytes).await?;
        Ok(json!({ "mediaType": media_type, "digest": digest, "size": bytes.len() }))
    }

    async fn put(&mut self, url: Url, content_type: &str, bytes: &[u8]) -> Result<()> {
        let fill = |it: RequestBuilder| it.header(CONTENT_TYPE, content_type).body(bytes.to_vec());
        succeeded(self.send(Method::PUT, url, fill).await?).await.map(drop)
    }

    /// Sends a request, and once more after answering a challenge from the registry itself.
    async fn send(
        &mut self,
        method: Method,
        url: Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let attempt = |session: &Self| {
            let request = fill(session.client.request(method.clone(), url.clone()));
            match &session.authorization {
                Some(known) if url.origin() == session.base.origin() => known.add_to(request),
                _ => request,
            }
            .send()
        };
        let response = attempt(self).await.map_err(without_url)?;
        let ours = response.url().origin() == self.base.origin();
        if response.status() != StatusCode::UNAUTHORIZED || !ours {
            return Ok(response);
        }
        let actions = if method == Method::GET { "pull" } else { "pull,push" };
        let answered = async {
            self.authorization = Some(self.authorize(&response, actions).await?);
            let response = attempt(self).await.map_err(without_url)?;
            match response.status() {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => succeeded(response).await,
                _ => Ok(response),
            }
        };
        answered.await.map_err(|error| match self.helper_failure.take() {
            Some(failure) => error.context(failure),
            None => error,
        })
    }
}

fn address(bytes: &[u8]) -> String {
    format!("sha256:{}", digest(bytes))
}

/// Turns a refusal into an error, with the registry's reason if it gave one.
async fn succeeded(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let text = body(response, MAX_JSON_BYTES).await.unwrap_or_default();
    let answer: Value = serde_json::from_slice(&text).unwrap_or_default();
    match answer["errors"][0]["message"].as_str() {
        Some(reason) => bail!("the registry answered {status}: {reason}"),
        None => bail!("the registry answered {status}"),
    }
}
