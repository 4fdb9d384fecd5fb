//! What a file is turned into, whatever its kind.

use std::path::Path;

use crate::{
    context::HostContext,
    events::{Role, Task, Work},
    store::IterId,
};

#[derive(Default)]
pub struct Loaded {
    pub work: Work,
    /// The id to use when the caller names none.
    pub id: Option<IterId>,
    /// The carrier chose `id`.
    pub named: bool,
    pub warnings: Vec<String>,
    /// The jobs to use when the caller names none.
    pub jobs: Option<usize>,
}

/// The file's name without a leading date, or its folder's if the file is just `tasks.md`.
pub fn id_from(host: &HostContext, path: &Path) -> Option<IterId> {
    let path = host.env.folder.join(path);
    let mut name = path.file_stem()?.to_str()?;
    if name.eq_ignore_ascii_case("tasks") && host.locate(&path).contains('/') {
        name = path.parent()?.file_name()?.to_str()?;
    }
    IterId::slug(&crate::pattern::pattern!(r"^\d{4}-?\d{2}-?\d{2}[-_ ]").replace(name, ""))
        .or_else(|| IterId::slug("plan"))
}

pub(super) fn for_implementer(id: &str, title: &str, text: String) -> Task {
    Task::new(id, title, Role::Implementer.name(), Role::Implementer, text.into())
}
