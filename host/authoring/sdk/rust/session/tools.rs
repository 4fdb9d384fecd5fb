//! The tools through which a model looks at the worktree and changes it.

use serde_json::{Map, Value};

use super::{briefing::SKILLS, edit, mcp::McpTools};
use crate::{
    Carrier, Command, Error, Host, Tool, ToolCall,
    text::{clip, is_crlf, to_crlf},
};

struct Spec {
    name: &'static str,
    needs: &'static [&'static str],
    about: &'static str,
    properties: &'static str,
    required: &'static str,
}

const SKILL: &str = "skill";

const SPECS: &[Spec] = &[
    Spec {
        name: "bash",
        needs: &["exec"],
        about: "Runs a shell command at the repository's root and gives its exit status and \
                output. `cd` and variables do not carry over. Long output loses its middle.",
        properties: r#""command":{"type":"string"},"timeout_seconds":{"type":"integer"}"#,
        required: r#""command""#,
    },
    Spec {
        name: "read",
        needs: &["read"],
        about: "Shows a text file with line numbers, which are not part of it. Give a range of \
                lines, counted from 1, for part of a long file.",
        properties: r#""path":{"type":"string"},"start_line":{"type":"integer"},"end_line":{"type":"integer"}"#,
        required: r#""path""#,
    },
    Spec {
        name: "list",
        needs: &["read"],
        about: "Lists the files under a folder at any depth, without ignored ones.",
        properties: r#""path":{"type":"string","description":"The root if absent."}"#,
        required: "",
    },
    Spec {
        name: "search",
        needs: &["read"],
        about: "Finds the lines that match a regular expression.",
        properties: r#""pattern":{"type":"string"},"glob":{"type":"string","description":"Only these files, such as src/**/*.rs."}"#,
        required: r#""pattern""#,
    },
    Spec {
        name: "write",
        needs: &["write"],
        about: "Creates a file and its folders, or replaces all of it. To change part, use `edit`.",
        properties: r#""path":{"type":"string"},"content":{"type":"string"}"#,
        required: r#""path","content""#,
    },
    Spec {
        name: "edit",
        needs: &["read", "write"],
        about: "Replaces `old` with `new` in a file. `old` must match exactly, whitespace \
                included, and in one place only unless `all` is true.",
        properties: r#""path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"},"all":{"type":"boolean"}"#,
        required: r#""path","old","new""#,
    },
    Spec {
        name: "read_document",
        needs: &[],
        about: "Shows lines of a briefing document that was shortened or only named. These are not files.",
        properties: r#""name":{"type":"string"},"start_line":{"type":"integer"},"end_line":{"type":"integer"}"#,
        required: r#""name""#,
    },
    Spec {
        name: SKILL,
        needs: &["skills"],
        about: "Loads one of the listed skills: its instructions, or another of its files.",
        properties: r#""name":{"type":"string"},"file":{"type":"string"},"start_line":{"type":"integer"}"#,
        required: r#""name""#,
    },
];

/// The names that models bring from other agents' tools, and ours for the same thing.
const ALIASES: &[(&str, &str)] = &[
    ("cmd", "command"),
    ("file_path", "path"),
    ("file", "path"),
    ("contents", "content"),
    ("file_text", "content"),
    ("old_string", "old"),
    ("old_str", "old"),
    ("new_string", "new"),
    ("new_str", "new"),
    ("replace_all", "all"),
    ("query", "pattern"),
];

const INTERRUPTED: &str = "The host was stopped while this command ran, and has now resumed. The \
    command may have run in part, in full or not at all, and was not repeated. Check the state of \
    the files before you run it again.";

pub(super) enum Fault {
    /// The call itself was wrong.
    Malformed(String),
    /// The call was sound and did not succeed.
    Failed(String),
}

impl Fault {
    pub fn into_text(self) -> String {
        let (Self::Malformed(text) | Self::Failed(text)) = self;
        text
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(format!("{}: {}", error.case(), error.message()))
    }
}

