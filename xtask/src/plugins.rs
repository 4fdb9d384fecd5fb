//! Builds the agents in `plugins/` into the components that are committed.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use wasm_encoder::{CustomSection, Section};
use wit_component::ComponentEncoder;

use crate::tree::{self, root};

const TARGET: &str = "wasm32-unknown-unknown";
const TOOLCHAIN_VARIABLE: &str = "TRIUMVIR_WASM_TOOLCHAIN";
const MANIFEST_SECTION: &str = "triumvir-manifest";
const DIGEST_FILE: &str = "host/bundled/sources.sha256";
const SDK: &str = "host/authoring/sdk/rust";
/// The test guest. It gets no manifest, because each test appends its own.
const PROBE: &str = "probe";
/// The test guest again, with each of its features.
const VARIANTS: [(&str, &str); 2] =
    [("team", "tests/fixtures/teammate.wasm"), ("wasi", "tests/fixtures/wasi-probe.wasm")];

pub fn build() -> Result<()> {
    let digest = sources_digest()?;
    let names = names()?;
    let modules = compile(&names, "")?;
    for name in &names {
        wrap(&modules, name, &component_path(name))?;
    }
    for (feature, path) in VARIANTS {
        wrap(&compile(&[PROBE.into()], feature)?, PROBE, path)?;
    }
    Ok(fs::write(root().join(DIGEST_FILE), digest)?)
}

/// Makes a core module a component, and writes that to `path`.
fn wrap(modules: &Path, name: &str, path: &str) -> Result<()> {
    let module = modules.join(format!("triumvir_{}.wasm", name.replace('-', "_")));
    let module = fs::read(&module).with_context(|| format!("reading {}", module.display()))?;
    let mut component = ComponentEncoder::default().validate(true).module(&module)?.encode()?;
    if name != PROBE {
        manifest_section(name)?.append_to(&mut component);
    }
    fs::write(root().join(path), &component).with_context(|| format!("writing {path}"))?;
    println!("{path}: {} KiB", component.len().div_ceil(1024));
    Ok(())
}

/// The probe, and every crate in `plugins/` that has a manifest. The rest are libraries.
fn names() -> Result<Vec<String>> {
    let files = tree::files("plugins")?;
    let crates =
        files.iter().filter_map(|p| p.strip_prefix("plugins/")?.strip_suffix("/plugin.toml"));
    Ok(crates.chain([PROBE]).map(str::to_owned).collect())
}

fn component_path(name: &str) -> String {
    let folder = if name == PROBE { "tests/fixtures" } else { "host/bundled" };
    format!("{folder}/{name}.wasm")
}

fn manifest_section(name: &str) -> Result<CustomSection<'static>> {
    let manifest = tree::read(&format!("plugins/{name}/plugin.toml"))?;
    Ok(CustomSection { name: MANIFEST_SECTION.into(), data: manifest.into_bytes().into() })
}

/// Compiles the core modules, and gives the folder that holds them.
fn compile(names: &[String], features: &str) -> Result<PathBuf> {
    let sysroot = toolchain()?;
    let target_dir = root().join("target/plugins");
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let sources = cargo_home.context("set CARGO_HOME")?.join("registry/src");

    // Panic messages hold source paths, which must not differ between machines. A registry's
    // folder is named after its address, so that goes too. The last matching prefix wins.
    let remap = |from: &Path, to| format!("--remap-path-prefix={}={to}", from.display());
    let mut flags = vec![remap(root(), "/triumvir")];
    for registry in fs::read_dir(&sources).with_context(|| format!("listing {sources:?}"))? {
        flags.push(remap(&registry?.path(), "/crates"));
    }

    let status = Command::new(sysroot.join("bin/cargo"))
        .current_dir(root())
        .args(["build", "--locked", "--profile", "plugin", "--target", TARGET, "--target-dir"])
        .arg(&target_dir)
        .args(names.iter().map(|name| format!("--package=triumvir-{name}")))
        .args(["--features", features])
        .env("RUSTC", sysroot.join("bin/rustc"))
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .status()
        .with_context(|| format!("running the cargo of {}", sysroot.display()))?;
    ensure!(status.success(), "the plugins did not compile");
    Ok(target_dir.join(TARGET).join("plugin"))
}

/// The folder of a toolchain that has the wasm target: the one in use, or else the one named.
pub fn toolchain() -> Result<PathBuf> {
    let output =
        Command::new("rustc").args(["--print", "sysroot"]).output().context("running rustc")?;
    let current = PathBuf::from(String::from_utf8(output.stdout)?.trim());
    let named = env::var_os(TOOLCHAIN_VARIABLE).map(PathBuf::from);
    let has_target = |sysroot: &PathBuf| sysroot.join("lib/rustlib").join(TARGET).is_dir();
    let Some(sysroot) = [current].into_iter().chain(named).find(has_target) else {
        bail!(
            "no Rust toolchain has the {TARGET} target.\n\
             Run `rustup target add {TARGET}`, or set {TOOLCHAIN_VARIABLE} to the folder (the one \
             that holds bin/ and lib/) of a toolchain that has it. Without rustup, this makes one:\n  \
             micromamba create -p DIR -c conda-forge rust rust-std-{TARGET}"
        );
    };
    Ok(std::path::absolute(sysroot)?)
}

fn sources_digest() -> Result<String> {
    let mut digest = Sha256::new();
    let sources = [tree::files("plugins")?, tree::files(SDK)?, tree::files("wit")?].concat();
    for path in sources.into_iter().filter(|path| !path.ends_with("/tests.rs")) {
        let text = tree::read(&path)?;
        digest.update(format!("{path}\0{}\0{text}", text.len()));
    }
    Ok(hex::encode(digest.finalize()) + "\n")
}

#[cfg(test)]
mod tests {
    use wit_component::DecodedWasm;

    use super::*;

    fn component(name: &str) -> Vec<u8> {
        fs::read(root().join(component_path(name))).unwrap()
    }

    #[test]
    fn the_committed_components_are_fresh() {
        assert_eq!(
            tree::read(DIGEST_FILE).unwrap(),
            sources_digest().unwrap(),
            "plugins/, {SDK}/ or wit/ changed: run `cargo xtask plugins` and commit what it writes"
        );
    }

    #[test]
    fn each_agent_carries_its_manifest_and_imports_only_what_that_asks_for() {
        for name in names().unwrap().iter().filter(|name| *name != PROBE) {
            let (component, manifest) = (component(name), manifest_section(name).unwrap());
            assert!(component.ends_with(&manifest.data), "{name}");
            let manifest = String::from_utf8_lossy(&manifest.data);

            let DecodedWasm::Component(resolve, world) = wit_component::decode(&component).unwrap()
            else {
                panic!("{name} is not a component");
            };
            for key in resolve.worlds[world].imports.keys() {
                let import = resolve.name_world_key(key);
                let interface =
                    import.strip_prefix("triumvir:agent/").and_then(|i| i.split('@').next());
                let allowed = match interface {
                    Some("types" | "briefing" | "log" | "field") => true,
                    Some("workspace") => manifest.contains("\nread = "),
                    Some(capability) => manifest.contains(&format!("\n{capability} = ")),
                    None => matches!(import.as_str(), "carrier" | "report"),
                };
                assert!(allowed, "{name} imports {import}");
            }
        }
    }
}
