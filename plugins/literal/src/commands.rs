//! Tells commands that only check or commit, which can be skipped, from those that do the work.

use triumvir_prose::task::among;
use triumvir_sdk::{Host, text::gist};

use crate::stage::Stage;

/// Fails if skipping `script` would leave part of the task undone.
pub fn check(script: &str, stage: &mut Stage<impl Host>) -> Result<(), String> {
    // A commit message may run over several lines and say anything.
    let script = script.split("git commit").next().unwrap_or_default();
    for command in script.lines().flat_map(|line| line.split("&&")) {
        let words: Vec<_> = command.split_whitespace().skip_while(|word| *word == "$").collect();
        let in_tree = |path: &&str| !path.starts_with(['-', '/', '$', '"', '~', '&']);
        let changes_files = match words.as_slice() {
            ["chmod", ..] => {
                stage.concerns.push(format!("`{}` was not run.", gist(command, 200)));
                false
            }
            ["rm", paths @ ..] | ["git", "rm", paths @ ..] => {
                paths.iter().copied().filter(in_tree).any(|path| !stage.removes(path))
            }
            ["git", "mv" | "apply", ..] | ["cargo", "new" | "init", ..] | ["go", "get", ..] => true,
            ["sed", flags @ ..] => flags.iter().any(|flag| flag.starts_with("-i")),
            [tool, .., last] if among("mv cp ln touch tee", tool) => in_tree(last),
            [tool, verb, rest @ ..] if among("cargo npm pnpm yarn bun uv poetry", tool) => {
                among("add install i remove uninstall", verb) && rest.iter().any(in_tree)
            }
            [tool, rest @ ..] if among("cat echo printf", tool) => {
                rest.windows(2).any(|pair| among("> >>", pair[0]) && in_tree(&pair[1]))
            }
            _ => false,
        };
        if changes_files {
            return Err(format!("The task changes files by running `{}`.", gist(command, 200)));
        }
    }
    Ok(())
}
