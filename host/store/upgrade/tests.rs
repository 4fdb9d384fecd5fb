//! Reads the logs that format 1 really wrote, and what a later release might write.

use std::{fs, path::PathBuf};

use super::*;
use crate::{
    events::{Blob, Cause, Event, Resume, Stop},
    store::{Blobs, Secrets, fold, records},
};

/// The folder of each iteration among the fixtures.
fn released() -> Vec<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let fixtures = inside(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1").into());
    let folders = fixtures.flat_map(|fixture| inside(fixture.path().join("store/iters")));
    let mut folders: Vec<_> = folders.map(|folder| folder.path()).collect();
    folders.sort();
    assert!(folders.len() > 20, "the fixtures are missing");
    folders
}

fn lines(folder: &std::path::Path) -> Vec<Value> {
    let log = fs::read_to_string(folder.join("events.jsonl")).unwrap();
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn log_of(lines: &[Value]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let log: String = lines.iter().map(|line| format!("{line}\n")).collect();
    fs::write(folder.path().join("events.jsonl"), log).unwrap();
    folder
}

fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| holds(new, old)))
        }
        _ => new == old,
    }
}

#[test]
fn every_released_record_keeps_all_that_it_said() {
    for folder in released() {
        let iter = folder.file_name().unwrap().to_str().unwrap();
        for (mut old, new) in lines(&folder).into_iter().zip(records(&folder).unwrap()) {
            let new = new.unwrap();
            old["version"] = VERSION.into();
            if let Event::Ended { stop: Some(stop), .. } = &new.event {
                let said = old["stop"].as_object_mut().unwrap().remove("next").unwrap();
                let said = said.as_str().unwrap().replace(&format!("skip {iter}-"), "skip ID-");
                assert_eq!(stop.next.sentence(iter), said);
            }
            assert!(holds(&json!(new), &old), "{old}\nbecame\n{}", json!(new));
        }
    }
}

#[test]
fn a_payload_reads_the_same_from_the_store_as_from_the_log() {
    let mut stored = 0;
    for folder in released() {
        let blobs = Blobs::new(&folder, Secrets::default());
        for (mut line, read) in lines(&folder).into_iter().zip(records(&folder).unwrap()) {
            let Event::Returned { answer: blob @ Blob::Stored { .. }, .. } = read.unwrap().event
            else {
                continue;
            };
            let bytes = blobs.get_bytes(line["answer"]["stored"]["sha256"].as_str().unwrap());
            let inline: Value = serde_json::from_slice(&bytes.unwrap()).unwrap();
            line["answer"] = json!({ "inline": inline });
            let Event::Returned { answer, .. } = record(line, 1).unwrap().event else {
                unreachable!()
            };
            assert_eq!(blobs.get(&blob).unwrap(), blobs.get(&answer).unwrap());
            stored += 1;
        }
    }
    assert!(stored > 0);
}

#[test]
fn a_limit_that_an_old_log_leaves_out_is_the_one_that_held_then() {
    let mut opened = lines(&released()[0]).into_iter().find(|it| it["event"] == "opened").unwrap();
    opened["session"]["limits"] = json!({"steps": 7});
    let Event::Opened { settings } = record(opened, 1).unwrap().event else { unreachable!() };
    assert_eq!((settings.limits.steps, settings.limits.agents_per_task), (7, 3));
}

#[test]
fn old_advice_becomes_a_command() {
    let stop = |next: &str| -> Stop {
        let stop = json!({"task": "ID-42", "reason": "halted", "says": "", "next": next});
        let ended = json!({"at": 1, "event": "ended", "stop": stop, "journalled": false});
        let Event::Ended { stop, .. } = record(ended, 1).unwrap().event else { unreachable!() };
        stop.unwrap()
    };
    let limit = Resume::Limit { name: "steps".into(), value: 80 };
    for (said, command) in [
        ("Raise it: `triumvir resume notes --limit steps=80`.", limit),
        ("Do it, then run `triumvir resume notes --done notes-42`.", Resume::Done("ID-42".into())),
        ("Mend the cause, then run `triumvir resume notes`.", Resume::Plain),
    ] {
        assert_eq!(stop(said).next.command, Some(command));
    }
    let wrong = "Answer with `triumvir resume notes --answer TEXT`, or use `--skip notes-42`.";
    assert_eq!(stop(wrong).next.sentence("notes"), wrong.replace("notes-42", "ID-42"));
}

#[test]
fn an_old_failure_gets_its_cause() {
    for (error, expected) in [
        ("it trapped: unreachable", Cause::Trap),
        ("it timed out after 3 s", Cause::Timeout),
        ("it gave no verdict: it trapped", Cause::NoVerdict),
        ("its plugin or model changed", Cause::TakenBack),
        ("it used its 40 steps", Cause::Limit),
    ] {
        let failed = json!({"at": 1, "event": "failed", "dispatch": 1, "error": error});
        let Event::Failed { cause, .. } = record(failed, 1).unwrap().event else { unreachable!() };
        assert_eq!(cause, expected, "{error}");
    }
}

#[test]
fn a_log_may_change_its_version_at_any_line() {
    let folder = released().into_iter().find(|it| it.to_string_lossy().contains("/finished/"));
    let folder = folder.unwrap();
    let old = lines(&folder);
    let new: Vec<_> = records(&folder).unwrap().map(|record| json!(record.unwrap())).collect();
    for cut in (0..old.len()).step_by(7) {
        let mixed = log_of(&[&old[..cut], &new[cut..]].concat());
        let read = records(mixed.path()).unwrap().map(|record| json!(record.unwrap()));
        assert_eq!(read.collect::<Vec<_>>(), new);
        fold(mixed.path()).unwrap();
    }
}

#[test]
fn what_a_later_release_wrote_is_told_from_damage() {
    let first = lines(&released()[0]);
    let mut opened = first.iter().find(|line| line["event"] == "opened").unwrap().clone();
    opened["session"]["limits"]["tea_breaks"] = 2.into();
    for (line, is_newer) in [
        (json!({"at": 1, "version": VERSION + 1, "event": "merged"}), true),
        (json!({"at": 1, "version": VERSION, "event": "foretold"}), true),
        (opened, true),
        (json!({"at": 1, "version": VERSION, "event": "kept", "commit": 7}), false),
        (json!({"at": 1, "version": "two", "event": "merged"}), false),
        (json!([]), false),
    ] {
        let error = fold(log_of(&[first[0].clone(), line.clone()]).path()).map(drop).unwrap_err();
        assert_eq!(error.is_newer(), is_newer, "{line}: {error}");
        assert_eq!(error.fix().unwrap().contains("delete"), !is_newer);
    }
}
