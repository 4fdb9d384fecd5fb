//! The Lean file in which a statement gets its meaning, apart from any proof.

use regex::Captures;

use crate::{events::Goal, hash, pattern::pattern};

/// So that `Type u` needs no context.
pub const USUAL_CONTEXT: &str = "universe u v w";

pub struct Statement {
    pub source: String,
    /// Of the theorem whose type is the statement.
    pub name: String,
    context_lines: usize,
}

impl Statement {
    /// The statement stands between two words that hold its own digest. It cannot hold those, so
    /// it is one term, and cannot end early to go on with commands.
    pub fn of(Goal { statement, context, .. }: &Goal) -> Self {
        let context = if context.trim().is_empty() { USUAL_CONTEXT } else { context.trim_end() };
        let mark = hash::digest(format!("{context}\0{statement}").as_bytes());
        let source = format!(
            "{context}\n\
             notation \"begin_{mark}\" statement \"end_{mark}\" => statement\n\
             set_option autoImplicit false in\n\
             theorem _root_.statement_{mark} : begin_{mark}\n{statement}\nend_{mark} := sorry\n"
        );
        Self { source, name: format!("statement_{mark}"), context_lines: context.lines().count() }
    }

    /// Lean's errors, in terms of the context and the statement rather than of this file.
    pub fn errors(&self, output: &str) -> String {
        let mut is_error = true;
        let errors = output.split_inclusive('\n').filter(|line| {
            if let Some(start) = pattern!(r"^Proof\.lean:\d+:\d+: (error)?").captures(line) {
                is_error = start.get(1).is_some();
            }
            is_error
        });
        let errors: String = errors.collect();
        let rename = |place: &Captures| match place[1].parse::<usize>() {
            Ok(line) if line <= self.context_lines => place[0].replace("Proof.lean", "context"),
            _ => "statement".into(),
        };
        let placed = pattern!(r"Proof\.lean:(\d+):\d+").replace_all(&errors, rename);
        let ended =
            pattern!(r"(?:token )?'end_[0-9a-f]{64}'").replace_all(&placed, "end of statement");
        ended
            .replace(&format!("_root_.{}", self.name), "statement")
            .replace(&self.name, "statement")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_the_context_or_the_statement() {
        let context = "def a := 1\ndef b := c\n".into();
        let statement = Statement::of(&Goal { context, ..Goal::default() });
        let end = statement.name.replace("statement", "end");
        let output = format!(
            "Proof.lean:1:4: warning: unused\n  a\nProof.lean:2:9: error: unknown\n  c\n\
             Proof.lean:7:0: error: unexpected token '{end}'\n"
        );
        assert_eq!(
            statement.errors(&output),
            "context:2:9: error: unknown\n  c\nstatement: error: unexpected end of statement\n"
        );
    }
}
