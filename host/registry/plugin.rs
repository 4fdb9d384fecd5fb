//! A component that has been read and found to be an agent that this host can run.

use std::{borrow::Cow, fmt, path::Path};

use wasmparser::Parser;

use super::{
    Catalog, Manifest, Restriction, WIT_VERSION,
    component::{MANIFEST_SECTION, Outline, Section, append_section},
    permissions::{Permission, PermissionDiff},
    signature::SECTION as SIGNATURE_SECTION,
    text::printable,
    wit::check_version,
};
use crate::{
    error::{Error, Result},
    events::Grant,
    files,
    hash::digest,
};

/// The largest plugin that is read or downloaded. One in Python is about 18 MiB.
pub const MAX_PLUGIN_BYTES: u64 = 128 << 20;

/// Linked for every plugin, because language runtimes import them whether used or not.
const WASI_PACKAGES: &[&str] = &[
    "wasi:cli",
    "wasi:clocks",
    "wasi:filesystem",
    "wasi:http",
    "wasi:io",
    "wasi:random",
    "wasi:sockets",
];

const REBUILD: &str = "build it with `triumvir plugin build`";

#[derive(Clone)]
pub struct Plugin {
    pub manifest: Manifest,
    /// The SHA-256 of `bytes`, in lower-case hexadecimal.
    pub digest: String,
    /// Held in memory, so that replacing the file changes nothing for a run under way.
    pub bytes: Cow<'static, [u8]>,
    /// What the user withholds from the installed plugins of this name.
    pub restriction: Restriction,
}

impl Plugin {
    /// Checks a component's outline, without compiling it. `label` names it in messages.
    pub fn parse(catalog: Catalog, label: &str, bytes: Cow<'static, [u8]>) -> Result<Self> {
        Self::parse_for(catalog, WIT_VERSION, label, bytes)
    }

    /// As [`parse`](Self::parse), for a host whose newest WIT is `host`.
    pub(super) fn parse_for(
        catalog: Catalog,
        host: &str,
        label: &str,
        bytes: Cow<'static, [u8]>,
    ) -> Result<Self> {
        let outline = outline(label, &bytes)?;
        // First, because another version's manifest may not parse either.
        agent_imports(&outline).try_for_each(|(_, version)| check_version(label, version, host))?;
        let manifest = manifest(catalog, label, &outline)?;
        check_shape(catalog, label, &outline)?;
        Ok(Self { manifest, digest: digest(&bytes), bytes, restriction: Restriction::default() })
    }

    /// Makes a plugin of a component, in place of any manifest and signature that it has.
    pub fn assemble(
        catalog: Catalog,
        label: &str,
        mut component: Vec<u8>,
        manifest: &str,
    ) -> Result<Self> {
        let is_old =
            |section: &Section| [MANIFEST_SECTION, SIGNATURE_SECTION].contains(&section.name);
        let old = outline(label, &component)?.custom.into_iter().filter(is_old);
        for range in Vec::from_iter(old.map(|section| section.range)).into_iter().rev() {
            component.drain(range);
        }
        append_section(&mut component, MANIFEST_SECTION, manifest.as_bytes());
        Self::parse(catalog, label, component.into())
    }

    /// Reads a component from a file.
    pub fn read(catalog: Catalog, path: &Path) -> Result<Self> {
        let label = printable(&path.to_string_lossy());
        let bytes = files::read_up_to(path, MAX_PLUGIN_BYTES).map_err(|cause| {
            Error::input(
                format!("cannot read the plugin {label}: {cause}"),
                "give a .wasm file, an https:// address or an oci:// reference",
            )
        })?;
        Self::parse(catalog, &label, bytes.into())
    }

    /// Its manifest, less what the user withholds.
    pub fn allowed(&self) -> Manifest {
        self.restriction.apply(&self.manifest)
    }

    /// What it asks for and is not allowed in full.
    pub fn withheld(&self) -> Vec<Permission> {
        PermissionDiff::between(&self.manifest.permissions(), &self.allowed().permissions()).dropped
    }

