//! Writes an iteration's record, and the commits that it names, as one git bundle.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use regex::{Captures, Regex};
use serde::Serialize;

use super::{
    import::{EVENTS_FILE, HEADER_FILE, Header, MOST_BYTES, VERSION},
    is_object_id, saved_commit, scratch, scratch_repo, worktrees,
};
use crate::{
    context::HostContext,
    ecosystems,
    error::{Doing, Error, Result},
    events::Event,
    files,
    git::{Bundle, Repo},
    hash,
    pattern::pattern,
    store::{self, Blobs, IterId, Secrets},
};

#[derive(Debug, Serialize)]
pub struct Exported {
    pub events: usize,
    pub bytes: usize,
    /// Paths of this machine that the repository's own files hold, and so the recording too.
    pub paths_kept: BTreeSet<String>,
}

/// What a log names outside itself.
#[derive(Default)]
struct Named {
    commits: Vec<String>,
    trees: Vec<String>,
    paths: BTreeSet<String>,
}

pub async fn export(host: &HostContext, id: &IterId, path: &Path) -> Result<Exported> {
    if path.exists() && std::fs::read(path).map_or(true, |old| Bundle::parse(&old).is_none()) {
        return Err(Error::input(
            format!("{} exists, and is not a recording", path.display()),
            "name another file",
        ));
    }
    host.check_kept(id)?;
    let (repo, folder, secrets) = (host.repo()?, host.store()?.folder(id), host.secrets());
    let start = host.state(id)?.start;
    let submodules = repo.trees().read_file(&start, ".gitmodules", files::MAX_BYTES)?;
    if submodules.is_some_and(|file| !file.is_empty()) {
        return Err(Error::input(
            "a recording cannot hold the files of submodules, and this repository has some",
            format!("replay it here: `triumvir replay {id}`"),
        ));
    }
    let (mut lines, mut named) = (Vec::new(), Named::default());
    for record in store::records(&folder)? {
        let record = record?;
        named.note(repo, &record.event);
        lines.push(serde_json::to_string(&record).doing("encode an event")?);
    }
    let Named { mut commits, mut trees, mut paths } = named;
    commits.retain(|id| is_object_id(id) && matches!(repo.refs().resolve(id), Ok(Some(_))));
    trees.retain(|id| is_object_id(id) && repo.trees().id(id).is_ok());
    let excerpt = repo.bundles().excerpt(&start, &commits, &trees).await?;

    let worktrees = worktrees(host, id)?;
    paths.extend(own_paths(host, repo).chain([worktrees.clone()]));
    paths.retain(|path| path.len() > 1 && path.starts_with('/'));
    let (all, mut paths_kept, mut leak) = (matcher(&paths)?, BTreeSet::new(), None);
    repo.bundles().read_excerpt(&excerpt, |object, text| {
        paths_kept.extend(all.captures_iter(text).map(|found| path_in(&found).to_owned()));
        leak = leak.take().or_else(|| secrets.is_in(text).then(|| object.to_owned()));
    })?;
    if let Some(object) = leak {
        return Err(Error::refused(
            "a committed file or a saved attempt holds one of your keys, so nothing was exported",
            format!("`git log --all --find-object={object}` shows where"),
        ));
    }

    let blobs = Blobs::new(&folder, secrets.clone());
    let mut masker = Masker {
        paths: all,
        kept: &paths_kept,
        worktrees: &worktrees,
        secrets,
        blobs,
        renamed: HashMap::new(),
        files: Vec::new(),
    };
    let events: String = lines.iter().map(|line| masker.clean(line) + "\n").collect();
    let header = Header {
        version: VERSION,
        iter: id.to_string(),
        worktrees: masker.mask(&worktrees),
        shallow: excerpt.shallow.clone(),
    };
    let mut files = masker.files;
    files.push((EVENTS_FILE.into(), Some(events.into_bytes())));
    let header = format!("{:#}\n", serde_json::json!(header));
    files.push((HEADER_FILE.into(), Some(header.into_bytes())));

    let scratch = scratch(host)?;
    let packer = scratch_repo(host, &scratch.0, repo.is_sha256()).await?;
    packer.transfer().borrow_from(repo)?;
    let bundle = packer.bundles().create(&files, &excerpt).await?;
    let unpacked: usize = files.iter().flat_map(|(_, file)| file).map(Vec::len).sum();
    if bundle.len().max(unpacked) > MOST_BYTES {
        return Err(Error::refused(
            "the recording would pass the limit of 1 GiB",
            format!("replay it here: `triumvir replay {id}`"),
        ));
    }
    files::write_private(path, &bundle)?;
    Ok(Exported { events: lines.len(), bytes: bundle.len(), paths_kept })
}

