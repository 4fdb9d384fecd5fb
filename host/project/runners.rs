//! Reads the output of each test runner. A reader finds nothing in another runner's output.

use std::collections::{BTreeMap, HashSet};

use super::counts::Tally;
use crate::pattern::pattern;

pub(super) const ALL: [fn(&str) -> Tally; 9] =
    [cargo, nextest, pytest, unittest, jest, vitest, go, tap, node_spec];

impl Tally {
    /// Adds a summary such as `3 passed, 1 failed`.
    fn add(&mut self, summary: &str) {
        for found in pattern!(r"\b([0-9]{1,9}) ([a-z]+)").captures_iter(summary) {
            let count: usize = found[1].parse().unwrap_or(0);
            match &found[2] {
                "passed" | "xpassed" => self.green += count,
                "failed" | "error" | "errors" | "timed" | "exec" => self.red += count,
                "ignored" | "skipped" | "xfailed" | "todo" | "expected" => self.skipped += count,
                _ => {}
            }
        }
    }

    fn count(&self) -> usize {
        self.green + self.red + self.skipped
    }
}

fn cargo(output: &str) -> Tally {
    let mut tally = Tally::default();
    // How many tests the running binary announced, and its list of failures once that has begun.
    let (mut announced, mut failures): (Option<usize>, Option<Vec<&str>>) = (None, None);
    let (mut red_binaries, mut red_targets) = (0, 0);
    for line in output.lines() {
        if let Some(summary) = line.strip_prefix("test result: ") {
            let mut binary = Tally::default();
            binary.add(summary);
            // A failed test's own output is shown, and may quote another run.
            if failures.is_some()
                && (binary.red == 0 || announced.is_some_and(|n| n != binary.count()))
            {
                continue;
            }
            tally.add(summary);
            red_binaries += usize::from(binary.red > 0);
            announced = None;
            // A doctest's line number moves with every edit above it.
            let stable = |name| pattern!(r" \(line [0-9]+\)").replace(name, "").into_owned();
            tally.failed.extend(failures.take().into_iter().flatten().map(stable));
        } else if line == "failures:" && announced.is_some() {
            failures = Some(Vec::new());
        } else if let Some(failures) = &mut failures {
            failures.extend(line.strip_prefix("    "));
        } else if let Some(found) = pattern!(r"^running ([0-9]{1,9}) tests?$").captures(line) {
            tally.is_broken |= announced.is_some();
            announced = found[1].parse().ok();
        } else if announced.is_none() {
            red_targets += usize::from(pattern!(r"^error: (?:doc)?test failed").is_match(line));
            tally.is_broken |= line.starts_with("error: could not compile");
        }
    }
    tally.is_broken |= announced.is_some() || red_targets > red_binaries;
    tally
}

fn nextest(output: &str) -> Tally {
    let summary = pattern!(r"^\s*Summary \[[^\]]*\] [0-9]+(/[0-9]+)? tests? run: (.*)");
    let failure = pattern!(concat!(
        r"^\s*(?:TRY [0-9]+ )?(?:FAIL|XFAIL|TIMEOUT|TMT|ABORT|LEAK-FAIL|FAIL \+ LEAK|SIG\w+) ",
        r"\[[^\]]*\] (?:\([ 0-9/]+\) )?(.*)"
    ));
    let mut tally = Tally::default();
    let mut is_recap = false;
    for line in output.lines() {
        if let Some(found) = summary.captures(line) {
            tally.add(&found[2]);
            tally.is_cut_short |= found.get(1).is_some();
            is_recap = true;
        } else if line.trim_start().starts_with("Starting ") {
            is_recap = false;
        } else if is_recap && let Some(found) = failure.captures(line) {
            tally.failed.push(found[1].to_owned());
        }
    }
    tally
}

fn pytest(output: &str) -> Tally {
    let summary =
        pattern!(r"^(?:=+ )?((?:[0-9]+ [a-z ]+, )*[0-9]+ [a-z ]+) in [0-9.]+(?:s| seconds)\b");
    // An error while collecting names a file alone, with no `::`.
    let failure = pattern!(
        r"^(?:FAILED|ERROR|SUBFAIL(?:ED)?([(\[].*?[)\]])) ((?:\S| [^-])+?::[^\s\[]+(?:\[.*?\])?)(?: - |$)"
    );
    let mut tally = Tally::default();
    let mut is_recap = false;
    for line in output.lines() {
        if let Some(found) = summary.captures(line) {
            tally.add(&found[1]);
            is_recap = false;
        } else if line.starts_with('=') && line.contains(" short test summary info ") {
            is_recap = true;
        } else if is_recap && let Some(found) = failure.captures(line) {
            let case = found.get(1).map_or("", |case| case.as_str());
            tally.failed.push(format!("{} {case}", &found[2]).trim_end().to_owned());
        }
        tally.is_cut_short |= is_recap && line.starts_with("!!!");
        tally.is_broken |=
            pattern!(r"^(?:INTERNALERROR>|ImportError while loading conftest)").is_match(line);
    }
    tally
}

