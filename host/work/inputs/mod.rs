//! Reads a folder of the user's files as text. One that cannot be read is named, with the reason.

mod font;
mod glyphs;
mod layout;
mod order;
mod pdf;
mod reader;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use tokio_util::sync::CancellationToken;

use crate::{
    config::Limits,
    error::{Error, Result},
    events::Document,
    files,
    sandbox::Allowance,
    text,
};
pub use pdf::read_pdf;
pub use reader::read_pdf_if_asked;

const MOST_FILES: usize = 1_000;
const PDF_BYTES: u64 = 128 << 20;
const FILE_TEXT_BYTES: usize = 4 << 20;
const ALL_TEXT_BYTES: usize = 32 << 20;
const TEXT_EXTENSIONS: [&str; 7] = ["md", "markdown", "txt", "text", "rst", "tex", "adoc"];

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Contents {
    /// A PDF's pages have a form feed between them.
    pub text: String,
    /// Only a PDF has one.
    title: String,
    /// Which of its pages could not be read, and why.
    pub gaps: Vec<String>,
}

/// Text, or why there is none.
type Reading = std::result::Result<Contents, String>;

pub struct Folder<'a> {
    /// What each document's name begins with.
    pub name: &'a str,
    /// A folder, or one file.
    pub path: &'a Path,
    /// The repository's root. Others wrote its links, so they may not lead out of it.
    pub repository: &'a Path,
    pub limits: &'a Limits,
    pub interrupt: &'a CancellationToken,
}

impl Folder<'_> {
    /// A document of kind `input` or `unread-input` for each file, sorted by name.
    pub fn read(&self) -> Result<Vec<Document>> {
        let files = self.files()?;
        let readings: Vec<_> = files.iter().map(|_| OnceLock::new()).collect();
        let (next, total) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            while !self.interrupt.is_cancelled() && total.load(Relaxed) <= ALL_TEXT_BYTES {
                let at = next.fetch_add(1, Relaxed);
                let Some((_, path)) = files.get(at) else { break };
                let reading = readings[at].get_or_init(|| self.read_file(path));
                total.fetch_add(reading.as_ref().map_or(0, |it| it.text.len()), Relaxed);
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, NonZeroUsize::get).min(4) {
                scope.spawn(work);
            }
        });
        if self.interrupt.is_cancelled() {
            return Err(Error::interrupted());
        }
        if total.into_inner() > ALL_TEXT_BYTES {
            return Err(self.too_much(&format!("{} MiB of text", ALL_TEXT_BYTES >> 20)));
        }
        let readings = readings.into_iter().filter_map(OnceLock::into_inner);
        Ok(files.iter().zip(readings).flat_map(|((name, _), it)| documents(name, it)).collect())
    }

    fn files(&self) -> Result<Vec<(String, PathBuf)>> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            let message = format!("cannot read the {} {}: {cause}", self.name, self.path.display());
            Error::input(message, "give a folder of PDF, Markdown or text files, or one such file")
        };
        let root = self.path.canonicalize().map_err(|cause| unreadable(&cause))?;
        let mut walk = ignore::WalkBuilder::new(&root);
        walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
        let mut files = Vec::new();
        for entry in walk.build() {
            let entry = entry.map_err(|cause| unreadable(&cause))?;
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                continue;
            }
            let below = entry.path().strip_prefix(&root).ok().filter(|_| entry.depth() > 0);
            let below = below.map_or(entry.file_name(), Path::as_os_str).to_string_lossy();
            let name = text::visible(&below).replace('\n', r"\n").replace('\t', r"\t");
            files.push((format!("{}/{name}", self.name), entry.into_path()));
            if files.len() > MOST_FILES {
                return Err(self.too_much(&format!("{MOST_FILES} files")));
            }
        }
        if files.is_empty() { Err(unreadable(&"it holds no files")) } else { Ok(files) }
    }

    fn too_much(&self, limit: &str) -> Error {
        let message = format!("{} holds more than {limit}", self.path.display());
        Error::input(message, "give a folder with fewer files")
    }

    fn read_file(&self, path: &Path) -> Reading {
        let real = path.canonicalize().map_err(|cause| format!("it cannot be opened: {cause}"))?;
        if path.starts_with(self.repository) && !real.starts_with(self.repository) {
            return Err("it is a link that leads out of the repository".into());
        }
        if real.is_dir() {
            return Err("it is a link to a folder, which is not followed".into());
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "pdf" => {
                let bytes = files::read_up_to(&real, PDF_BYTES).map_err(|it| it.to_string())?;
                let (seconds, megabytes) = (self.limits.input_seconds, self.limits.memory_mb);
                read_pdf(&bytes, Allowance { seconds, megabytes })
            }
            known if TEXT_EXTENSIONS.contains(&known) => plain(&real),
            _ => Err("it is not named as a PDF, Markdown or text file".into()),
        }
    }
}

fn plain(path: &Path) -> Reading {
    let bytes = files::read_up_to(path, FILE_TEXT_BYTES as u64).map_err(|it| it.to_string())?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("it is not UTF-8 text; save it again as UTF-8")?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    Ok(Contents { text, ..Contents::default() })
}

fn documents(name: &str, reading: Reading) -> Vec<Document> {
    let unread = |name: &str, why| Document::new(name, "unread-input", "Why it was not read", why);
    match reading {
        Err(why) => vec![unread(name, why)],
        Ok(Contents { text, title, gaps }) => {
            let lost =
                (!gaps.is_empty()).then(|| unread(&format!("{name} (in part)"), gaps.join("; ")));
            let read = Document::new(name, "input", &text::short(&title, 300), text);
            [read].into_iter().chain(lost).collect()
        }
    }
}
