//! An installation of Lean, and the sealed commands that run it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use super::header::Name;
use crate::{
    error::{Doing, Error, Result},
    files, hash,
    pattern::pattern,
    sandbox::{Job, Outcome, Sandbox},
    text,
};

pub const INSTALL: &str = "install Lean 4.33 with elan, or with `micromamba create -p DIR -c conda-forge \
                       lean4`, and put its `bin` folder on PATH";
/// The folder of the user's cache that has compiled modules.
pub const CACHE: &str = "lean-modules";

const LOCATE: &str = r#"root=$(lean --print-prefix) && version=$(lean --short-version) || exit
[ -x "$root/bin/leanchecker" ] || { echo "Lean $version has no leanchecker"; exit 1; }
printf '%s\n' "$root" "$version""#;
const TRANSLATE: &str = "lake translate-config toml translated.toml";
/// Makes the files of the compiled module the arguments. A file that begins with `module` has three.
const PREAMBLE: &str = r#"PATH="$LEAN_SYSROOT/bin:$PATH"
[ -z "$IMPORTS" ] || export LEAN_PATH="$IMPORTS${LEAN_PATH:+:$LEAN_PATH}"
set -- "$COMPILED/Proof.olean"
[ ! -f "$1.private" ] || set -- "$1" "$1.server" "$1.private"
"#;

/// Where checks run.
pub struct ProofChecker<'a> {
    sandbox: &'a Sandbox,
    /// Empty or missing. The caller removes it.
    folder: PathBuf,
    guard: PathBuf,
    pub(super) cache: PathBuf,
    /// For each stage.
    timeout: Duration,
    folders: AtomicUsize,
}

/// An installation that works in the sandbox.
pub struct Lean<'a> {
    pub(super) checker: &'a ProofChecker<'a>,
    root: String,
    pub version: String,
}

#[derive(Default)]
pub(super) struct Stage<'a> {
    pub script: &'a str,
    /// The name and the text of the one file that it starts with.
    pub file: Option<(&'a Path, &'a str)>,
    pub theorem: &'a str,
    /// Folders that it may read, with the variables that list them. Lean searches `IMPORTS`.
    pub inputs: &'a [(&'a str, &'a [PathBuf])],
}

pub(super) struct Source<'a> {
    /// Without one it is `Proof`, like the statement, so that private names agree.
    pub name: Option<&'a Name>,
    pub text: &'a str,
    /// What Lean's messages call the file.
    pub shown: &'a str,
    pub arguments: &'a [String],
}

/// Fails if there is no Lean to try.
pub fn require(sandbox: &Sandbox) -> Result<()> {
    match sandbox.find_program("lean").is_some() {
        true => Ok(()),
        false => Err(Error::input("a proof needs Lean 4, and `lean` is not on PATH", INSTALL)),
    }
}

impl<'a> ProofChecker<'a> {
    /// `cache` is the user's whole cache.
    pub fn new(
        sandbox: &'a Sandbox,
        folder: &Path,
        guard: &Path,
        cache: &Path,
        timeout: Duration,
    ) -> Self {
        let (folder, guard, cache) = (folder.into(), guard.into(), cache.join(CACHE));
        Self { sandbox, folder, guard, cache, timeout, folders: AtomicUsize::new(0) }
    }

    /// With elan, the `toolchain` if that is installed. Otherwise whichever is on PATH.
    pub async fn find_lean(&self, toolchain: Option<&str>) -> Result<Lean<'_>> {
        require(self.sandbox)?;
        // Not a path, which would have elan run a program of the project's.
        let is_release = |it: &&str| pattern!(r"^(?:leanprover/lean4:)?v?\w[\w.-]*$").is_match(it);
        if let Some(toolchain) = toolchain.filter(is_release)
            && let Ok(lean) = self.locate(Some(toolchain)).await
        {
            return Ok(lean);
        }
        self.locate(None).await
    }

    async fn locate(&self, toolchain: Option<&str>) -> Result<Lean<'_>> {
        let job = self.job("locate", LOCATE.into())?;
        if let Some(toolchain) = toolchain {
            files::write_private(&job.tree.join("lean-toolchain"), toolchain.as_bytes())?;
        }
        let outcome = self.sandbox.run_sealed(job).await?;
        let mut lines = outcome.output.lines().rev();
        match (outcome.status, lines.next(), lines.next()) {
            (0, Some(version), Some(root)) => {
                Ok(Lean { checker: self, root: root.into(), version: text::short(version, 40) })
            }
            _ => {
                let said = text::short(&outcome.output, 300);
                Err(Error::input(format!("`lean` does not work in the sandbox: {said}"), INSTALL))
            }
        }
    }

    pub(super) fn new_folder(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}-{name}", self.folders.fetch_add(1, Ordering::Relaxed)))
    }

    fn job(&self, name: &str, script: String) -> Result<Job> {
        let folder = self.new_folder(name);
        let [tree, home, tmp] = ["tree", "home", "tmp"].map(|it| folder.join(it));
        files::make_private_folder(&tree)?;
        Ok(Job {
            script,
            stdin: None,
            tree,
            home,
            tmp,
            write: Vec::new(),
            read: Vec::new(),
            env: Vec::new(),
            reach: Default::default(),
            timeout: self.timeout,
            guard: self.guard.clone(),
        })
    }
}

