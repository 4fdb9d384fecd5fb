//! Theorems that are proved already, and how a new proof's file takes them in.

use std::{collections::HashSet, path::Path};

use serde_json::Value;
use triumvir_sdk::{
    Carrier, Host,
    text::{clip, enclose},
};

use crate::lean::Goal;

const OFFER_BYTES: usize = 24_000;
const DECLARATIONS: &str = "def theorem abbrev instance inductive structure class opaque mutual \
    private protected noncomputable partial notation infix infixl infixr prefix postfix macro \
    macro_rules syntax universe public";
const OTHER_COMMANDS: &str =
    "import module namespace section end open variable set_option attribute example";

pub struct Theorem {
    pub goal: Goal,
    /// A whole Lean file.
    pub source: String,
    /// Its path, if it is in the repository.
    pub file: Option<String>,
}

impl Theorem {
    fn is_imported_by(&self, context: &str) -> bool {
        let modules = context.lines().filter_map(|line| line.trim().strip_prefix("import "));
        let mut paths = modules.map(|module| module.replace('.', "/") + ".lean");
        self.file.as_ref().is_some_and(|file| paths.any(|path| Path::new(file).ends_with(path)))
    }
}

/// Those that the host has accepted.
pub fn accepted(host: &impl Host, carrier: &Carrier) -> Result<Vec<Theorem>, String> {
    let mut all = Vec::new();
    for list in carrier.texts(host, "proofs")? {
        let list: Vec<Value> = serde_json::from_str(&list)
            .map_err(|cause| format!("the host's list of proofs is unreadable: {cause}"))?;
        all.extend(list.iter().map(|proof| {
            let [name, statement, context, source] = ["theorem", "statement", "context", "source"]
                .map(|key| proof[key].as_str().unwrap_or_default().to_owned());
            let file = proof["file"].as_str().map(String::from);
            Theorem { goal: Goal { name, statement, context }, source, file }
        }));
    }
    Ok(all)
}

/// What the model is told of them, latest first.
pub fn offer(proved: &[Theorem]) -> String {
    if proved.is_empty() {
        return String::new();
    }
    let show = |Theorem { goal, .. }: &Theorem| {
        format!("{}\ntheorem {} : {}", goal.context.trim(), goal.name, goal.statement)
    };
    let all: Vec<_> = proved.iter().rev().map(show).collect();
    format!("\n\n## Proved already\n{}", enclose("lean", &clip(&all.join("\n\n"), OFFER_BYTES)))
}

/// `context`, then the file of each theorem that `proof` names, as the start of one Lean file.
/// Imports go to the top, and a declaration that is there already is left out.
pub fn with_theorems(context: &str, proved: &[Theorem], proof: &str) -> String {
    let is_part = |c: char| c.is_alphanumeric() || "_'".contains(c);
    let words: HashSet<_> = proof.split(|c| !is_part(c)).collect();
    let is_named =
        |it: &&Theorem| it.goal.name.rsplit('.').next().is_some_and(|it| words.contains(it));
    let used = proved.iter().filter(is_named).filter(|it| !it.is_imported_by(context));
    let used: Vec<_> = used.map(|it| it.source.as_str()).collect();
    if used.is_empty() {
        return context.into();
    }
    let (mut imports, mut body, mut seen) = (String::new(), String::new(), HashSet::new());
    for (number, source) in [context].into_iter().chain(used).enumerate() {
        // So that what one file opens ends with it.
        let (mut part, mut scopes) = (String::new(), Vec::new());
        for command in commands(source) {
            let code = without_comments(&command);
            let words: Vec<_> = code.split_whitespace().collect();
            let name = words.get(1).copied().unwrap_or_default();
            let is_new = match words.as_slice() {
                ["module"] => false,
                ["import", ..] | ["public" | "meta", "import", ..] | [_, "meta", "import", ..] => {
                    let import = format!("import {}\n", words[words.len() - 1]);
                    imports.extend(seen.insert(import.clone()).then_some(import));
                    false
                }
                ["namespace" | "section", ..] => {
                    scopes.push(name.to_owned());
                    true
                }
                [.., "section"] => {
                    scopes.push(String::new());
                    true
                }
                ["end", ..] => scopes.pop().is_some(),
                [first, ..] if is_among(OTHER_COMMANDS, first) && !words.contains(&"in") => true,
                _ => seen.insert(format!("{} {}", scopes.concat(), words.join(" "))),
            };
            part.extend(is_new.then_some(command));
        }
        part.extend(scopes.iter().rev().map(|name| format!("end {name}\n")));
        body += &if number == 0 { part } else { format!("\nsection\n{}\nend\n", part.trim()) };
    }
    format!("{imports}\n{body}")
}

/// Cuts before each line that begins a command. A `mutual` block is one.
fn commands(source: &str) -> Vec<String> {
    let (mut all, mut last) = (Vec::new(), String::new());
    for line in source.lines() {
        let first = line.split([' ', ':']).next().unwrap_or_default();
        let begins = ["/-", "@[", "#"].iter().any(|mark| line.starts_with(mark))
            || is_among(DECLARATIONS, first)
            || is_among(OTHER_COMMANDS, first);
        if begins && is_whole(&last) {
            all.push(std::mem::take(&mut last));
        }
        last += line;
        last.push('\n');
    }
    all.push(last);
    all
}

/// Whether the text does not wait for more, as a comment, an attribute or `open A in` does.
fn is_whole(text: &str) -> bool {
    let code = without_comments(text);
    let (code, last) = (code.trim(), code.split_whitespace().next_back());
    text.matches("/-").count() <= text.matches("-/").count()
        && last.is_some_and(|last| last != "in")
        && !(code.starts_with("@[") && code.find(']') == Some(code.len() - 1))
        && (!code.starts_with("mutual") || last == Some("end"))
}

fn without_comments(text: &str) -> String {
    let outside = text.split("-/").map(|piece| piece.split("/-").next().unwrap_or_default());
    let lines =
        outside.flat_map(str::lines).map(|line| line.split("--").next().unwrap_or_default());
    lines.collect::<Vec<_>>().join("\n")
}

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_theorems_that_are_named_come_in_and_nothing_is_declared_twice() {
        let shared = "/-- One.\ndef or so -/\n@[simp]\ndef one :=\n  1\n\
                      mutual\ndef a := 1\ndef b := 2\nend\n";
        let theorem = |name: &str, source: String| Theorem {
            goal: Goal { name: name.into(), statement: String::new(), context: String::new() },
            source,
            file: None,
        };
        let first = "theorem H1 : one = 1 := rfl";
        let proved = [
            theorem("H1", format!("import Std\n{shared}{first}")),
            theorem("H", "theorem H : True := trivial".into()),
            theorem("N.H2", format!("import Std\n{shared}{first}\nnamespace N\ndef one := 2")),
        ];
        assert_eq!(with_theorems(shared, &proved, "by simp [H10]"), shared);
        let imported = Theorem { file: Some("src/A/B.lean".into()), ..theorem("H1", first.into()) };
        assert_eq!(with_theorems("import A.B", &[imported], "H1"), "import A.B");
        assert_eq!(
            with_theorems(shared, &proved, "(H1).trans N.H2"),
            format!(
                "import Std\n\n{shared}\nsection\n{first}\nend\n\
                 \nsection\nnamespace N\ndef one := 2\nend N\nend\n"
            )
        );
    }
}
