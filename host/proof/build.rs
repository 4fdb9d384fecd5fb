//! Compiles imported modules from their sources, and keeps them for later checks.
//!
//! Each module is a stage of its own, so its code can write nothing but its own compiled form.
//! That is kept under a digest of all that it was made from.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
    time::SystemTime,
};

use futures_util::{StreamExt, stream};

use super::{
    Failure,
    imports::{Imports, Module, Search},
    lean::{Source, is_file},
    project::Origin,
    rejection, stale,
};
use crate::{
    error::{Doing, Error},
    events::Flaw,
    files, text,
};

/// A file that begins with `module` has them all, and any other has the first.
const PARTS: [&str; 5] = ["olean", "olean.server", "olean.private", "ir", "ir.sig"];
/// Lean can take 2 GB for each.
const MOST_AT_ONCE: usize = 4;

impl Search<'_> {
    /// Gives the folders in which Lean finds the imports: a new one, then the built packages'.
    pub async fn build(&self, imports: &Imports<'_>) -> Result<Vec<PathBuf>, Failure> {
        if let Some(name) = stale::first(self.lean, &imports.built).await? {
            return Err(self.unbuilt(name));
        }
        let folder = self.lean.checker.new_folder("modules");
        files::make_private_folder(&folder)?;
        let packages = self.project.built.iter().map(|package| package.folder.clone());
        let path: Vec<_> = [folder].into_iter().chain(packages).collect();
        let at_once = thread::available_parallelism().map_or(1, usize::from).min(MOST_AT_ONCE);
        for wave in &imports.waves {
            let builds: Vec<_> = wave.iter().map(|it| self.build_module(it, &path)).collect();
            let built: Vec<_> = stream::iter(builds).buffered(at_once).collect().await;
            for (module, from) in wave.iter().zip(built) {
                let from = from?;
                let copied = copy_parts(&from, |part| path[0].join(module.name.file(part)));
                copied.doing(format_args!("copy the compiled {}", module.name))?;
            }
        }
        Ok(path)
    }

    /// Gives the folder that has its parts.
    async fn build_module(
        &self,
        module: &Module<'_>,
        path: &[PathBuf],
    ) -> Result<PathBuf, Failure> {
        let kept = self.lean.checker.cache.join(&module.key);
        if kept.join("Proof.olean").is_file() {
            // So that `clean` spares it.
            _ = File::open(&kept).and_then(|folder| folder.set_modified(SystemTime::now()));
            return Ok(kept);
        }
        let shown = self.place.show(&module.path);
        let source = Source {
            name: Some(&module.name),
            text: &module.source,
            shown: &shown,
            arguments: &module.library.arguments,
        };
        let (folder, outcome) = self.lean.compile("module", source, path).await?;
        if outcome.status != 0 && module.library.origin == Origin::Fetched {
            let said = text::short(&outcome.output, 600);
            return Err(Failure::Fault(Error::input(
                format!("{shown}, in a package, does not compile: {said}"),
                format!("run `lake build {}` in {}", module.name, self.project.folder),
            )));
        }
        if outcome.status != 0 {
            return Err(Failure::Rejected(rejection(Flaw::Compile, &outcome)));
        }
        if !is_file(&folder.join("Proof.olean")) {
            let says = format!("Lean ended without compiling {shown}.");
            return Err(Failure::rejected(Flaw::NoAnswer, &says));
        }
        if let Err(error) = keep(&folder, &self.lean.checker.cache, &kept) {
            tracing::debug!(%error, "the compiled module was not kept");
        }
        Ok(folder)
    }
}

/// Whole or not at all, even after a power cut.
fn keep(from: &Path, cache: &Path, kept: &Path) -> io::Result<()> {
    files::make_private_folder(cache).map_err(io::Error::other)?;
    let draft = tempfile::tempdir_in(cache)?;
    copy_parts(from, |part| draft.path().join(format!("Proof.{part}")))?;
    for part in fs::read_dir(draft.path())? {
        files::aside(|| File::open(part?.path())?.sync_data())?;
    }
    fs::rename(draft.path(), kept)
}

fn copy_parts(from: &Path, to: impl Fn(&str) -> PathBuf) -> io::Result<()> {
    for part in PARTS {
        let (from, to) = (from.join(format!("Proof.{part}")), to(part));
        if is_file(&from) {
            to.parent().map(fs::create_dir_all).transpose()?;
            let mut copy = File::create(to)?;
            files::aside(|| io::copy(&mut File::open(from)?, &mut copy))?;
        }
    }
    Ok(())
}
