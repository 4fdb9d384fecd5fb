//! Finds modules of a built package that Lake would build again. This is for honest mistakes: a
//! package's compiled files are trusted to come from its sources.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use super::{
    header::Name,
    lean::{Lean, Stage},
};
use crate::{error::Result, files};

/// More than this have only been copied, unless one of the first has changed too.
const MOST_HASHED: usize = 100;
/// Where a compiled module names the version of Lean that made it.
const VERSION: std::ops::Range<usize> = 7..40;

pub struct BuiltModule {
    pub name: Name,
    pub compiled: PathBuf,
    /// Known if the package's lakefile could be read.
    pub source: Option<PathBuf>,
}

impl BuiltModule {
    /// Lake's record of what it was built from, if its source has been written to since.
    fn doubtful_trace(&self) -> Option<(&Name, PathBuf, String)> {
        let written = |path: &Path| fs::metadata(path).ok()?.modified().ok();
        let source = self.source.clone().filter(|it| written(it) > written(&self.compiled))?;
        let trace = files::read_short_text(&self.compiled.with_extension("trace")).ok()?;
        trace.contains(".lean\",").then_some((&self.name, source, trace))
    }
}

pub async fn first<'a>(lean: &Lean<'_>, modules: &'a [BuiltModule]) -> Result<Option<&'a Name>> {
    // A build of Lean may mark its files otherwise than it names itself.
    let own = [Some(lean.version.clone()), version_of(&lean.library().join("Init.olean"))];
    if let Some(module) = modules.iter().find(|it| !own.contains(&version_of(&it.compiled))) {
        return Ok(Some(&module.name));
    }
    let doubtful = modules.iter().filter_map(BuiltModule::doubtful_trace).take(MOST_HASHED);
    let doubtful: Vec<_> = doubtful.collect();
    if doubtful.is_empty() {
        return Ok(None);
    }
    let sources: Vec<_> = doubtful.iter().map(|(_, source, _)| source.clone()).collect();
    let stage = Stage {
        script: "lean --run Hashes.lean",
        file: Some((Path::new("Hashes.lean"), include_str!("Hashes.lean"))),
        inputs: &[("SOURCES", &sources)],
        ..Stage::default()
    };
    let (_, outcome) = lean.run("hashes", stage).await?;
    let mut hashes = outcome.output.lines();
    let changed =
        doubtful.iter().find(|(.., trace)| !hashes.next().is_some_and(|it| trace.contains(it)));
    Ok(changed.map(|(name, ..)| *name))
}

fn version_of(compiled: &Path) -> Option<String> {
    let mut header = [0; VERSION.end];
    File::open(compiled).ok()?.read_exact(&mut header).ok()?;
    Some(String::from_utf8_lossy(&header[VERSION]).trim_end_matches('\0').into())
}
