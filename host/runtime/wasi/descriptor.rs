//! The functions of `wasi:filesystem`. Their handles have wasmtime's types, and hold ours.

use std::collections::btree_map;

use sha2::{Digest, Sha256};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, FsError, FsResult,
    bindings::filesystem::{
        preopens,
        types::{
            self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType,
            DirectoryEntry, DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp,
            OpenFlags, PathFlags,
        },
    },
};

use super::{WORKTREE, buffer::Buffer, files::join};
use crate::{events::FileKind, runtime::GuestState};

type Handle = Resource<Descriptor>;
type Listing = btree_map::IntoIter<String, FileKind>;

struct Open {
    path: String,
    flags: DescriptorFlags,
    /// Absent for a folder.
    file: Option<Buffer>,
}

impl Open {
    fn folder(path: String) -> Self {
        Self { path, flags: DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY, file: None }
    }

    fn kind(&self) -> DescriptorType {
        kind(if self.file.is_some() { FileKind::File } else { FileKind::Folder })
    }
}

fn kind(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Folder => DescriptorType::Directory,
        FileKind::Other => DescriptorType::Unknown,
    }
}

/// It has no times, which would differ from one worktree to the next.
fn stat(type_: DescriptorType, size: u64) -> DescriptorStat {
    DescriptorStat {
        type_,
        size,
        link_count: 1,
        data_access_timestamp: None,
        data_modification_timestamp: None,
        status_change_timestamp: None,
    }
}

/// What C libraries give as the inode's number.
fn identity(path: &str) -> MetadataHashValue {
    let start = Sha256::digest(path).first_chunk().copied().unwrap_or_default();
    MetadataHashValue { lower: u64::from_le_bytes(start), upper: 0 }
}

impl GuestState {
    fn opened(&self, handle: &Handle) -> wasmtime::Result<&Open> {
        Ok(self.wasi.table.get(&Resource::new_borrow(handle.rep()))?)
    }

    fn at(&self, handle: &Handle) -> FsResult<&Open> {
        self.opened(handle).map_err(FsError::trap)
    }

    fn file(&self, handle: &Handle, right: DescriptorFlags) -> FsResult<&Buffer> {
        let open = self.at(handle)?;
        let file = open.file.as_ref().ok_or(ErrorCode::IsDirectory)?;
        if open.flags.contains(right) { Ok(file) } else { Err(ErrorCode::BadDescriptor.into()) }
    }

    fn path(&self, folder: &Handle, path: &str) -> FsResult<String> {
        let folder = self.at(folder)?;
        match folder.file {
            Some(_) => Err(ErrorCode::NotDirectory.into()),
            None => Ok(join(&folder.path, path)),
        }
    }

    fn handle<T: Send + 'static, U>(&mut self, ours: T) -> FsResult<Resource<U>> {
        Ok(Resource::new_own(self.wasi.table.push(ours)?.rep()))
    }

    fn writer(&mut self, handle: &Handle, at: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let stream: DynOutputStream = self.file(handle, DescriptorFlags::WRITE)?.stream(at);
        self.handle(stream)
    }
}

impl preopens::Host for GuestState {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Handle, String)>> {
        let Some(name) = self.wasi.folder else { return Ok(Vec::new()) };
        let root = self.wasi.table.push(Open::folder(String::new()))?;
        Ok(vec![(Resource::new_own(root.rep()), name.into())])
    }
}

impl types::Host for GuestState {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.wasi.table.get(&error)?.downcast_ref().copied())
    }
}

impl types::HostDescriptor for GuestState {
    async fn open_at(
        &mut self,
        folder: Handle,
        _: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Handle> {
        let path = self.path(&folder, &path)?;
        match self.open_path(&path, how, flags).await? {
            None => self.handle(Open::folder(path)),
            file => self.handle(Open { path, flags, file }),
        }
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        self.wasi.table.delete(Resource::<Open>::new_own(handle.rep()))?;
        Ok(())
    }

    async fn read(&mut self, handle: Handle, most: u64, at: u64) -> FsResult<(Vec<u8>, bool)> {
        let file = self.file(&handle, DescriptorFlags::READ)?;
        Ok((file.read(at, most), at.saturating_add(most) >= file.len()))
    }

    fn read_via_stream(&mut self, handle: Handle, at: u64) -> FsResult<Resource<DynInputStream>> {
        let stream: DynInputStream = self.file(&handle, DescriptorFlags::READ)?.stream(Some(at));
        self.handle(stream)
    }

    async fn write(&mut self, handle: Handle, bytes: Vec<u8>, at: u64) -> FsResult<u64> {
        self.file(&handle, DescriptorFlags::WRITE)?.write(at, &bytes)?;
        Ok(bytes.len() as u64)
    }

    fn write_via_stream(&mut self, handle: Handle, at: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, Some(at))
    }

