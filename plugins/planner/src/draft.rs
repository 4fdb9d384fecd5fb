//! A plan as the model gives it, and as the host reads it.

use serde_json::Value;
use triumvir_sdk::text::gist;

const TITLE_BYTES: usize = 120;
/// Checks that pass whatever the task has done.
const EMPTY_CHECKS: &[&str] = &["", "true", "exit 0", "none", "n/a"];

pub struct Draft {
    title: String,
    overview: String,
    pub assumptions: Vec<String>,
    tasks: Vec<Task>,
}

struct Task {
    title: String,
    text: String,
    files: Vec<String>,
    needs: Vec<String>,
    check: String,
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        other => other.to_string(),
    }
}

/// A list, one that was sent as a string of JSON, or one item.
pub fn items(value: &Value) -> Vec<Value> {
    match value.as_str().and_then(|it| serde_json::from_str(it).ok()).unwrap_or(value.clone()) {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        one => vec![one],
    }
}

fn lines(value: &Value) -> Vec<String> {
    items(value).iter().map(|item| gist(&text(item), 1_000)).filter(|it| !it.is_empty()).collect()
}

impl Draft {
    /// The error tells the model what is missing.
    pub fn read(plan: &Value) -> Result<Self, String> {
        let tasks = items(&plan["tasks"])
            .into_iter()
            .zip(1..)
            .map(|(task, number)| Task::read(&task, number));
        let (title, tasks) =
            (gist(&text(&plan["title"]), TITLE_BYTES), tasks.collect::<Result<Vec<_>, _>>()?);
        if title.is_empty() || tasks.is_empty() {
            return Err("A plan needs a `title`, and at least one of `tasks`.".into());
        }
        Ok(Self {
            title,
            overview: text(&plan["overview"]),
            assumptions: lines(&plan["assumptions"]),
            tasks,
        })
    }

    /// With no model, the request is the one task.
    pub fn by_rule(request: &str) -> Self {
        let first = request.trim().lines().next().unwrap_or_default();
        let title = gist(first.trim_start_matches('#'), TITLE_BYTES);
        // A heading would end the task.
        let mut is_fenced = false;
        let text = request.trim().lines().map(|line| {
            is_fenced ^= line.starts_with("```");
            if is_fenced || !line.starts_with('#') {
                line
            } else {
                line.trim_start_matches(['#', ' '])
            }
        });
        let (text, check) = (Vec::from_iter(text).join("\n"), "The project's tests pass.".into());
        let task = Task { title: title.clone(), text, files: Vec::new(), needs: Vec::new(), check };
        let assumptions =
            vec!["No model took part, so the request is one task, as it was written.".into()];
        Self { title, overview: String::new(), assumptions, tasks: vec![task] }
    }

    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("# {}", self.title), self.overview.clone()];
        if !self.assumptions.is_empty() {
            parts.push(format!("## Assumptions\n\n- {}", self.assumptions.join("\n- ")));
        }
        parts.push("## Tasks".into());
        for (Task { title, text, files, needs, check }, number) in self.tasks.iter().zip(1..) {
            parts.push(format!("### Task {number}: {title}"));
            parts.extend((!files.is_empty()).then(|| format!("Files: `{}`", files.join("`, `"))));
            let needs = if needs.is_empty() {
                "none".into()
            } else {
                format!("Task {}", needs.join(", Task "))
            };
            parts.extend([format!("Depends on: {needs}"), text.clone(), format!("Check: {check}")]);
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n") + "\n"
    }
}

impl Task {
    fn read(task: &Value, number: usize) -> Result<Self, String> {
        let (title, check) = (gist(&text(&task["title"]), TITLE_BYTES), text(&task["check"]));
        let (text, files, needs) =
            (text(&task["text"]), lines(&task["files"]), lines(&task["needs"]));
        let lack = if title.is_empty() || text.is_empty() {
            "a `title` and a `text`"
        } else if files.is_empty() {
            "the `files` that it writes"
        } else if !needs
            .iter()
            .all(|need| need.parse().is_ok_and(|need| (1..number).contains(&need)))
        {
            "`needs` that hold only the numbers of earlier tasks"
        } else if EMPTY_CHECKS.contains(&&*check.trim_matches(['`', '.']).to_lowercase()) {
            "a `check` that fails until it is done"
        } else {
            return Ok(Self { title, text, files, needs, check });
        };
        Err(format!("Task {number} must have {lack}."))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_task_that_lacks_a_part_is_refused_by_name() {
        let whole = json!({"title": "A", "text": "B", "files": ["c"], "needs": [], "check": "D"});
        for (field, value) in [
            ("text", json!(" ")),
            ("files", json!([])),
            ("needs", json!([2])),
            ("check", json!("`exit 0`")),
        ] {
            let mut second = whole.clone();
            second[field] = value;
            let refusal =
                Draft::read(&json!({"title": "T", "tasks": [whole, second]})).err().unwrap();
            assert!(
                refusal.starts_with("Task 2") && refusal.contains(&format!("`{field}`")),
                "{refusal}"
            );
        }
    }
}