pub(crate) fn tool(name: &str, about: &str, properties: &str, required: &str) -> Tool {
    let schema =
        format!(r#"{{"type":"object","properties":{{{properties}}},"required":[{required}]}}"#);
    Tool { name: name.to_owned(), description: about.to_owned(), schema }
}

pub(super) fn changes_a_file(call: &ToolCall) -> bool {
    let mut writers = SPECS.iter().filter(|spec| spec.needs.contains(&"write"));
    writers.any(|spec| spec.name.eq_ignore_ascii_case(&call.name))
}

/// As the model wrote them.
pub(super) fn raw_arguments(call: &ToolCall) -> Result<Map<String, Value>, String> {
    let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let parse = |text: &str| {
        serde_json::from_str(text)
            .map_err(|error| format!("The arguments are not valid JSON: {error}."))
    };
    // Some models encode the object twice.
    let value = match parse(text)? {
        Value::String(inner) => parse(&inner)?,
        value => value,
    };
    match value {
        Value::Object(fields) => Ok(fields),
        _ => Err("The arguments must be a JSON object.".to_owned()),
    }
}

pub(super) fn arguments(call: &ToolCall) -> Result<Value, String> {
    renamed(call, &Value::Null)
}

/// A name that the tool itself declares is no alias.
pub(super) fn own_arguments(call: &ToolCall, tool: &Tool) -> Result<Value, String> {
    renamed(call, &serde_json::from_str(&tool.schema).unwrap_or_default())
}

fn renamed(call: &ToolCall, schema: &Value) -> Result<Value, String> {
    let mut fields = raw_arguments(call)?;
    for (usual, name) in ALIASES.iter().filter(|(usual, _)| schema["properties"][usual].is_null()) {
        if let Some(value) = fields.remove(*usual) {
            fields.entry(*name).or_insert(value);
        }
    }
    Ok(fields.into())
}

/// A truth value, also when it comes as a string.
pub(super) fn flag(value: &Value) -> bool {
    value == true || value == "true"
}

/// A whole number, also when it comes as a string.
pub(super) fn number(value: &Value) -> Option<u32> {
    value.as_f64().map(|number| number as u32).or_else(|| value.as_str()?.trim().parse().ok())
}

pub(super) struct Toolbox<'a, H> {
    pub host: &'a H,
    pub carrier: &'a Carrier,
    pub mcp: &'a McpTools,
    /// The bytes of one result.
    pub budget: usize,
}

