//! The tools through which the model asks the user, and hands in its plan.

use std::cell::RefCell;

use serde_json::Value;
use triumvir_sdk::{Entry, Report, Status, Tool, session::OwnTool};

use crate::draft::{Draft, items, text};

const PLAN: &str = r#"{"type":"object","required":["title","tasks"],"properties":{
"title":{"type":"string","description":"The whole change, as the title of its pull request."},
"overview":{"type":"string","description":"What every task must know: the goal, the design and the conventions."},
"assumptions":{"type":"array","items":{"type":"string"},"description":"What was unclear, and what you chose."},
"tasks":{"type":"array","description":"In order. They are numbered from 1.","items":{
"type":"object","required":["title","text","files","needs","check"],"properties":{
"title":{"type":"string"},
"text":{"type":"string","description":"What to do, in Markdown with no headings."},
"files":{"type":"array","items":{"type":"string"}},
"needs":{"type":"array","items":{"type":"integer"},"description":"The numbers of earlier tasks."},
"check":{"type":"string","description":"How to tell that it is done."}}}}}}"#;

const QUESTIONS: &str = r#"{"type":"object","required":["questions","notes"],"properties":{
"questions":{"type":"array","description":"Five at most, the weightiest first.","items":{
"type":"object","required":["question","recommended"],"properties":{
"question":{"type":"string"},
"recommended":{"type":"string","description":"The answer that you would choose."}}}},
"notes":{"type":"string","description":"What you have found so far. You go on from these and the answers alone."}}}"#;

#[derive(Default)]
pub struct WritePlan {
    pub draft: RefCell<Option<Draft>>,
}

impl OwnTool for WritePlan {
    fn describe(&self) -> Tool {
        let description = "Hands in the whole plan, in place of any earlier one.".into();
        Tool { name: "write_plan".into(), description, schema: PLAN.into() }
    }

    fn call(&self, arguments: &Value) -> Result<String, String> {
        self.draft.replace(Some(Draft::read(arguments)?));
        Ok("Kept. Call `finish`.".into())
    }
}

#[derive(Default)]
pub struct Ask(RefCell<Option<Report>>);

impl OwnTool for Ask {
    fn describe(&self) -> Tool {
        let description = "Puts questions to the user, who is at the terminal. You can do so once. \
            Ask only what the repository cannot tell you.";
        Tool { name: "ask".into(), description: description.into(), schema: QUESTIONS.into() }
    }

    fn call(&self, arguments: &Value) -> Result<String, String> {
        let mut report = Report::new(Status::NeedsContext, text(&arguments["notes"]));
        for item in
            items(&arguments["questions"]).iter().filter(|it| !text(&it["question"]).is_empty())
        {
            let entry = |name: &str| Entry { name: name.into(), value: text(&item[name]) };
            report.outputs.extend(["question", "recommended"].map(entry));
        }
        if report.outputs.is_empty() {
            return Err("`questions` must list objects, each with a `question`.".into());
        }
        self.0.replace(Some(report));
        Ok("Asked.".into())
    }

    fn conclusion(&self) -> Option<Report> {
        self.0.take()
    }
}
