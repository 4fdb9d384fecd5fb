//! Finds what commands must be able to read: the system, and the toolchains on the user's `PATH`.
//!
//! Both back ends can only allow, so a folder that may hold a secret is never granted whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::ecosystems::needed;

const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store \
    /usr/local/bin /usr/local/sbin /usr/local/lib /usr/local/lib64 /usr/local/libexec \
    /usr/local/include /usr/local/share \
    /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage \
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs \
    /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf";

/// What is public in `/etc`. Even without capabilities, root could read all the rest.
const ETC: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf \
    group host.conf hosts ld.so.cache ld.so.conf ld.so.conf.d localtime mime.types nsswitch.conf \
    os-release passwd protocols resolv.conf services terminfo timezone";

/// The user's folders that no grant may contain.
pub struct PrivateFolders(Vec<PathBuf>);

impl PrivateFolders {
    pub fn new(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let both_names = |folder: PathBuf| folder.canonicalize().into_iter().chain([folder]);
        Self(folders.into_iter().flat_map(both_names).collect())
    }

    /// Whether `path` exists and can be shown without showing a private folder.
    pub fn allows(&self, path: &Path) -> bool {
        let is_clear = |real: PathBuf| !self.0.iter().any(|own| own.starts_with(&real));
        path.is_absolute() && path.canonicalize().is_ok_and(is_clear)
    }
}

pub fn system() -> Vec<PathBuf> {
    let named = SYSTEM.split_whitespace().chain(needed(|it| it.system));
    let mut paths: Vec<PathBuf> = named.map(PathBuf::from).collect();
    // Containers keep checkouts in /usr/src, and Cargo's credentials in /usr/local.
    paths.extend(children(Path::new("/usr"), |name| !matches!(name, "src" | "local" | "etc")));
    let prefixes: Vec<_> = needed(|it| it.etc_prefixes).chain(["ld-musl"]).collect();
    let is_public = |name: &str| {
        ETC.split_whitespace().any(|public| public == name)
            || prefixes.iter().any(|prefix| name.starts_with(prefix))
    };
    paths.extend(["/etc", "/usr/etc"].iter().flat_map(|etc| children(Path::new(etc), is_public)));
    paths
}

/// The folders of `search_path` outside `system`, and the toolchains that they belong to.
pub fn behind(
    search_path: &[PathBuf],
    system: &[PathBuf],
    private: &PrivateFolders,
) -> Vec<PathBuf> {
    let is_system = |path: &Path| system.iter().any(|folder| path.starts_with(folder));
    let mut found = BTreeSet::new();
    let mut roots = BTreeSet::new();
    let mut pending: Vec<PathBuf> = search_path.to_vec();
    let mut seen = BTreeSet::new();
    while let Some(bin) = pending.pop() {
        let is_distributions = is_system(&bin) && !bin.starts_with("/usr/local");
        let is_checkout = bin.join(".git").exists();
        if is_distributions || is_checkout || !private.allows(&bin) || !seen.insert(bin.clone()) {
            continue;
        }
        roots.extend(root_of(&bin, private));
        // Installers put links here: to a lone program, or into a toolchain of its own.
        for program in link_targets(&bin).filter(|program| !is_system(program)) {
            if program.starts_with(&bin) || roots.iter().any(|root| program.starts_with(root)) {
                continue;
            }
            match program.parent().filter(|bin| root_of(bin, private).is_some()) {
                Some(bin) => pending.push(bin.to_owned()),
                None => drop(found.insert(program)),
            }
        }
        found.insert(bin);
    }
    found.extend(roots.iter().flat_map(|root| contents(root)));
    found.into_iter().filter(|path| private.allows(path)).collect()
}

/// A toolchain, less the places where its own configuration and tokens are kept.
fn contents(root: &Path) -> Vec<PathBuf> {
    if root.join("shims").exists() {
        return vec![root.to_owned()];
    }
    children(root, |name| !name.starts_with('.') && !matches!(name, "etc" | "var" | "condarc"))
}

fn root_of(bin: &Path, private: &PrivateFolders) -> Option<PathBuf> {
    let root = bin.parent().filter(|root| private.allows(root))?;
    let has = |name: &str| root.join(name).exists();
    let is_version_manager = bin.ends_with("shims") && has("versions");
    let is_toolchain = needed(|it| it.toolchain_markers).any(has) && !has(".git");
    (is_version_manager || is_toolchain).then(|| root.to_owned())
}

fn link_targets(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .filter_map(|link| link.path().canonicalize().ok())
        .filter(|target| is_program(target))
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

fn children(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&wanted))
        .map(|entry| entry.path())
        .collect()
}
