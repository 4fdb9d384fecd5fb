//! Brings what an earlier release stored up to today's format, as it is read. No file is rewritten.

mod from_1;
mod from_2;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::events::{Older, Record, VERSION};

/// Each turns a record into one of the next version. A step is never edited once it is released.
/// Formats 4 to 9 only add.
const STEPS: [fn(&mut Value); VERSION as usize - 1] =
    [from_1::upgrade, from_2::upgrade, |_| {}, |_| {}, |_| {}, |_| {}, |_| {}, |_| {}];
/// The fields that hold a blob of anything but text.
const PAYLOADS: [&str; 3] = ["carrier", "call", "answer"];

/// `record` has `version`, which is not above today's.
pub fn record(mut record: Value, version: u32) -> serde_json::Result<Record> {
    run_steps(&mut record, version);
    for field in PAYLOADS.into_iter().filter(|_| version < VERSION) {
        if let Some(Value::Object(blob)) = record.pointer_mut(&format!("/{field}/stored")) {
            blob.entry("older").or_insert(json!(Older { version, field: field.into() }));
        }
    }
    if let Value::Object(fields) = &mut record {
        fields.insert("version".into(), VERSION.into());
    }
    serde_json::from_value(record)
}

/// The steps see a stored payload as an inline one, in a record that holds nothing else.
pub fn payload<T: DeserializeOwned>(json: &[u8], older: &Older) -> serde_json::Result<T> {
    let mut record = json!({ &older.field: { "inline": serde_json::from_slice::<Value>(json)? } });
    run_steps(&mut record, older.version);
    serde_json::from_value(record[&older.field]["inline"].take())
}

fn run_steps(record: &mut Value, from: u32) {
    STEPS.iter().skip(from.saturating_sub(1) as usize).for_each(|step| step(record));
}
