//! Format 2 had one check with a baseline, ran no trials, and left late findings alone.

use serde_json::{Value, json};

pub fn upgrade(record: &mut Value) {
    if matches!(record["event"].as_str(), Some("baseline" | "verified" | "retested")) {
        record["check"] = json!("test");
    }
    if let Some(Value::Object(rules)) = record.pointer_mut("/session/rules") {
        rules.insert("trials".into(), json!([]));
        rules.insert("mends_late_findings".into(), json!(false));
    }
}
