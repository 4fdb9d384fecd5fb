//! Keeps `latest` at a repository's highest release, in whatever order versions are pushed.

use anyhow::{Context, Result};
use reqwest::{Method, StatusCode, header::ACCEPT};
use semver::Version;

use super::{ImageManifest, MANIFEST_TYPE, MAX_JSON_BYTES, Session, VERSION_NOTE, succeeded};
use crate::registry::{Catalog, Plugin, fetch::body, text::printable};

/// Why `latest` was not moved.
pub enum Kept {
    /// It names this version, which outranks the pushed one.
    At(String),
    /// It may name a higher one, for all that could be learnt.
    Unread(String),
}

impl Session<'_> {
    /// Why the plugin should not become `latest`, if it should not.
    pub(super) async fn keeps_latest(&mut self, catalog: Catalog, plugin: &Plugin) -> Option<Kept> {
        let outranks = async {
            let (pushed, latest) = (Version::parse(&plugin.manifest.version), self.latest(catalog));
            let pushed = pushed.map_err(anyhow::Error::msg)?;
            anyhow::Ok(latest.await?.filter(|latest| outranks(latest, &pushed)))
        };
        match outranks.await {
            Ok(latest) => latest.map(|version| Kept::At(version.to_string())),
            Err(cause) => Some(Kept::Unread(printable(&format!("{cause:#}")))),
        }
    }

    /// The version that `latest` names, if there is such a tag.
    async fn latest(&mut self, catalog: Catalog) -> Result<Option<Version>> {
        let url = self.base.join("manifests/latest")?;
        let response = self.send(Method::GET, url, |it| it.header(ACCEPT, MANIFEST_TYPE)).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let manifest = body(succeeded(response).await?, MAX_JSON_BYTES).await?;
        let manifest: ImageManifest =
            serde_json::from_slice(&manifest).context("it is not a Wasm artifact")?;
        let layer = manifest.layer()?;
        // Other tools push without the note.
        let version = match manifest.annotations[VERSION_NOTE].as_str() {
            Some(noted) if Version::parse(noted).is_ok() => noted.to_owned(),
            _ => {
                let bytes = self.pull(Some(layer)).await?;
                Plugin::parse(catalog, "latest", bytes.into())?.manifest.version
            }
        };
        Version::parse(&version).map(Some).map_err(anyhow::Error::msg)
    }
}

/// Any release outranks any pre-release. Builds of one version are equals.
fn outranks(one: &Version, other: &Version) -> bool {
    one.pre.is_empty().cmp(&other.pre.is_empty()).then(one.cmp_precedence(other)).is_gt()
}