    fn append_via_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, None)
    }

    async fn set_size(&mut self, handle: Handle, size: u64) -> FsResult<()> {
        Ok(self.file(&handle, DescriptorFlags::WRITE)?.resize(size)?)
    }

    async fn sync(&mut self, _: Handle) -> FsResult<()> {
        self.save().await;
        Ok(())
    }

    async fn sync_data(&mut self, handle: Handle) -> FsResult<()> {
        self.sync(handle).await
    }

    async fn read_directory(&mut self, folder: Handle) -> FsResult<Resource<DirectoryEntryStream>> {
        let listing: Listing = self.entries(&self.path(&folder, "")?).await?.into_iter();
        self.handle(listing)
    }

    async fn create_directory_at(&mut self, folder: Handle, path: String) -> FsResult<()> {
        self.make_folder(self.path(&folder, &path)?).await
    }

    async fn remove_directory_at(&mut self, folder: Handle, path: String) -> FsResult<()> {
        self.remove_folder(&self.path(&folder, &path)?).await
    }

    async fn unlink_file_at(&mut self, folder: Handle, path: String) -> FsResult<()> {
        self.unlink(&self.path(&folder, &path)?).await
    }

    async fn rename_at(
        &mut self,
        folder: Handle,
        from: String,
        other: Handle,
        to: String,
    ) -> FsResult<()> {
        self.rename(&self.path(&folder, &from)?, &self.path(&other, &to)?).await
    }

    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        let open = self.at(&handle)?;
        Ok(stat(open.kind(), open.file.as_ref().map_or(0, Buffer::len)))
    }

    async fn stat_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        let found = self.look(&self.path(&folder, &path)?).await?;
        Ok(match found.link.is_some() && !flags.contains(PathFlags::SYMLINK_FOLLOW) {
            true => stat(DescriptorType::SymbolicLink, 0),
            false => stat(kind(found.kind), found.bytes),
        })
    }

    async fn readlink_at(&mut self, folder: Handle, path: String) -> FsResult<String> {
        let link = self.look(&self.path(&folder, &path)?).await?.link;
        Ok(format!("{WORKTREE}/{}", link.ok_or(ErrorCode::Invalid)?))
    }

    async fn get_flags(&mut self, handle: Handle) -> FsResult<DescriptorFlags> {
        Ok(self.at(&handle)?.flags)
    }

    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        Ok(self.at(&handle)?.kind())
    }

    async fn is_same_object(&mut self, one: Handle, other: Handle) -> wasmtime::Result<bool> {
        Ok(self.opened(&one)?.path == self.opened(&other)?.path)
    }

    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.at(&handle)?.path))
    }

    async fn metadata_hash_at(
        &mut self,
        folder: Handle,
        _: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.path(&folder, &path)?))
    }

    // Git keeps no times, so these change nothing. Libraries set them when they copy a file.

    async fn set_times(&mut self, _: Handle, _: NewTimestamp, _: NewTimestamp) -> FsResult<()> {
        Ok(())
    }

    async fn set_times_at(
        &mut self,
        _: Handle,
        _: PathFlags,
        _: String,
        _: NewTimestamp,
        _: NewTimestamp,
    ) -> FsResult<()> {
        Ok(())
    }

    async fn advise(&mut self, _: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    // `workspace` makes no links.

    async fn link_at(
        &mut self,
        _: Handle,
        _: PathFlags,
        _: String,
        _: Handle,
        _: String,
    ) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn symlink_at(&mut self, _: Handle, _: String, _: String) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }
}

impl types::HostDirectoryEntryStream for GuestState {
    async fn read_directory_entry(
        &mut self,
        handle: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing = self.wasi.table.get_mut(&Resource::<Listing>::new_borrow(handle.rep()))?;
        Ok(listing.next().map(|(name, found)| DirectoryEntry { name, type_: kind(found) }))
    }

    fn drop(&mut self, handle: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.wasi.table.delete(Resource::<Listing>::new_own(handle.rep())).map(drop)?;
        Ok(())
    }
}
