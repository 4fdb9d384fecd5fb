//! A Lake project's libraries and packages: where each module that is imported comes from.

use std::{
    collections::{HashSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use super::{
    header::Name,
    lakefile::{Lakefile, Manifest, Requirement},
    lean::Lean,
    place::{Place, Tree, joined},
};
use crate::{
    error::{Error, ErrorKind, Result},
    files, text,
};

const MOST_PACKAGES: usize = 200;
const BUILT: &str = ".lake/build/lib/lean";

#[derive(Default)]
pub struct Project {
    /// As it is shown.
    pub folder: String,
    /// For a file that is in no library.
    pub arguments: Vec<String>,
    pub libraries: Vec<Library>,
    pub built: Vec<Built>,
    /// Why a package cannot be used. That matters only if an import is not found.
    pub lacks: Vec<Error>,
}

/// A folder of modules' sources.
pub struct Library {
    pub folder: PathBuf,
    /// Absent for a folder with no lakefile, which may hold any module.
    roots: Option<Vec<Name>>,
    pub arguments: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The project, or a package that it names by its path.
    Own,
    /// The same, but outside the repository or in a submodule, so no commit has it.
    Beside,
    /// A package that Lake has fetched, and not built.
    Fetched,
    /// One that it has built too. Its sources are never compiled.
    Built,
}

/// The compiled modules of a package that Lake has fetched.
pub struct Built {
    pub name: String,
    pub folder: PathBuf,
    pub revision: String,
}

impl Library {
    pub fn is_declared(&self) -> bool {
        self.roots.is_some()
    }

    pub fn claims(&self, module: &Name) -> bool {
        self.roots.as_ref().is_none_or(|roots| roots.iter().any(|root| module.is_under(root)))
    }

    pub fn name_of(&self, file: &Path) -> Option<Name> {
        let inside = file.strip_prefix(&self.folder).ok()?.with_extension("");
        let name = Name::of(inside.iter().map(|part| part.to_string_lossy().into()).collect())?;
        (self.is_declared() && self.claims(&name)).then_some(name)
    }
}

impl Project {
    /// Without a lakefile, modules are named from the file's folder, or from one above it.
    pub fn of_folders(place: &Place) -> Self {
        let above = place.folder.ancestors().skip(1).take_while(|it| it.starts_with(place.top));
        let library = |folder: &Path| Library {
            folder: folder.into(),
            roots: None,
            arguments: Vec::new(),
            origin: Origin::Own,
        };
        let libraries = [place.folder.as_path()].into_iter().chain(above).map(library).collect();
        Self { libraries, ..Self::default() }
    }

    pub async fn open(
        lean: &Lean<'_>,
        place: &Place<'_>,
        folder: &Path,
        with_packages: bool,
    ) -> Result<Self> {
        let lakefile = read_lakefile(lean, place, place.base, folder).await?;
        let (shown, arguments) = (place.show(folder), lakefile.settings.arguments());
        let mut project = Self { folder: shown, arguments, ..Self::default() };
        project.add_libraries(folder, &lakefile, Origin::Own);
        if with_packages {
            project.add_packages(lean, place, folder, lakefile).await?;
        }
        Ok(project)
    }

    fn add_libraries(&mut self, folder: &Path, lakefile: &Lakefile, origin: Origin) {
        // As in Lake, the last library that claims a module has it.
        self.libraries.extend(lakefile.libraries.iter().rev().map(|library| Library {
            folder: joined(folder, lakefile.settings.src_dir.join(&library.settings.src_dir)),
            roots: Some(library.roots()),
            arguments: [lakefile.settings.arguments(), library.settings.arguments()].concat(),
            origin,
        }));
    }

    async fn add_packages(
        &mut self,
        lean: &Lean<'_>,
        place: &Place<'_>,
        root: &Path,
        lakefile: Lakefile,
    ) -> Result<()> {
        let manifest = read_manifest(place, root)?;
        let store = manifest.packages_dir.or(lakefile.packages_dir);
        let store = joined(root, store.unwrap_or(".lake/packages".into()));
        let asked = lakefile.require.into_iter().chain(manifest.packages.iter().cloned());
        let mut pending: VecDeque<_> = asked.map(|it| (it, root.to_owned(), Origin::Own)).collect();
        let mut seen = HashSet::new();
        while let Some((asked, by, origin)) = pending.pop_front() {
            let name = asked.name();
            if seen.len() == MOST_PACKAGES || !seen.insert(name.clone()) {
                continue;
            }
            let locked = manifest.packages.iter().find(|it| it.name() == name);
            let (folder, mut origin) = match (&asked.path, locked.unwrap_or(&asked)) {
                (Some(path), _) => (joined(&by, path), origin),
                (None, Requirement { path: Some(path), .. }) => (joined(root, path), origin),
                (None, Requirement { sub_dir, .. }) => {
                    let inside = Path::new(&name).join(sub_dir.clone().unwrap_or_default());
                    (joined(&store, inside), Origin::Fetched)
                }
            };
            if origin == Origin::Own && place.base.lakefile_in(&folder).is_none() {
                origin = Origin::Beside;
            }
            let revision = locked.and_then(|it| it.rev.clone()).unwrap_or_default();
            let package = Package { checkout: store.join(&name), name, folder, revision, origin };
            match self.add_package(lean, place, &package).await {
                Ok(more) => {
                    pending.extend(more.into_iter().map(|it| (it, package.folder.clone(), origin)));
                }
                Err(lack) if lack.kind() == ErrorKind::Input => self.lacks.push(lack),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Gives what the package requires in turn.
    async fn add_package(
        &mut self,
        lean: &Lean<'_>,
        place: &Place<'_>,
        package: &Package,
    ) -> Result<Vec<Requirement>> {
        let Package { name, folder, revision, origin, .. } = package;
        let tree = if *origin == Origin::Own { place.base } else { Tree::Disk };
        let fault = |what: String, fix: &str| {
            let message = format!("the package `{}` {what}", text::short(name, 80));
            Err(Error::input(message, fix))
        };
        let build = format!("run `lake build` in {}", self.folder);
        if tree.lakefile_in(folder).is_none() {
            let fix = match origin {
                Origin::Fetched => format!("{build}, which fetches it"),
                _ => "put it there, or correct the lakefile's `require`".into(),
            };
            return fault(format!("is missing from {}", place.show(folder)), &fix);
        }
        if let Some(head) = package.head().filter(|it| !revision.is_empty() && it != revision) {
            let [head, revision] = [&head, revision].map(|it| text::abbreviated(it));
            return fault(format!("is at {head}, but lake-manifest.json has {revision}"), &build);
        }
        // A link must not show the proof's code some other folder.
        let built = folder.join(BUILT).canonicalize().ok().filter(|it| it.ends_with("lib/lean"));
        let built = built.filter(|_| *origin == Origin::Fetched);
        let origin = if built.is_some() { Origin::Built } else { *origin };
        if let Some(folder) = built {
            let mut roots = fs::read_dir(&folder).into_iter().flatten().flatten();
            if let Some(root) = roots.find(|it| lean.has(&it.file_name().to_string_lossy())) {
                let root = root.file_name();
                return fault(format!("would replace Lean's own {root:?}"), "do without it");
            }
            self.built.push(Built { name: name.clone(), folder, revision: revision.clone() });
        }
        match read_lakefile(lean, place, tree, folder).await {
            Ok(lakefile) => {
                self.add_libraries(folder, &lakefile, origin);
                Ok(lakefile.require)
            }
            // Its compiled modules and the manifest are enough.
            Err(_) if origin == Origin::Built => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

struct Package {
    name: String,
    folder: PathBuf,
    /// Where Lake would clone it.
    checkout: PathBuf,
    /// Empty unless the manifest has one.
    revision: String,
    origin: Origin,
}

impl Package {
    /// The commit that is checked out, if loose files say so.
    fn head(&self) -> Option<String> {
        let read = |name: &str| files::read_short_text(&self.checkout.join(".git").join(name)).ok();
        let head = read("HEAD").filter(|_| self.origin == Origin::Fetched)?;
        let head = head.trim().strip_prefix("ref: ").map_or(Some(head.clone()), read)?;
        let head = head.trim();
        head.bytes().all(|it| it.is_ascii_hexdigit()).then(|| head.into())
    }
}

async fn read_lakefile(
    lean: &Lean<'_>,
    place: &Place<'_>,
    tree: Tree<'_>,
    folder: &Path,
) -> Result<Lakefile> {
    let path = tree.lakefile_in(folder).unwrap_or_default();
    let unread = |cause: String, fix: &str| {
        let cause = text::short(&cause, 600);
        Error::input(format!("cannot read {}: {cause}", place.show(&path)), fix)
    };
    let mend = "correct it, so that `lake build` reads it";
    let mut text = tree.read(&path).map_err(|cause| unread(cause, mend))?.unwrap_or_default();
    if path.extension().is_some_and(|it| it == "lean") {
        let alone = "correct it: it runs alone in the sandbox, and can use no other file";
        text = lean.translate(&text).await?.map_err(|cause| unread(cause, alone))?;
    }
    toml::from_str(&text).map_err(|cause| unread(cause.to_string(), mend))
}

fn read_manifest(place: &Place, root: &Path) -> Result<Manifest> {
    let path = root.join("lake-manifest.json");
    let parse = |text: String| serde_json::from_str(&text).map_err(|cause| cause.to_string());
    let manifest = place.base.read(&path).and_then(|text| text.map(parse).transpose());
    manifest.map(Option::unwrap_or_default).map_err(|cause| {
        let message = format!("cannot read {}: {cause}", place.show(&path));
        Error::input(message, "make it again with `lake update`")
    })
}