impl Lean<'_> {
    /// Whether this begins the names of modules that come with Lean, as `Std` does.
    pub(super) fn has(&self, root: &str) -> bool {
        let root = root.strip_suffix(".olean").unwrap_or(root);
        self.library().join(format!("{root}.olean")).exists()
    }

    pub(super) fn library(&self) -> PathBuf {
        Path::new(&self.root).join("lib/lean")
    }

    /// Differs between installations whose compiled modules may differ.
    pub(super) fn identity(&self) -> [&str; 2] {
        [&self.root, &self.version]
    }

    /// Gives the folder with its `Proof.olean`.
    pub(super) async fn compile(
        &self,
        stage: &str,
        Source { name, text, shown, arguments }: Source<'_>,
        imports: &[PathBuf],
    ) -> Result<(PathBuf, Outcome)> {
        let file = name.map_or("Proof.lean".into(), |name| name.file("lean"));
        let path = file.to_string_lossy();
        let words = arguments.iter().map(String::as_str).chain(["-o", "Proof.olean", &path]);
        let script = &format!("lean {}", shlex::try_join(words).doing("pass Lean its options")?);
        let (file, inputs) = (Some((file.as_path(), text)), &[("IMPORTS", imports)]);
        let (folder, mut outcome) =
            self.run(stage, Stage { script, file, inputs, ..Stage::default() }).await?;
        outcome.output = outcome.output.replace(&*path, shown);
        Ok((folder, outcome))
    }

    /// A `lakefile.lean` as TOML, or what Lake said against it.
    pub(super) async fn translate(&self, lakefile: &str) -> Result<Result<String, String>> {
        let key = hash::digest(format!("{:?}", (self.identity(), lakefile)).as_bytes());
        let kept = self.checker.cache.join(format!("{key}.toml"));
        if let Ok(toml) = files::read_short_text(&kept) {
            return Ok(Ok(toml));
        }
        let file = Some((Path::new("lakefile.lean"), lakefile));
        let (folder, outcome) =
            self.run("lakefile", Stage { script: TRANSLATE, file, ..Stage::default() }).await?;
        let made = Some(folder.join("translated.toml")).filter(|it| is_file(it));
        Ok(match made.and_then(|it| files::read_short_text(&it).ok()) {
            Some(toml) if outcome.status == 0 => {
                _ = files::keep_private(&kept, toml.as_bytes());
                Ok(toml)
            }
            _ => Err(match outcome.stopped_by {
                Some(limit) => format!("Lake was stopped by {limit}"),
                None => outcome.output.replace(&format!("{}/", folder.display()), ""),
            }),
        })
    }

    /// Also gives the folder that the stage wrote to.
    pub(super) async fn run(&self, name: &str, stage: Stage<'_>) -> Result<(PathBuf, Outcome)> {
        let mut job = self.checker.job(name, [PREAMBLE, stage.script].concat())?;
        if let Some((file, text)) = stage.file {
            files::write_private(&job.tree.join(file), text.as_bytes())?;
        }
        job.env.push(("LEAN_SYSROOT".into(), self.root.clone()));
        job.env.push(("THEOREM".into(), stage.theorem.into()));
        for &(variable, folders) in stage.inputs {
            let list = env::join_paths(folders).doing("name a folder to Lean")?;
            job.env.push((variable.into(), list.to_string_lossy().into()));
            job.read.extend_from_slice(folders);
        }
        Ok((job.tree.clone(), self.checker.sandbox.run_sealed(job).await?))
    }
}

/// Not a link, which the module's code could have aimed at any file of the user's.
pub fn is_file(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|it| it.is_file())
}
