//! All that a file imports, at any depth, in an order in which it can be compiled.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use super::{
    Failure,
    header::{self, Name},
    lean::Lean,
    place::{Place, Tree},
    project::{Built, Library, Origin, Project},
    stale::BuiltModule,
};
use crate::{error::Error, events::Flaw, hash, pattern::pattern, text};

const MOST_MODULES: usize = 2_000;
const MOST_BYTES: usize = 128 << 20;
/// More of a package than this is for Lake to build, or to download.
const MOST_FETCHED: usize = 100;

pub struct Module<'a> {
    pub name: Name,
    pub path: PathBuf,
    pub source: String,
    pub library: &'a Library,
    /// A digest of all that its compiled form depends on.
    pub key: String,
    imports: Vec<Name>,
}

#[derive(Default)]
pub struct Imports<'a> {
    /// The modules to compile. Each imports only from the waves before its own.
    pub waves: Vec<Vec<Module<'a>>>,
    /// The built packages that any of them imports.
    pub packages: BTreeSet<String>,
    pub built: Vec<BuiltModule>,
    /// The modules that nothing has. Lean will say so.
    pub unknown: Vec<Name>,
}

enum Found<'a> {
    Installed,
    Source(Module<'a>),
    Built(&'a Built, BuiltModule),
    Unknown,
}

/// Looks for modules in each tree in turn.
pub struct Search<'a> {
    pub lean: &'a Lean<'a>,
    pub project: &'a Project,
    pub place: &'a Place<'a>,
    pub trees: Vec<Tree<'a>>,
}

impl<'a> Imports<'a> {
    /// Whether all of them come with Lean.
    pub fn are_installed(&self) -> bool {
        self.waves.is_empty() && self.packages.is_empty()
    }

    /// A context that only imports, with each module to compile replaced by its own imports.
    pub fn without_sources(&self, context: &str) -> Option<String> {
        let is_header =
            |it: &&str| pattern!(r"^\s*(?:$|--|module\s*$|(?:public )?import )").is_match(it);
        let rest: Vec<_> = context.lines().filter(|line| !is_header(line)).collect();
        if self.waves.is_empty() || !rest.iter().all(|line| line.starts_with("universe ")) {
            return None;
        }
        let mut all = BTreeSet::from_iter(header::imports(context));
        all.extend(self.modules().flat_map(|it| it.imports.iter().cloned()));
        self.modules().for_each(|it| _ = all.remove(&it.name));
        Some(all.iter().map(Name::import).collect::<String>() + &rest.join("\n"))
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module<'a>> {
        self.waves.iter().flatten()
    }
}

