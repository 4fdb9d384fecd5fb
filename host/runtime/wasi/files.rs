//! Opening, listing and moving files, as calls of `workspace`. A path is from the worktree's root.
//!
//! A file is read whole when it is opened, and its changes are saved before the guest's next call.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::de::DeserializeOwned;
use wasmtime_wasi::p2::{
    FsError, FsResult,
    bindings::filesystem::types::{DescriptorFlags, ErrorCode, OpenFlags},
};

use super::buffer::Buffer;
use crate::{
    events::{Answer, Fault, FileCall, FileKind, Stat},
    runtime::GuestState,
};

const EMPTY_FOLDERS: usize = 128;

#[derive(Default)]
pub(super) struct State {
    /// The files that are open for writing, or were until the last call.
    written: Vec<(String, Buffer)>,
    /// Git keeps no empty folder, so one is on the disk only once it holds a file.
    made: BTreeSet<String>,
}

impl State {
    pub fn unsaved(&mut self) -> Vec<(String, Vec<u8>)> {
        let changes = |(path, file): &(String, Buffer)| Some((path.clone(), file.changes()?));
        let unsaved = self.written.iter().filter_map(changes).collect();
        self.written.retain(|(_, file)| file.is_shared());
        unsaved
    }
}

/// `path` from `folder`. One that leaves the worktree stays as it is, to be denied and logged.
pub(super) fn join(folder: &str, path: &str) -> String {
    let mut names: Vec<_> = folder.split('/').filter(|name| !name.is_empty()).collect();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        match names.last() {
            Some(&last) if name == ".." && last != ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    if path.starts_with('/') { path.into() } else { names.join("/") }
}

fn code(fault: &Fault) -> ErrorCode {
    match fault {
        Fault::Denied(_) => ErrorCode::Access,
        Fault::NotFound(_) => ErrorCode::NoEntry,
        Fault::Invalid(_) => ErrorCode::Invalid,
        Fault::Limit(_) => ErrorCode::Quota,
        // Not `interrupted`, which a C library would try again for ever.
        Fault::Interrupted(_) | Fault::Unavailable(_) | Fault::Failed(_) => ErrorCode::Io,
    }
}

fn misfit() -> FsError {
    FsError::trap(wasmtime::format_err!("the recorded answer does not fit its call"))
}

impl GuestState {
    async fn call(&mut self, call: FileCall) -> FsResult<Answer> {
        match self.ask(call).await {
            Answer::Fault(fault) => Err(code(&fault).into()),
            answer => Ok(answer),
        }
    }

    async fn data<T: DeserializeOwned>(&mut self, call: FileCall) -> FsResult<T> {
        let Answer::Data(data) = self.call(call).await? else { return Err(misfit()) };
        serde_json::from_value(data).map_err(|_| misfit())
    }

    async fn contents(&mut self, path: &str) -> FsResult<Vec<u8>> {
        match self.call(FileCall::Read { path: path.into() }).await? {
            Answer::Bytes(bytes) => bytes.into_vec().map_err(|_| misfit()),
            _ => Err(misfit()),
        }
    }

    async fn put(&mut self, path: &str, contents: Vec<u8>) -> FsResult<()> {
        self.call(FileCall::Write { path: path.into(), contents: contents.into() }).await?;
        self.wasi.files.made.retain(|folder| !Path::new(path).starts_with(folder));
        Ok(())
    }

    /// The root takes no call, since runtimes look at it as they start.
    pub(super) async fn look(&mut self, path: &str) -> FsResult<Stat> {
        if path.is_empty() || self.wasi.files.made.contains(path) {
            return Ok(Stat { kind: FileKind::Folder, bytes: 0, link: None });
        }
        self.data(FileCall::Stat { path: path.into() }).await
    }

    async fn kind(&mut self, path: &str) -> FsResult<Option<FileKind>> {
        match self.look(path).await {
            Err(error) if error.downcast_ref() == Some(&ErrorCode::NoEntry) => Ok(None),
            found => Ok(Some(found?.kind)),
        }
    }

    pub(super) async fn entries(&mut self, folder: &str) -> FsResult<BTreeMap<String, FileKind>> {
        let mut entries = match self.data(FileCall::Entries { folder: folder.into() }).await {
            Err(_) if self.wasi.files.made.contains(folder) => BTreeMap::new(),
            entries => entries?,
        };
        let made = self.wasi.files.made.iter().map(|it| it.rsplit_once('/').unwrap_or(("", it)));
        entries.extend(made.filter(|it| it.0 == folder).map(|it| (it.1.into(), FileKind::Folder)));
        Ok(entries)
    }

    /// The contents of a file, or none for a folder.
    pub(super) async fn open_path(
        &mut self,
        path: &str,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Option<Buffer>> {
        let has = |flag| how.contains(flag);
        let (creates, truncates) = (has(OpenFlags::CREATE), has(OpenFlags::TRUNCATE));
        let writes = flags.contains(DescriptorFlags::WRITE) || truncates;
        // Replacing a file takes no right to read it.
        let kind = match how == OpenFlags::CREATE | OpenFlags::TRUNCATE {
            true => None,
            false => self.kind(path).await?,
        };
        let contents = match kind {
            None if !creates => Err(ErrorCode::NoEntry)?,
            Some(_) if creates && has(OpenFlags::EXCLUSIVE) => Err(ErrorCode::Exist)?,
            Some(FileKind::Folder) if writes => Err(ErrorCode::IsDirectory)?,
            Some(FileKind::Folder) => return Ok(None),
            _ if has(OpenFlags::DIRECTORY) => Err(ErrorCode::NotDirectory)?,
            Some(_) if !truncates => self.contents(path).await?,
            _ => Vec::new(),
        };
        let file = Buffer::new(&self.wasi.held, &contents)?;
        if writes || kind.is_none() {
            // So that a denial comes now, when the guest can still be told.
            self.put(path, contents).await?;
            self.wasi.files.written.push((path.into(), file.clone()));
        }
        Ok(Some(file))
    }

    pub(super) async fn unlink(&mut self, path: &str) -> FsResult<()> {
        self.call(FileCall::Remove { path: path.into() }).await?;
        self.wasi.files.written.retain(|it| it.0 != path);
        Ok(())
    }

    /// Only a file moves. Libraries copy a folder when they hear that it crosses devices.
    pub(super) async fn rename(&mut self, from: &str, to: &str) -> FsResult<()> {
        if self.look(from).await?.kind != FileKind::File {
            return Err(ErrorCode::CrossDevice.into());
        }
        if from == to {
            return Ok(());
        }
        let contents = self.contents(from).await?;
        self.put(to, contents).await?;
        self.call(FileCall::Remove { path: from.into() }).await?;
        let written = &mut self.wasi.files.written;
        written.retain(|it| it.0 != to);
        written.iter_mut().filter(|it| it.0 == from).for_each(|it| it.0 = to.into());
        Ok(())
    }

    pub(super) async fn make_folder(&mut self, path: String) -> FsResult<()> {
        match self.kind(&path).await? {
            Some(_) => Err(ErrorCode::Exist)?,
            None if self.wasi.files.made.len() >= EMPTY_FOLDERS => Err(ErrorCode::Quota)?,
            None => Ok(_ = self.wasi.files.made.insert(path)),
        }
    }

    /// A folder that is on the disk stays there, where git passes over it.
    pub(super) async fn remove_folder(&mut self, path: &str) -> FsResult<()> {
        if self.look(path).await?.kind != FileKind::Folder {
            return Err(ErrorCode::NotDirectory.into());
        }
        if !self.entries(path).await?.is_empty() {
            return Err(ErrorCode::NotEmpty.into());
        }
        self.wasi.files.made.remove(path);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn a_path_loses_its_dots_unless_they_leave_the_worktree() {
        for (folder, path, joined) in [
            ("", ".", ""),
            ("src", "./a//b/../c/", "src/a/c"),
            ("src/a", "../../b", "b"),
            ("src", "../../b", "../b"),
            ("", "../../a/..", "../.."),
            ("src", "/etc/../x", "/etc/../x"),
        ] {
            assert_eq!(join(folder, path), joined);
        }
    }
}
