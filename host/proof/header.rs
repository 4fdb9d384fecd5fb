//! Modules' names, and the imports at the top of a Lean file.
//!
//! No verdict rests on this reading: a module that it misses is not there when Lean looks for it.

use std::{fmt, path::PathBuf};

use crate::pattern::pattern;

/// Each part is also the name of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(Vec<String>);

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = pattern!(r"«([^»]*)»|[^.]+").captures_iter(text);
        Self::of(parts.map(|part| part.get(1).map_or(&part[0], |it| it.as_str()).into()).collect())
    }

    pub fn of(parts: Vec<String>) -> Option<Self> {
        let is_plain = |part: &String| pattern!(r"^[^./\-\x00][^/\x00]{0,199}$").is_match(part);
        (!parts.is_empty() && parts.iter().all(is_plain)).then_some(Self(parts))
    }

    pub fn root(&self) -> &str {
        &self.0[0]
    }

    pub fn is_under(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// The line that imports it.
    pub fn import(&self) -> String {
        format!("import «{}»\n", self.0.join("».«"))
    }

    pub fn file(&self, extension: &str) -> PathBuf {
        format!("{}.{extension}", self.0.join("/")).into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

pub fn imports(mut source: &str) -> Vec<Name> {
    let mut words = std::iter::from_fn(|| {
        source = after_comments(source);
        let word = pattern!(r"^(?:«[^»]*»|[\w.'!?\p{No}℘])+").find(source)?.as_str();
        source = &source[word.len()..];
        Some(word)
    })
    .peekable();
    let mut imports = Vec::new();
    while let Some(word) = words.next() {
        match word {
            "module" | "prelude" | "public" | "meta" => {}
            "import" => {
                words.next_if_eq(&"all");
                imports.extend(words.next().and_then(Name::parse));
            }
            _ => break,
        }
    }
    imports
}

fn after_comments(mut rest: &str) -> &str {
    let mut depth = 0_usize;
    loop {
        if depth == 0 {
            rest = rest.trim_start();
        }
        rest = if let Some(inside) = rest.strip_prefix("/-") {
            depth += 1;
            inside
        } else if depth == 0 {
            let Some(line) = rest.strip_prefix("--") else { return rest };
            line.split_once('\n').map_or("", |(_, next)| next)
        } else if let Some(outside) = rest.strip_prefix("-/") {
            depth -= 1;
            outside
        } else {
            let Some(skipped) = rest.chars().next() else { return rest };
            &rest[skipped.len_utf8()..]
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_read_up_to_the_first_command() {
        for (source, files) in [
            ("import A.B import C\r\nimport\n  D'\ndef x := 1\nimport E", "A/B C D'"),
            ("/- a /- import X -/ é -/ -- import Y\nmodule\npublic meta import A--x", "A"),
            ("prelude import all A.«b-c».Ω₁ public section import X", "A/b-c/Ω₁"),
            ("import «..».A import «/etc».B import «-o» import C", "C"),
            ("/- import A", ""),
            ("import", ""),
        ] {
            let found = imports(source).into_iter().map(|it| it.file("").display().to_string());
            let found: Vec<_> = found.map(|it| it.trim_end_matches('.').to_owned()).collect();
            assert_eq!(found.join(" "), files, "{source}");
        }
    }
}
