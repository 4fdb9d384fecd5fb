//! Whole tasks, as plans write them, against a tree in memory.

use triumvir_sdk::testing::Bench;

use super::*;

const KETTLE: &str = "def boil():\n    return 100\n\ndef pour():\n    return 1\n";

fn bench(task: &str) -> Bench {
    Bench::new("read write").with_document("task", task).with_file("src/kettle.py", KETTLE)
}

fn applied(bench: Bench) -> Bench {
    let report = run(&bench, &bench.carrier).unwrap();
    assert_eq!(report.status, Status::Done, "{}", report.summary);
    bench
}

fn blocked(bench: Bench) -> String {
    let before = bench.files.borrow().clone();
    let report = run(&bench, &bench.carrier).unwrap();
    assert_eq!(report.status, Status::Blocked, "{}", report.summary);
    assert_eq!(*bench.files.borrow(), before);
    report.summary
}

#[test]
fn a_task_with_steps_commands_and_expected_output_is_applied() {
    let task = "### Task 1: Add the lid\n\n**Files:**\n- Create: `src/lid.py`\n\
        - Test: `tests/test_lid.py`\n- Delete: `old.py`\n\n\
        - [ ] **Step 1: Write the failing test**\n\n```python\n# tests/test_lid.py\nimport lid\n```\n\n\
        - [ ] **Step 2: Run it**\n\n```bash\npytest -q\n```\n\nExpected:\n\n```\n1 failed\n```\n\n\
        - [ ] **Step 3: Implement**\n\n```python\nSHUT = True\n```\n\nRun: `pytest`\nExpected: PASS\n\n\
        - [ ] **Step 4: Commit**\n\n```bash\ngit rm old.py\ngit add .\ngit commit -m \"lid\"\n```\n";
    for task in [task.to_owned(), format!("\u{feff}{}", task.replace('\n', "\r\n"))] {
        let bench = applied(bench(&task).with_file("old.py", "x\n"));
        assert_eq!(bench.file("src/lid.py").unwrap(), "SHUT = True\n");
        assert_eq!(bench.file("tests/test_lid.py").unwrap(), "# tests/test_lid.py\nimport lid\n");
        assert_eq!(bench.file("old.py"), None);
    }
}

#[test]
fn a_whole_file_is_placed_by_its_lead_in_or_its_fence() {
    for lead in [
        "Create `a/b.py`:\n```python",
        "Create a/b.py with this content:\n\n```",
        "**File:** `a/b.py`\n```python",
        "`a/b.py`:\n```python",
        "Write `a/b.py`:\n```python",
        "- Create: `a/b.py`\n\n**Step 1: Write it**\n\n```python",
        "- Create: `a/b.py`\n\n**Step 1: Create b.py**\n\n```python",
        "```python a/b.py",
        "```python title=\"a/b.py\"",
    ] {
        let bench = applied(bench(&format!("{lead}\nx = 1\n```\n")));
        assert_eq!(bench.file("a/b.py").as_deref(), Some("x = 1\n"), "{lead}");
    }
    let bench = applied(bench("Replace `src/kettle.py` with:\n```python\nx = 1\n```"));
    assert_eq!(bench.file("src/kettle.py").unwrap(), "x = 1\n");
}

#[test]
fn two_files_may_share_a_name() {
    let bench = applied(bench("Create `a.md`:\n```\n1\n```\nCreate `docs/a.md`:\n```\n2\n```"));
    assert_eq!([bench.file("a.md").unwrap(), bench.file("docs/a.md").unwrap()], ["1\n", "2\n"]);
}

#[test]
fn a_diff_is_placed_by_its_context_and_keeps_the_files_line_endings() {
    let hunk = " def pour():\n-    return 1\n+    return 2\n```";
    let headed =
        format!("```diff\n--- a/src/kettle.py\n+++ b/src/kettle.py\n@@ -40,2 +40,2 @@\n{hunk}");
    for task in [headed, format!("In `src/kettle.py`:\n```diff\n{hunk}")] {
        for text in [KETTLE.to_owned(), format!("\u{feff}{}", KETTLE.replace('\n', "\r\n"))] {
            let bench = applied(bench(&task).with_file("src/kettle.py", &text));
            let expected = text.replace("return 1\n", "return 2\n").replace("1\r", "2\r");
            assert_eq!(bench.file("src/kettle.py").unwrap(), expected);
        }
    }
}

#[test]
fn a_git_diff_creates_renames_and_deletes() {
    let task = "```diff\ndiff --git a/new b/new\nnew file mode 100644\n--- /dev/null\n+++ b/new\n\
        @@ -0,0 +1 @@\n+fresh\n\\ No newline at end of file\n\
        diff --git a/src/kettle.py b/pot.py\nrename from src/kettle.py\nrename to pot.py\n\
        diff --git a/old b/old\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-stale\n```";
    let bench = applied(bench(task).with_file("old", "stale\n"));
    let expected = [("new".into(), "fresh".into()), ("pot.py".into(), KETTLE.into())];
    assert_eq!(*bench.files.borrow(), expected.into());
}

#[test]
fn what_needs_judgement_blocks_and_changes_nothing() {
    let sound = "Create `a.txt`:\n```\na\n```\n";
    for (rest, why) in [
        ("Update `src/kettle.py` to whistle.", "no block says how"),
        ("Add to `src/kettle.py`:\n```python\ndef whistle(): pass\n```", "looks like a part"),
        ("Create `b.py`:\n```python\n# ... existing code ...\nx = 1\n```", "leaves out"),
        ("Then:\n```python\nx = 1\n```", "does not say which file"),
        ("In `src/kettle.py`:\n```diff\n-absent\n+x\n```", "is not in"),
        ("In `src/kettle.py`:\n```diff\n+x\n```", "no context"),
        ("Run:\n```sh\ngit mv src lib\n```", "by running `git mv src lib`"),
        ("Create `b.py`:\n```python\nx = 1", "never closed"),
        ("Update `docs/a.txt` too.", "`docs/a.txt`, but no block says how"),
        ("Modify `b.py`:\n```python\nx = 1\n```", "does not exist"),
        ("About `src/kettle.py`.\nIn `kettle.py`:\n```python\nx = 1\n```", "may be `kettle.py` or"),
    ] {
        let summary = blocked(bench(&format!("{sound}{rest}")));
        assert!(summary.contains(why), "{rest}: {summary}");
    }
    assert!(blocked(bench("Make it faster.")).contains("no diff and no whole file"));
    assert!(
        blocked(bench(sound).with_document("repair", "1 test failed")).contains("1 test failed")
    );
}

#[test]
fn a_denied_write_puts_back_the_earlier_ones() {
    let mut bench = bench("Create `a.txt`:\n```\na\n```\nCreate `b.txt`:\n```\nb\n```");
    bench.read_only = Some("b.txt".into());
    assert!(blocked(bench).contains("may not write b.txt"));
}

#[test]
fn a_test_first_task_is_declared() {
    let bench = bench("Create `t.py`:\n```python\nassert False\n```\nExpected: FAIL");
    assert!(run(&bench, &bench.carrier).unwrap().expects_red);
}
