//! What the model has done so far, kept for the conversation that follows a full one.
//!
//! A full conversation is closed, so the model cannot be asked for a summary of its own.

use super::Room;
use crate::{
    ToolCall, ToolResult,
    text::{clip, enclose, gist},
};

const SUMMARY_BUDGET: usize = 24_000;

#[derive(Default)]
pub(super) struct Worklog {
    steps: Vec<String>,
    last_result: String,
}

impl Worklog {
    pub fn said(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.steps.push(format!("You noted: {}\n", gist(text, 500)));
        }
    }

    pub fn did(&mut self, call: &ToolCall, result: &ToolResult) {
        let outcome = if result.is_error { "failed" } else { "gave" };
        let (arguments, content) = (gist(&call.arguments, 160), gist(&result.content, 160));
        self.steps.push(format!("`{}` {arguments} {outcome}: {content}\n", call.name));
        self.last_result.clone_from(&result.content);
    }

    /// The latest steps that fit, or nothing before the first.
    pub fn summary(&self, room: Room) -> String {
        if self.steps.is_empty() {
            return String::new();
        }
        let budget = room.of(SUMMARY_BUDGET);
        let mut used = 0;
        let dropped = self.steps.iter().rposition(|step| {
            used += step.len();
            used > budget
        });
        let first = dropped.map_or(0, |index| index + 1);
        format!(
            "\n\n## Your work so far\nYour earlier conversation outgrew the context, so this one \
             continues it. The files are as you left them: look at them (`git status`, `git diff`) \
             rather than start again, and keep output short. Your last {} of {} steps:\n{}\n\
             The last result:\n{}",
            self.steps.len() - first,
            self.steps.len(),
            enclose("steps", &self.steps[first..].concat()),
            enclose("result", &clip(&self.last_result, budget / 4)),
        )
    }
}