    /// The interfaces of `triumvir:agent` that the component imports. WASI's way to send a request
    /// counts as `http`.
    pub fn interfaces(&self) -> Result<Vec<&str>> {
        let outline = outline(&self.manifest.name, &self.bytes)?;
        let mut interfaces: Vec<_> = agent_imports(&outline).map(|it| it.0).collect();
        let sends = outline.imports.iter().any(|it| it.starts_with("wasi:http/outgoing-handler@"));
        if sends && !interfaces.contains(&Grant::HTTP) {
            interfaces.push(Grant::HTTP);
        }
        Ok(interfaces)
    }

    /// The version of `triumvir:agent` that it was built for.
    pub fn wit_version(&self) -> &str {
        let outline = Outline::read(&self.bytes).unwrap_or_default();
        agent_imports(&outline).next().map_or(WIT_VERSION, |(_, version)| version)
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plugin")
            .field("manifest", &self.manifest)
            .field("digest", &self.digest)
            .finish_non_exhaustive()
    }
}

/// The package, interface and version in `triumvir:agent/log@0.1.0`.
fn split(import: &str) -> Option<(&str, &str, &str)> {
    let (path, version) = import.split_once('@').unwrap_or((import, "(unversioned)"));
    let (package, interface) = path.split_once('/')?;
    Some((package, interface, version))
}

/// The interface and version of each import from `triumvir:agent`.
fn agent_imports<'a>(outline: &Outline<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let imports = outline.imports.iter().filter_map(|import| split(import));
    imports
        .filter(|it| it.0 == "triumvir:agent")
        .map(|(_, interface, version)| (interface, version))
}

pub(super) fn outline<'a>(label: &str, bytes: &'a [u8]) -> Result<Outline<'a>> {
    if Parser::is_core_wasm(bytes) {
        return Err(Error::input(
            format!("plugin {label} is a core WebAssembly module, not a component"),
            REBUILD,
        ));
    }
    if !Parser::is_component(bytes) {
        return Err(Error::input(
            format!("plugin {label} is not a WebAssembly component"),
            "give the .wasm file that `triumvir plugin build` wrote",
        ));
    }
    Outline::read(bytes).map_err(|cause| {
        Error::input(
            format!("plugin {label} is truncated or damaged: {cause}"),
            "download or build it again",
        )
    })
}

fn manifest(catalog: Catalog, label: &str, outline: &Outline) -> Result<Manifest> {
    let parsed = match outline.sections(MANIFEST_SECTION)[..] {
        [] => {
            return Err(Error::input(
                format!("plugin {label} has no manifest (the `{MANIFEST_SECTION}` section)"),
                format!("{REBUILD}, or give it one with `triumvir plugin pack`"),
            ));
        }
        [one] => str::from_utf8(one.data)
            .map_err(|e| e.to_string())
            .and_then(|it| Manifest::parse(catalog, it)),
        _ => Err("there is more than one".into()),
    };
    parsed.map_err(|cause| {
        Error::input(
            format!("plugin {label} has a bad manifest: {cause}"),
            format!("correct its plugin.toml and {REBUILD}"),
        )
    })
}

fn check_shape(catalog: Catalog, label: &str, outline: &Outline) -> Result<()> {
    let provided = |import: &str| match split(import) {
        Some(("triumvir:agent", interface, _)) => {
            interface == "types" || catalog.iter().any(|it| it.interface == interface)
        }
        Some((package, _, version)) => {
            WASI_PACKAGES.contains(&package) && version.starts_with("0.2.")
        }
        None => false,
    };
    if let Some(import) = outline.imports.iter().find(|import| !provided(import)) {
        return Err(Error::input(
            format!("plugin {label} imports `{}`, which no agent is given", printable(import)),
            format!("{REBUILD}; agents get triumvir:agent, and WASI 0.2"),
        ));
    }
    if !outline.functions.contains(&"run") {
        return Err(Error::input(
            format!("plugin {label} does not export the function `run`"),
            "start from `triumvir plugin new`, which implements the `agent` world",
        ));
    }
    Ok(())
}
