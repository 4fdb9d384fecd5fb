//! Names that git keeps for itself, in the spellings that some file system would confuse with them.

use crate::text;

/// Whether any part of `path` could be taken for `.git`.
pub(crate) fn names_git(path: &str) -> bool {
    path.split(['/', '\\']).any(|name| matches!(&*folded(name), ".git" | "git~1"))
}

/// Whether git would refuse to stage a symbolic link of this name.
pub(super) fn names_gitmodules(name: &str) -> bool {
    let short = |name: &str| name.starts_with("gitmod~") || name.starts_with("gi7eba~");
    name.split('\\').map(folded).any(|name| name == ".gitmodules" || short(&name))
}

/// HFS+ skips some characters. NTFS drops a stream's name, and dots and spaces at the end.
fn folded(name: &str) -> String {
    let skipped = |c| text::is_hidden(c) || matches!(c, '\u{200c}' | '\u{200d}');
    let name: String = name.chars().filter(|&c| !skipped(c)).take_while(|&c| c != ':').collect();
    name.trim_end_matches(['.', ' ']).to_ascii_lowercase()
}