fn own_paths(host: &HostContext, repo: &Repo) -> impl Iterator<Item = String> {
    let (dirs, sandbox) = (&host.env.dirs, &host.config.sandbox);
    let variables = ["HOME"].into_iter().chain(ecosystems::needed(|it| it.printed_paths));
    let mut paths = vec![repo.root().to_owned(), repo.common_dir().to_owned()];
    paths.extend(
        [&dirs.config, &dirs.data, &dirs.cache, &dirs.state, &dirs.work]
            .into_iter()
            .chain(&sandbox.read)
            .chain(&sandbox.write)
            .cloned(),
    );
    paths.extend(variables.filter_map(|name| host.variable(name).map(Into::into)));
    paths.into_iter().map(|path| path.to_string_lossy().trim_end_matches('/').to_owned())
}

impl Named {
    fn note(&mut self, repo: &Repo, event: &Event) {
        match event {
            Event::Opened { settings } => self.paths.extend(settings.config.clone()),
            Event::Planned { work } => self.paths.extend(work.source.path().map(Into::into)),
            Event::Started { commit, .. }
            | Event::Adopted { commit }
            | Event::TookIn { commit, .. }
            | Event::Kept { commit }
            | Event::Begun { base: commit, .. } => self.commits.push(commit.clone()),
            Event::Baseline { tests, .. } | Event::Verified { tests, .. } => {
                self.commits.push(tests.commit.clone())
            }
            Event::Staged { tree, .. } | Event::Hooked { tree, .. } => {
                self.trees.push(tree.clone())
            }
            Event::Committed { commit, .. } => self.commits.push(commit.id.clone()),
            Event::Rebased { commits, tree, .. } => {
                self.commits.extend(commits.iter().map(|commit| commit.id.clone()));
                self.trees.push(tree.clone());
            }
            Event::Batched { members } => {
                let commits = members.iter().flat_map(|member| &member.commits);
                self.commits.extend(commits.map(|commit| commit.id.clone()));
            }
            Event::Saved { reference, .. } => self.commits.extend(saved_commit(repo, reference)),
            _ => {}
        }
    }
}

/// Finds the longest of `paths`. One like `/root` must also begin a path, or `src/root` would match.
fn matcher(paths: &BTreeSet<String>) -> Result<Regex> {
    let any = |nested: bool| {
        let chosen = paths.iter().rev().filter(|path| path[1..].contains('/') == nested);
        chosen
            .map(|path| regex::escape(path))
            .chain([r"[^\s\S]".into()])
            .collect::<Vec<_>>()
            .join("|")
    };
    let (nested, top) = (any(true), any(false));
    let pattern = format!(
        r"({nested})\b{{end-half}}|(?:^|[^\w.-]|\\[nrt])(?:({nested})|({top}))\b{{end-half}}"
    );
    Regex::new(&pattern).doing("list this machine's paths")
}

fn path_in<'t>(found: &Captures<'t>) -> &'t str {
    found.iter().skip(1).flatten().next().map_or("", |path| path.as_str())
}

/// Takes keys and this machine's paths out of a record, the same way wherever they occur.
struct Masker<'a> {
    paths: Regex,
    kept: &'a BTreeSet<String>,
    worktrees: &'a str,
    secrets: Secrets,
    blobs: Blobs,
    /// The digest of each blob after cleaning.
    renamed: HashMap<String, String>,
    files: Vec<(String, Option<Vec<u8>>)>,
}

impl Masker<'_> {
    /// As long as the path, so that an agent which clips text still clips it at the same place.
    fn mask(&self, path: &str) -> String {
        match path {
            _ if self.kept.contains(path) => path.into(),
            _ if path == self.worktrees => format!("{:_<1$}", "/worktrees", path.len()),
            _ => format!("{:_<1$}", "/", path.len()),
        }
    }

    fn clean(&mut self, json: &str) -> String {
        let redacted = self.secrets.redact(json);
        let masked = self.paths.replace_all(&redacted, |found: &Captures| {
            let path = path_in(found);
            found[0][..found[0].len() - path.len()].to_owned() + &self.mask(path)
        });
        let reference = pattern!(r#""sha256":"([0-9a-f]{64})""#);
        reference
            .replace_all(&masked, |found: &Captures| {
                format!(r#""sha256":"{}""#, self.take(&found[1]))
            })
            .into_owned()
    }

    /// Adds a blob, and gives its new digest. One that is not there keeps its old one.
    fn take(&mut self, digest: &str) -> String {
        if let Some(renamed) = self.renamed.get(digest) {
            return renamed.clone();
        }
        let Ok(mut bytes) = self.blobs.get_bytes(digest) else { return digest.into() };
        if !bytes.starts_with(b"\0asm") {
            bytes = self.clean(&String::from_utf8_lossy(&bytes)).into_bytes();
        }
        let renamed = hash::digest(&bytes);
        self.files.push((format!("blobs/{renamed}"), Some(bytes)));
        self.renamed.insert(digest.into(), renamed.clone());
        renamed
    }
}
