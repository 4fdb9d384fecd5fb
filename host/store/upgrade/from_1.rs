//! Format 1 kept causes and advice as sentences, and did not say which review rules were in force.

use serde_json::{Map, Value, json};

use crate::pattern::pattern;

pub fn upgrade(record: &mut Value) {
    let Some(fields) = record.as_object_mut() else { return };
    match fields.get("event").and_then(Value::as_str) {
        Some("opened") => fields.get_mut("session").into_iter().for_each(|it| fill(it, implied())),
        Some("tested") => _ = fields.insert("check".into(), "test".into()),
        Some("failed") => _ = fields.insert("cause".into(), cause(text(fields, "error")).into()),
        Some("ended") => {
            if let Some(Value::Object(stop)) = fields.get_mut("stop") {
                stop.insert("next".into(), advice(text(stop, "next"), text(stop, "task")));
            }
        }
        _ => {}
    }
}

/// What format 1 took for granted where a record of the settings said nothing.
fn implied() -> Value {
    json!({
        "rules": {"checks": ["test"], "strikes": 3, "repair_depth": 2},
        "project": {
            "protected_paths": [], "journals": "docs/journals", "stats": "bench/orchestrator-stats",
            "design": "docs/DESIGN.md", "copy": []
        },
        "limits": {
            "steps": 5_000, "tokens": 200_000_000, "seconds": 43_200,
            "agents_per_task": 3, "meta_depth": 3, "meta_tasks": 200,
            "dispatch_steps": 250, "dispatch_tokens": 25_000_000,
            "dispatch_seconds": 3_600, "dispatch_calls": 20_000, "compute_seconds": 60,
            "memory_mb": 512, "write_mb": 256, "log_mb": 1_024, "input_seconds": 60,
            "command_seconds": 900, "external_seconds": 2_700,
            "external_wait_seconds": 21_600, "test_seconds": 1_800,
            "proof_seconds": 600, "setup_seconds": 1_800, "hook_seconds": 600,
            "git_seconds": 120, "worker_seconds": 30, "workers_per_step": 3
        }
    })
}

fn fill(value: &mut Value, implied: Value) {
    let (Value::Object(fields), Value::Object(implied)) = (value, implied) else { return };
    for (name, implied) in implied {
        fill(fields.entry(name).or_insert_with(|| implied.clone()), implied);
    }
}

fn text<'a>(fields: &'a Map<String, Value>, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn cause(error: &str) -> &'static str {
    let causes = [
        ("on resume", "taken-back"),
        ("its plugin or model changed", "taken-back"),
        ("it was dispatched again", "taken-back"),
        ("it was cut off here", "taken-back"),
        ("it trapped", "trap"),
        ("it timed out", "timeout"),
        ("it computed", "timeout"),
        ("it gave no verdict", "no-verdict"),
        ("it could not go on", "provider"),
    ];
    causes.into_iter().find(|(start, _)| error.starts_with(start)).map_or("limit", |found| found.1)
}

fn advice(sentence: &str, task: &str) -> Value {
    let form = pattern!(
        r"(?s)^(.*?)`triumvir resume ([\w.-]+)(?: --(answer TEXT|allow-new-dependencies|done [^`]*|limit (\w+)=(\d+)))?`(.*)\.$"
    );
    let Some(found) = form.captures(sentence) else {
        return json!({"lead": sentence.trim_end_matches('.'), "command": null, "rest": ""});
    };
    let command = match found.get(3).map(|flag| flag.as_str()) {
        None => json!("plain"),
        Some("answer TEXT") => json!("answer"),
        Some("allow-new-dependencies") => json!("allow_new_dependencies"),
        Some(_) if found.get(4).is_none() => json!({"done": task}),
        Some(_) => {
            json!({"limit": {"name": found[4], "value": found[5].parse().unwrap_or(u64::MAX)}})
        }
    };
    // Where a word of the task's id began with "ID", the iteration's id was put in its place.
    let skip = format!("`--skip {task}`");
    let rest = found[6].replace(&skip.replace(" ID", &format!(" {}", &found[2])), &skip);
    json!({"lead": found[1], "command": command, "rest": rest})
}