fn unittest(output: &str) -> Tally {
    let summary = pattern!(r"(?m)^Ran ([0-9]{1,9}) tests? in \S+\n\n(?:OK|FAILED)(.*)");
    let failure = pattern!(r"(?m)^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+)\)(.*)");
    let mut tally = Tally::default();
    let mut start = 0;
    for run in summary.captures_iter(output) {
        let end = run.get(0).map_or(start, |whole| whole.end());
        let mut red_tests = HashSet::new();
        for found in failure.captures_iter(&output[std::mem::replace(&mut start, end)..end]) {
            let (_, [method, place, case]) = found.extract();
            // A class or module fixture is not among the tests that ran, and hides those it serves.
            if pattern!("^(?:setUp|tearDown)(?:Class|Module)$").is_match(method) {
                continue;
            }
            red_tests.insert((method, place));
            if !place.starts_with("unittest.loader") {
                let class = place.strip_suffix(method).unwrap_or(place).trim_end_matches('.');
                tally.failed.push(format!("{class}.{method}{case}"));
            }
        }
        let mut passed = run[1].parse().unwrap_or(0_usize).saturating_sub(red_tests.len());
        for found in pattern!(r"(\w[\w ]*)=([0-9]{1,9})").captures_iter(&run[2]) {
            let count = found[2].parse().unwrap_or(0);
            if matches!(&found[1], "skipped" | "expected failures") {
                tally.skipped += count;
                passed = passed.saturating_sub(count);
            } else {
                tally.red += count;
            }
        }
        tally.green += passed;
    }
    tally
}

fn jest(output: &str) -> Tally {
    let mut tally = Tally::default();
    let (mut file, mut seen) = (None, HashSet::new());
    for line in output.lines() {
        if let Some(found) =
            pattern!(r"^ ?(PASS|FAIL) +(?:\./)?(.*?)(?: \([0-9.]+ m?s.*\))?$").captures(line)
        {
            file = found.get(2).filter(|_| &found[1] == "FAIL").map(|path| path.as_str());
        } else if let Some((file, name)) = file.zip(line.strip_prefix("  ● ")) {
            if name == "Test suite failed to run" {
                tally.is_broken = true;
            } else if name != "Console" && seen.insert((file, name)) {
                tally.failed.push(format!("{file} › {name}"));
            }
        } else if pattern!(r"^Tests: +.*[0-9] total$").is_match(line) {
            tally.add(line);
            seen.clear();
        }
        tally.is_broken |= line.starts_with("Jest: ") && line.contains("threshold");
    }
    tally
}

fn vitest(output: &str) -> Tally {
    let mut tally = Tally::default();
    let mut seen = HashSet::new();
    for line in output.lines() {
        if pattern!(r"^ +Tests  [0-9].* \([0-9]+\)$").is_match(line) {
            tally.add(line);
            seen.clear();
        } else if let Some(name) = line.strip_prefix(" FAIL  ").filter(|it| it.contains(" > ")) {
            tally.failed.extend(seen.insert(name).then(|| name.to_owned()));
        }
        tally.is_broken |= pattern!(r"^⎯+ Failed Suites|^ +Errors  [0-9]+ errors?$").is_match(line);
    }
    tally
}

fn go(output: &str) -> Tally {
    let unwrapped = go_json(output);
    let output = if unwrapped.is_empty() { output } else { &unwrapped };
    let mut tally = Tally::default();
    // Without `-v`, the tests that passed are not listed.
    if !output.contains("=== RUN ") {
        return tally;
    }
    let mut failed = Vec::new();
    for line in output.lines() {
        if let Some(found) = pattern!(r"^\s*--- (PASS|FAIL|SKIP): (\S+) \(").captures(line) {
            match found.extract().1 {
                ["PASS", _] => tally.green += 1,
                ["SKIP", _] => tally.skipped += 1,
                [_, name] => {
                    tally.red += 1;
                    failed.push(name);
                }
            }
        } else if let Some(found) = pattern!(r"^FAIL\t(\S+)").captures(line) {
            tally.is_broken |= failed.is_empty();
            tally.failed.extend(failed.drain(..).map(|name| format!("{}.{name}", &found[1])));
        }
        // A panic ends the package's run, along with the tests still to come.
        tally.is_cut_short |= line.starts_with("panic: ") || line.starts_with("fatal error: ");
    }
    tally
}

