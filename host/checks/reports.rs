//! The reports that a command leaves in files. It may have left a pipe, a link or a huge file.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};

use crate::config::Globs;

/// Of one report, and of all together.
const MOST_BYTES: u64 = 32 << 20;
const MOST_BYTES_IN_ALL: usize = 256 << 20;

pub fn read_report(folder: &Path, path: &str) -> Option<String> {
    let folder = Dir::open_ambient_dir(folder, ambient_authority()).ok()?;
    folder.metadata(path).ok().filter(|file| file.is_file() && file.len() <= MOST_BYTES)?;
    folder.read_to_string(path).ok()
}

/// The one report that the next run must write itself.
pub struct OwnReport<'a> {
    tree: PathBuf,
    path: &'a str,
    is_stale: bool,
}

impl<'a> OwnReport<'a> {
    /// Removes one that is already there.
    pub fn expect(tree: &Path, path: &'a str) -> Self {
        let mut report = Self { tree: tree.into(), path, is_stale: false };
        let remove = || Dir::open_ambient_dir(tree, ambient_authority())?.remove_file(path);
        report.is_stale =
            report.is_linked(1) || remove().is_err_and(|cause| cause.kind() != ErrorKind::NotFound);
        report
    }

    /// Whether the path has a link, in any but its `last` parts.
    fn is_linked(&self, last: usize) -> bool {
        let parts = Path::new(self.path).ancestors().skip(last);
        parts.filter(|part| *part != Path::new("")).any(|part| self.tree.join(part).is_symlink())
    }

    /// The error follows the report's name.
    pub fn read(&self) -> Result<String, String> {
        Err(match fs::metadata(self.tree.join(self.path)) {
            _ if self.is_linked(0) => "is a symbolic link, or lies behind one".into(),
            Err(_) => "was not written".into(),
            Ok(file) if !file.is_file() => "is not a regular file".into(),
            Ok(_) if self.is_stale => "was there before the run, and could not be removed".into(),
            Ok(file) if file.len() > MOST_BYTES => format!("has over {} MiB", MOST_BYTES >> 20),
            Ok(file) if file.len() == 0 => "is empty".into(),
            Ok(_) => {
                return read_report(&self.tree, self.path)
                    .ok_or_else(|| "cannot be read as UTF-8 text".into());
            }
        })
    }
}

/// The files of `project.junit` that the next run writes.
pub struct Reports<'a> {
    glob: &'a str,
    /// Older ones that could not be removed.
    stale: Vec<String>,
}

impl<'a> Reports<'a> {
    /// Removes those that are already there.
    pub fn expect(tree: &Path, glob: &'a str) -> Self {
        let folder = Dir::open_ambient_dir(tree, ambient_authority());
        let mut stale = find(tree, glob);
        stale.retain(|path| !folder.as_ref().is_ok_and(|it| it.remove_file(path).is_ok()));
        Self { glob, stale }
    }

    /// Each path with its text. One that is old or cannot be read is empty, and so a failure.
    pub fn read(&self, tree: &Path) -> Vec<(String, String)> {
        let mut bytes = 0;
        let read = |path: String| {
            let is_wanted = bytes < MOST_BYTES_IN_ALL && !self.stale.contains(&path);
            let text = is_wanted.then(|| read_report(tree, &path)).flatten().unwrap_or_default();
            bytes += text.len();
            (path, text)
        };
        find(tree, self.glob).into_iter().map(read).collect()
    }
}

fn find(tree: &Path, glob: &str) -> Vec<String> {
    let globs = glob.contains(['*', '{']).then(|| Globs::new(vec![glob.into()]).ok()).flatten();
    let Some(globs) = globs else {
        return Vec::from_iter(tree.join(glob).symlink_metadata().is_ok().then(|| glob.into()));
    };
    // No link is followed.
    let mut walk = ignore::WalkBuilder::new(tree);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != "node_modules");
    let paths = walk.build().flatten().filter_map(|entry| {
        let path = entry.path().strip_prefix(tree).ok()?.to_str()?;
        (!entry.file_type()?.is_dir() && globs.matches(path)).then(|| path.to_owned())
    });
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_this_runs_reports_inside_the_tree_are_read() {
        let [tree, outside] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (tree, secret) = (tree.path(), outside.path().join("TEST-c.xml"));
        fs::create_dir_all(tree.join("a/out")).unwrap();
        fs::write(tree.join("a/out/TEST-old.xml"), "old").unwrap();
        fs::write(&secret, "secret").unwrap();
        std::os::unix::fs::symlink(outside.path(), tree.join("out")).unwrap();

        let reports = Reports::expect(tree, "{**/out/TEST-*.xml,**/other/*.xml}");
        fs::write(tree.join("a/out/TEST-a.xml"), "new").unwrap();
        std::os::unix::fs::symlink(&secret, tree.join("a/out/TEST-b.xml")).unwrap();
        let expected = [("a/out/TEST-a.xml", "new"), ("a/out/TEST-b.xml", "")];
        assert_eq!(reports.read(tree), expected.map(|(path, text)| (path.into(), text.into())));
        assert!(secret.exists());
    }
}
