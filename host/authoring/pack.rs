//! Makes a plugin of a manifest and of what any toolchain has built.

use std::path::{Path, PathBuf};

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_component::ComponentEncoder;

use crate::{
    error::{Error, Result},
    files,
    registry::{Catalog, MAX_PLUGIN_BYTES, Manifest, Plugin},
};

/// A `plugin.toml` that has been checked.
pub struct ManifestFile {
    pub manifest: Manifest,
    catalog: Catalog,
    text: String,
    /// `NAME.wasm`, beside it.
    pub output: PathBuf,
}

impl ManifestFile {
    pub fn read(catalog: Catalog, path: &Path) -> Result<Self> {
        let text = files::read_short_text(path).map_err(|cause| {
            Error::input(
                format!("cannot read {}: {cause}", path.display()),
                "run this in a plugin's folder; `triumvir plugin new` makes one",
            )
        })?;
        // A checkout with CRLF builds the same plugin.
        let text = text.replace("\r\n", "\n");
        let manifest = Manifest::parse(catalog, &text).map_err(|cause| {
            Error::input(format!("{}: {cause}", path.display()), "correct it and build again")
        })?;
        manifest.vet()?;
        let output = path.with_file_name(format!("{}.wasm", manifest.name));
        Ok(Self { manifest, catalog, text, output })
    }

    /// Writes the plugin to `output`. `built` is a component, or a core module that holds its WIT.
    pub fn pack(&self, built: Vec<u8>) -> Result<Plugin> {
        let label = format!("`{}`", self.manifest.name);
        let component = match wasmparser::Parser::is_core_wasm(&built) {
            true => wrap(&built).map_err(|cause| {
                Error::input(
                    format!("cannot make a component of the module for {label}: {cause:#}"),
                    "build a library, not a program, with the bindings that wit-bindgen makes of \
                     wit/, and with nothing that needs a browser",
                )
            })?,
            false => built,
        };
        let plugin = Plugin::assemble(self.catalog, &label, component, &self.text)?;
        plugin.vet()?;
        files::replace(&self.output, &plugin.bytes).map(|()| plugin)
    }

    /// The same, from a file.
    pub fn pack_file(&self, path: &Path) -> Result<Plugin> {
        self.pack(files::read_up_to(path, MAX_PLUGIN_BYTES).map_err(|cause| {
            let message = format!("cannot read the component {}: {cause}", path.display());
            Error::input(message, "give the .wasm file that your tools wrote")
        })?)
    }
}

/// The adapter turns WASI 0.1 into 0.2, and is left out of a module that calls none.
fn wrap(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    let encoder = ComponentEncoder::default().validate(true).module(module)?;
    encoder.adapter(ADAPTER_NAME, ADAPTER)?.encode()
}
