//! `plugin sign` and `plugin push`.

use std::{
    io,
    path::{Path, PathBuf},
};

use clap::Args;
use serde_json::json;

use super::{Context, describe, fetcher, report};
use crate::{
    error::{Error, Result},
    files,
    registry::{Kept, Plugin, Reference, SigningKey},
};

#[derive(Debug, Args)]
pub struct Sign {
    /// The built plugin, which is signed in place
    file: PathBuf,
    /// An Ed25519 secret key in PEM; `-` reads it from standard input
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Create the key first
    #[arg(long)]
    new_key: bool,
}

impl Sign {
    pub fn run(self, context: &Context) -> Result<()> {
        let path = super::path(context, &self.file);
        let plugin = Plugin::read(context.env.imports.catalog, &path)?;
        plugin.vet()?;
        let key = self.key(context)?;
        let signed = key.sign(&plugin)?;
        files::replace(&path, &signed.bytes)?;
        let publisher = key.publisher();
        let text = format!("Signed {}", describe::identity(&signed, Some(&publisher)));
        report(context, &text, describe::to_json(&signed, json!({ "publisher": publisher })))
    }

    fn key(&self, context: &Context) -> Result<SigningKey> {
        let path = super::path(context, &self.key);
        let pem = match (self.key == Path::new("-"), self.new_key) {
            (true, true) => return Err(Error::input("a new key needs a file", "give --key FILE")),
            (false, true) => return SigningKey::create(&path),
            (true, false) => files::short_text(io::stdin()),
            (false, false) => files::read_short_text(&path),
        };
        SigningKey::parse(&pem.map_err(|cause| {
            Error::input(
                format!("cannot read the key {}: {cause}", self.key.display()),
                "check the path, or add --new-key to create it",
            )
        })?)
    }
}

#[derive(Debug, Args)]
pub struct Push {
    /// The built plugin
    file: PathBuf,
    /// oci://HOST/REPOSITORY[:TAG]; without a tag, the plugin's version, and `latest` if it is the highest release
    reference: String,
}

impl Push {
    pub async fn run(self, context: &Context) -> Result<()> {
        let reference = Reference::parse(&self.reference)?;
        let plugin = Plugin::read(context.env.imports.catalog, &super::path(context, &self.file))?;
        plugin.vet()?;
        let publisher = plugin.publisher()?;
        let pushed = fetcher(context).push(&plugin, &reference).await?;
        let references: Vec<_> = pushed.references.iter().map(Reference::to_string).collect();
        let mut text = format!(
            "Pushed {}  as:        {}\n",
            describe::identity(&plugin, publisher.as_deref()),
            references.join(", ")
        );
        let mut more = json!({ "publisher": publisher, "references": references });
        if let Some(kept) = pushed.kept {
            let (why, fields) = match kept {
                Kept::At(version) => (format!("stays at {version}"), json!({ "version": version })),
                Kept::Unread(cause) => (
                    format!("not moved, as it could not be read: {cause}"),
                    json!({ "error": cause }),
                ),
            };
            text += &format!("  latest:    {why}. To move it, push to {reference}:latest\n");
            more["latest_kept"] = fields;
        }
        report(context, &text, describe::to_json(&plugin, more))
    }
}