/// The text inside `go test -json` events, package by package.
fn go_json(output: &str) -> String {
    let mut packages = BTreeMap::<String, String>::new();
    for line in output.lines().filter(|line| line.starts_with("{\"Time\":")) {
        let event: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
        if let (Some(package), Some(text)) = (event["Package"].as_str(), event["Output"].as_str()) {
            packages.entry(package.to_owned()).or_default().push_str(text);
        }
    }
    packages.into_values().collect()
}

fn tap(output: &str) -> Tally {
    let mut tally = Tally::default();
    if !pattern!(r"(?m)^(?:TAP version [0-9]+|1\.\.[0-9]+)$").is_match(output) {
        return tally;
    }
    let point =
        pattern!(r"^( *)(not )?ok(?: [0-9]+| ?$| -)(?: -)? ?(.*?)(?i:( ?# (?:skip|todo).*))?$");
    let (mut planned, mut reported) = (0, 0);
    let mut parents: Vec<(usize, &str)> = Vec::new();
    let mut lines = output.lines().peekable();
    while let Some(line) = lines.next() {
        let indent = line.len() - line.trim_start_matches(' ').len();
        let leave = |parents: &mut Vec<(usize, &str)>| {
            parents.truncate(parents.partition_point(|(depth, _)| *depth < indent));
        };
        tally.is_broken |= line[indent..].starts_with("Bail out!");
        if let Some(found) = pattern!(r"^1\.\.([0-9]{1,9})\b").captures(line) {
            planned += found[1].parse().unwrap_or(0_usize);
        } else if let Some(name) = line[indent..].strip_prefix("# Subtest: ") {
            leave(&mut parents);
            parents.push((indent, clip(name)));
        }
        let Some(found) = point.captures(line) else { continue };
        leave(&mut parents);
        reported += usize::from(indent == 0);
        let mut details = Vec::new();
        if lines.next_if(|next| next.trim() == "---").is_some() {
            let is_inside =
                |next: &&str| next.trim() != "..." && (next.is_empty() || next.starts_with(' '));
            details.extend(std::iter::from_fn(|| lines.next_if(is_inside)).map(str::trim));
        }
        let is_red = found.get(2).is_some() && found.get(4).is_none();
        if details.contains(&"type: 'suite'") {
            tally.is_broken |= is_red && !details.contains(&"failureType: 'subtestsFailed'");
        } else if found.get(4).is_some() {
            tally.skipped += 1;
        } else if !is_red {
            tally.green += 1;
        } else {
            tally.red += 1;
            // Node reports a file that did not load as a test with an exit code.
            if !found[3].is_empty() && !details.iter().any(|it| it.starts_with("exitCode:")) {
                let path = parents.iter().take(8).map(|(_, name)| *name).chain([&found[3]]);
                tally.failed.push(path.collect::<Vec<_>>().join(" > "));
            }
        }
    }
    tally.is_broken |= planned != reported;
    tally
}

/// A parent's name is repeated for each failure under it.
fn clip(name: &str) -> &str {
    &name[..name.floor_char_boundary(200)]
}

/// The `spec` reporter of `node --test`.
fn node_spec(output: &str) -> Tally {
    let mut tally = Tally::default();
    // The recap lists the tests that failed of themselves. The listing adds their parents, of which
    // tests are counted and suites are not.
    let (mut listed, mut recap, mut is_recap) = (Vec::new(), Vec::new(), false);
    for line in output.lines() {
        if let Some(found) = pattern!(r"^ℹ (\w+) ([0-9]{1,9})$").captures(line) {
            let count: usize = found[2].parse().unwrap_or(0);
            match &found[1] {
                "pass" => tally.green += count,
                "fail" | "cancelled" => tally.red += count,
                "skipped" | "todo" => tally.skipped += count,
                _ => {}
            }
        } else if line == "✖ failing tests:" {
            is_recap = true;
        } else if let Some(found) = pattern!(r"^\s*✖ (.*) \([0-9.]+ms\)$").captures(line) {
            if is_recap { &mut recap } else { &mut listed }.push(found[1].to_owned());
        }
    }
    let is_a_file = |name: &String| pattern!(r"^(?:/.*|\S+)\.[cm]?[jt]sx?$").is_match(name);
    tally.is_cut_short = recap.iter().any(is_a_file);
    tally.failed = if listed.len() == tally.red { listed } else { recap };
    tally.failed.retain(|name| !is_a_file(name));
    tally
}
