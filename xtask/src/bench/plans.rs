//! An offline plan beside a shell script that takes the same steps with git.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::{
    rig::{Rig, interleaved},
    row::{Row, Target},
};

const TASKS: usize = 20;
const FILES_A_FOLDER: usize = 100;
const TEST: &str = "test -f README.md";

/// A baseline, each patch with its test and its commit, and a last test on a clean checkout.
const SCRIPT: &str = r#"
git worktree add -q -B script ../work main
( cd ../work
  bash -c "$TEST"
  for patch in ../patches/*; do
    git apply "$patch"
    git add -A
    git commit -qm "$patch"
    bash -c "$TEST"
  done )
git worktree add -q --detach ../clean script
( cd ../clean; bash -c "$TEST" )
git worktree remove ../clean
git worktree remove ../work
"#;

pub fn beside_a_script(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (files, label, rounds) in [(1_000, "1,000", 9), (50_000, "50,000", 3)] {
        let site = rig.site()?;
        let path = |file: usize| format!("src/part{}/file{file}.txt", file / FILES_A_FOLDER);
        for file in 0..files {
            site.write(&path(file), format!("This is file {file}.\n"))?;
        }
        site.write("triumvir.toml", format!("[project]\ntest = '{TEST}'\n"))?;
        site.shell("git add -A && git commit -qm Files && git gc -q")?;
        let mut plan = String::from("# Twenty edits\n");
        for task in 1..=TASKS {
            let file = task * files / TASKS - 1;
            let (path, old) = (path(file), format!("This is file {file}."));
            let patch =
                format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1,2 @@\n {old}\n+It changed.\n");
            write!(plan, "\n### Task {task}: Edit file {file}\n\n```diff\n{patch}```\n")?;
            site.write(&format!("../patches/{task:02}"), patch)?;
        }
        site.write("../plan.md", plan)?;

        let script = || site.shell("sync").and(site.shell(&format!("TEST='{TEST}'{SCRIPT}")));
        let [ours, script] =
            interleaved(rounds, [&|| site.iterate("../plan.md --offline"), &script])?;
        site.shell("git diff --name-only script iter/b -- src")?;
        ensure!(site.output()?.is_empty(), "the script and the plan made different changes");
        let work = format!("Offline plan of 20 tasks, {label} files");
        rows.push(
            Row::alone(work, ours.seconds * 1e3, "ms", Target::Within(1.5))
                .beside("shell script", script.seconds * 1e3),
        );
    }
    Ok(rows)
}