impl<'a> Search<'a> {
    pub fn imports_of(&self, source: &str) -> Result<Imports<'a>, Failure> {
        let (mut imports, mut waiting) = (Imports::default(), Vec::new());
        let (mut keys, mut seen) = (BTreeMap::new(), BTreeSet::new());
        let (mut pending, mut bytes) = (header::imports(source), 0);
        let packages = self.project.built.iter().map(|it| (&it.folder, &it.revision));
        let packages = hash::digest(format!("{:?}", Vec::from_iter(packages)).as_bytes());
        while let Some(name) = pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let key = match self.find(&name)? {
                Found::Source(module) => {
                    bytes += module.source.len();
                    pending.extend(module.imports.iter().cloned());
                    waiting.push(module);
                    self.check_size(&waiting, bytes)?;
                    continue;
                }
                Found::Built(package, module) => {
                    let source = module.source.as_ref().and_then(|it| Tree::Disk.read(it).ok()?);
                    pending.extend(header::imports(&source.unwrap_or_default()));
                    let file = fs::metadata(&module.compiled).ok();
                    let stamp = file.map(|it| (it.len(), it.modified().ok()));
                    imports.packages.insert(package.name.clone());
                    imports.built.push(module);
                    format!("{stamp:?} {packages}")
                }
                Found::Installed => String::new(),
                Found::Unknown => {
                    imports.unknown.push(name.clone());
                    // The user's own LEAN_PATH may have it, and nothing shows when that changes.
                    fastrand::u128(..).to_string()
                }
            };
            keys.insert(name, key);
        }

        while !waiting.is_empty() {
            let is_ready = |it: &mut Module| it.imports.iter().all(|name| keys.contains_key(name));
            let mut wave: Vec<_> = waiting.extract_if(.., is_ready).collect();
            if wave.is_empty() {
                let names: Vec<_> = waiting.iter().map(|it| it.name.to_string()).collect();
                let says = format!("The imports among {} form a cycle.", text::some(&names));
                return Err(Failure::rejected(Flaw::Compile, &says));
            }
            for Module { name, source, library, key, imports, .. } in &mut wave {
                let below: Vec<_> = imports.iter().map(|name| &keys[name]).collect();
                let all = (self.lean.identity(), &name, &source, &library.arguments, below);
                *key = hash::digest(format!("{all:?}").as_bytes());
                keys.insert(name.clone(), key.clone());
            }
            imports.waves.push(wave);
        }
        Ok(imports)
    }

    fn check_size(&self, modules: &[Module], bytes: usize) -> Result<(), Failure> {
        if modules.len() > MOST_MODULES || bytes > MOST_BYTES {
            let most = format!("{MOST_MODULES} modules, or {} MiB of them", MOST_BYTES >> 20);
            return Err(Failure::rejected(Flaw::Limit, &format!("It imports more than {most}.")));
        }
        let mut fetched = modules.iter().filter(|it| it.library.origin == Origin::Fetched);
        fetched.nth(MOST_FETCHED).map_or(Ok(()), |module| Err(self.unbuilt(&module.name)))
    }

    fn find(&self, name: &Name) -> Result<Found<'a>, Failure> {
        let (project, file) = (self.project, name.file("lean"));
        let claimants = || project.libraries.iter().filter(|library| library.claims(name));
        let in_package = || {
            let built = claimants().filter(|it| it.origin == Origin::Built);
            built.map(|it| it.folder.join(&file)).find(|path| path.is_file())
        };
        let is_installed = self.lean.has(name.root());
        for &tree in &self.trees {
            for library in claimants().filter(|it| it.origin != Origin::Built) {
                let path = library.folder.join(&file);
                let tree = if library.origin == Origin::Own { tree } else { Tree::Disk };
                let refuse = |why: &str| {
                    Failure::rejected(Flaw::Compile, &format!("{}: {why}.", self.place.show(&path)))
                };
                let Some(source) = tree.read(&path).map_err(|cause| refuse(&cause))? else {
                    continue;
                };
                if !is_installed {
                    let (name, key, imports) =
                        (name.clone(), String::new(), header::imports(&source));
                    return Ok(Found::Source(Module { name, path, source, library, key, imports }));
                }
                if library.is_declared() {
                    return Err(refuse(&format!("it would replace Lean's own `{}`", name.root())));
                }
            }
            if is_installed {
                return Ok(Found::Installed);
            }
            for package in &project.built {
                let (name, compiled) = (name.clone(), package.folder.join(name.file("olean")));
                if compiled.is_file() {
                    let source = in_package();
                    return Ok(Found::Built(package, BuiltModule { name, compiled, source }));
                }
            }
        }
        if in_package().is_some() {
            return Err(self.unbuilt(name));
        }
        match project.lacks.first() {
            Some(lack) if claimants().next().is_none() => {
                Err(lack.clone().prefixed(&format!("`{name}` cannot be imported")).into())
            }
            _ => Ok(Found::Unknown),
        }
    }

    pub fn unbuilt(&self, name: &Name) -> Failure {
        let fix = format!(
            "run `lake build {name}` in {}; for Mathlib, run `lake exe cache get` first",
            self.project.folder
        );
        Error::input(
            format!(
                "`{name}` is in a package, and Lake has not built it as it is now, with this Lean"
            ),
            fix,
        )
        .into()
    }
}