impl<H: Host> Toolbox<'_, H> {
    fn specs(&self) -> impl Iterator<Item = &'static Spec> {
        let has_skills = self.carrier.documents.iter().any(|document| document.kind == SKILLS);
        let useful = SPECS.iter().filter(move |spec| has_skills || spec.name != SKILL);
        useful.filter(|spec| spec.needs.iter().all(|need| self.carrier.grants(need)))
    }

    pub fn offered(&self) -> Vec<Tool> {
        self.specs()
            .map(|spec| tool(spec.name, spec.about, spec.properties, spec.required))
            .chain(self.mcp.offered())
            .collect()
    }

    pub fn call(&self, call: &ToolCall) -> Result<String, Fault> {
        if let Some(outcome) = self.mcp.call(self.host, call, self.budget) {
            return outcome;
        }
        let fields = arguments(call).map_err(Fault::Malformed)?;
        let text = |name: &str| {
            let missing = || Fault::Malformed(format!("`{name}` is required, as a string."));
            fields[name].as_str().ok_or_else(missing)
        };
        match self.specs().map(|spec| spec.name).find(|name| name.eq_ignore_ascii_case(&call.name))
        {
            Some("bash") => self.bash(text("command")?, number(&fields["timeout_seconds"])),
            Some("read") => self.show(&self.read(text("path")?)?, &fields),
            Some("list") => self.list(text("path").unwrap_or_default()),
            Some("search") => self.search(text("pattern")?, fields["glob"].as_str()),
            Some("write") => self.write(text("path")?, text("content")?),
            Some("edit") => {
                self.edit(text("path")?, text("old")?, text("new")?, flag(&fields["all"]))
            }
            Some("read_document") => {
                let missing = || Fault::Failed("The briefing has no document of that name.".into());
                let name = text("name")?;
                self.carrier.documents.iter().find(|it| it.name == name).ok_or_else(missing)?;
                self.show(&self.host.document(name)?, &fields)
            }
            Some(SKILL) => {
                let file = text("path").ok().filter(|file| !file.is_empty());
                self.show(&self.host.skill(text("name")?, file)?, &fields)
            }
            _ => {
                let names: String =
                    self.offered().iter().map(|it| format!("{}, ", it.name)).collect();
                Err(Fault::Malformed(format!("You have no such tool. Yours are {names}finish.")))
            }
        }
    }

    fn bash(&self, script: &str, timeout_seconds: Option<u32>) -> Result<String, Fault> {
        let timeout_seconds = timeout_seconds.filter(|&seconds| seconds > 0);
        let command = Command { script: script.to_owned(), stdin: None, timeout_seconds };
        let outcome = self.host.exec(&command).map_err(|error| match error {
            Error::Interrupted(why) => Fault::Failed(format!("{INTERRUPTED} ({why})")),
            other => other.into(),
        })?;
        let stopped = outcome.stopped_by.map(|limit| format!(" (stopped: {limit})"));
        let output = clip(&outcome.output, self.budget);
        Ok(format!("exit status {}{}\n{output}", outcome.status, stopped.unwrap_or_default()))
    }

    fn read(&self, path: &str) -> Result<String, Fault> {
        String::from_utf8(self.host.read(path)?)
            .map_err(|_| Fault::Failed(format!("{path} is not UTF-8 text.")))
    }

    /// The lines in the call's range that fit, numbered.
    fn show(&self, text: &str, fields: &Value) -> Result<String, Fault> {
        let bound = |name| number(&fields[name]).filter(|&n| n > 0).map(|n| n as usize);
        let total = text.lines().count();
        let start = bound("start_line").unwrap_or(1);
        let end = bound("end_line").unwrap_or(total).min(total);
        if total == 0 {
            return Ok("It is empty.".to_owned());
        } else if start > end {
            return Err(Fault::Failed(format!("That range is empty. The last line is {total}.")));
        }
        let mut shown = String::new();
        for (line, number) in text.lines().zip(1_usize..).take(end).skip(start - 1) {
            if number > start && shown.len() + line.len() > self.budget {
                return Ok(shown + &format!("[Of {total} lines. Go on with start_line {number}.]"));
            }
            shown += &format!("{number}\t{}\n", clip(line, self.budget));
        }
        Ok(shown)
    }

    fn list(&self, folder: &str) -> Result<String, Fault> {
        let listing =
            self.host.list_files(if matches!(folder, "." | "./") { "" } else { folder })?;
        Ok(self.rows(&listing.paths, listing.truncated))
    }

    fn search(&self, pattern: &str, glob: Option<&str>) -> Result<String, Fault> {
        let found = self.host.search(pattern, glob.filter(|glob| !glob.is_empty()))?;
        // As it is in the file, so that it can be quoted to `edit`.
        let row = |hit: &crate::Hit| {
            let (line, rest) = hit.text.split_at(hit.text.floor_char_boundary(300));
            format!("{}:{}:{line}{}", hit.path, hit.line, if rest.is_empty() { "" } else { "…" })
        };
        Ok(self.rows(&found.hits.iter().map(row).collect::<Vec<_>>(), found.truncated))
    }

    fn rows(&self, rows: &[String], truncated: bool) -> String {
        if rows.is_empty() && !truncated {
            return "None.".to_owned();
        }
        let more = if truncated { "\n[There are more. Ask for less.]" } else { "" };
        clip(&rows.join("\n"), self.budget) + more
    }

    fn write(&self, path: &str, content: &str) -> Result<String, Fault> {
        let crlf = self.carrier.grants("read") && self.read(path).is_ok_and(|old| is_crlf(&old));
        let content = if crlf { to_crlf(content) } else { content.to_owned() };
        self.host.write(path, content.as_bytes())?;
        Ok(format!("Wrote {path} ({} bytes).", content.len()))
    }

    fn edit(&self, path: &str, old: &str, new: &str, all: bool) -> Result<String, Fault> {
        let (text, lines) =
            edit::replace(&self.read(path)?, old, new, all).map_err(Fault::Failed)?;
        self.host.write(path, text.as_bytes())?;
        Ok(format!("Edited {path} at line {lines}."))
    }
}
