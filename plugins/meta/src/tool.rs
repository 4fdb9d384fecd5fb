//! The `propose` tool, through which the model asks the scheduler for tasks.

use std::cell::Cell;

use serde_json::Value;
use triumvir_sdk::{
    Tool,
    bindings::triumvir::agent::scheduler::{self, Proposal},
    session::OwnTool,
};

use crate::{MIDDLING, USUAL_PRIORITY};

const SCHEMA: &str = r#"{"type":"object","required":["tasks"],"properties":{"tasks":{"type":"array","items":{
"type":"object","required":["id","agent","text"],"properties":{
"id":{"type":"string","description":"A short word, such as parser."},
"agent":{"type":"string","description":"A member of the team."},
"text":{"type":"string","description":"The whole task. Its first line is its title."},
"needs":{"type":"array","items":{"type":"string"},"description":"The ids of the tasks that must finish first."},
"files":{"type":"array","items":{"type":"string"},"description":"The files that it will write."},
"priority":{"type":"integer","description":"1 is the most urgent, 5 the least."},
"impact":{"type":"number","description":"0 to 1."},
"effort":{"type":"number","description":"0 to 1."}}}}}}"#;

#[derive(Default)]
pub struct Propose {
    accepted: Cell<bool>,
}

impl Propose {
    pub fn was_accepted(&self) -> bool {
        self.accepted.get()
    }
}

impl OwnTool for Propose {
    fn describe(&self) -> Tool {
        let description = "Adds tasks, all or none. They start once you finish.".into();
        Tool { name: "propose".into(), description, schema: SCHEMA.into() }
    }

    fn call(&self, arguments: &Value) -> Result<String, String> {
        let tasks = arguments["tasks"].as_array().ok_or("`tasks` must be a list")?;
        let ids = scheduler::propose(&tasks.iter().map(proposal).collect::<Result<Vec<_>, _>>()?)?;
        self.accepted.set(true);
        Ok(format!("Accepted: {}.", ids.join(", ")))
    }
}

fn proposal(task: &Value) -> Result<Proposal, String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let text = |name: &str| match &task[name] {
        Value::Null => Err(format!("each task needs `{name}`")),
        value => Ok(word(value)),
    };
    let list = |name: &str| match &task[name] {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(word).collect(),
        item => vec![word(item)],
    };
    let share = |name: &str| task[name].as_f64().map_or(MIDDLING, |share| (share * 65536.0) as i32);
    Ok(Proposal {
        id: text("id")?,
        agent: text("agent")?,
        text: text("text")?,
        needs: list("needs"),
        priority: task["priority"].as_u64().map_or(USUAL_PRIORITY, |it| it.min(255) as u8),
        files: list("files"),
        impact: share("impact"),
        effort: share("effort"),
    })
}
