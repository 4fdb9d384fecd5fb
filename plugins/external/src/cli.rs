//! How a coding CLI that does not speak ACP is run, and where its verdict is.

use serde_json::{Value, json};
use triumvir_sdk::{Carrier, Outcome, text::clip};

pub const SETTINGS: &str = include_str!("settings.sh");
/// Nothing in the worktree configures it: no settings, hooks, variables or MCP servers.
/// Nobody can answer its prompts, and the host's sandbox bounds it.
const CLAUDE_CODE: &str = r#"claude -p --output-format stream-json --verbose --json-schema "$(cat "$TRIUMVIR_SCHEMA")" \
  --safe-mode --setting-sources user --strict-mcp-config --no-session-persistence \
  --permission-mode bypassPermissions"#;
/// Its own sandbox cannot start inside the host's. With plugins on, it fetches their catalogue.
/// The worktree's `AGENTS.md` and skills may be part of the change, so they do not instruct it.
const CODEX: &str = r#"codex exec --json --output-schema "$TRIUMVIR_SCHEMA" --ephemeral --ignore-rules \
  -c project_doc_max_bytes=0 -c skills.include_instructions=false \
  --disable plugins --dangerously-bypass-approvals-and-sandbox"#;
/// Marks the lines that are not the CLI's events, so that none can pass for one.
const STDERR: &str = "stderr: ";

pub enum Cli {
    /// With further arguments, quoted.
    ClaudeCode(String),
    Codex(String),
    Custom(String),
}

impl Cli {
    pub fn chosen_by(carrier: &Carrier) -> Result<Self, String> {
        let setting = |name| carrier.setting(name).unwrap_or_default();
        let args = setting("args").lines().map(|word| format!(" {}", quote(word))).collect();
        match (setting("cli").trim(), setting("command").trim()) {
            ("claude-code", "") => Ok(Self::ClaudeCode(args)),
            ("codex", "") => Ok(Self::Codex(args)),
            ("", command) if !command.is_empty() => Ok(Self::Custom(command.into())),
            _ => Err("its settings name no one coding CLI".into()),
        }
    }

    /// Reads the prompt on standard input. Prints JSON lines, and then the end of standard error.
    pub fn script(&self, schema: &Value) -> String {
        let (run, schema) = match self {
            Self::ClaudeCode(args) => (format!("{SETTINGS}{CLAUDE_CODE}{args}"), schema.clone()),
            Self::Codex(args) => (format!("{SETTINGS}{CODEX}{args} -"), strict(schema.clone())),
            Self::Custom(command) => {
                (format!("\"$SHELL\" -c {} >&2", quote(command)), schema.clone())
            }
        };
        let schema = quote(&schema.to_string());
        let verdict = match self {
            Self::Custom(_) => {
                r#"[ -s "$TRIUMVIR_VERDICT" ] &&
  printf '{"type":"verdict","file":%s}\n' "$(tr -d '\r\n' < "$TRIUMVIR_VERDICT")""#
            }
            _ => "",
        };
        format!(
            r#"export TRIUMVIR_SCHEMA="$TMPDIR/schema.json" TRIUMVIR_VERDICT="$TMPDIR/verdict.json"
printf %s {schema} > "$TRIUMVIR_SCHEMA"
{{
{run}
}} 2> "$TMPDIR/stderr"
status=$?
echo
{verdict}
tail -c 4000 "$TMPDIR/stderr" | sed 's/^/{STDERR}/'
exit $status"#
        )
    }

    /// Tells the model how its verdict gets out.
    pub fn delivery(&self, schema: &Value) -> String {
        match self {
            Self::ClaudeCode(_) => "Give it as your structured output.".into(),
            Self::Codex(_) => "Make it the whole of your final message.".into(),
            Self::Custom(_) => format!(
                "Write it to the file that the variable TRIUMVIR_VERDICT names. Its schema: {schema}"
            ),
        }
    }

    /// The verdict of a run that ended well, or that gave one and then had to be stopped.
    pub fn verdict(&self, outcome: &Outcome) -> Option<Value> {
        if outcome.status != 0 && outcome.stopped_by.is_none() {
            return None;
        }
        let events = events(outcome);
        let last = |kind: &str| events.iter().rfind(|event| event["type"] == kind);
        let verdict = match self {
            Self::ClaudeCode(_) => {
                last("result").filter(|it| it["is_error"] == false)?["structured_output"].clone()
            }
            Self::Codex(_) => {
                last("turn.completed").filter(|_| last("turn.failed").is_none())?;
                let message = events.iter().rfind(|it| it["item"]["type"] == "agent_message")?;
                serde_json::from_str(message["item"]["text"].as_str()?).ok()?
            }
            Self::Custom(_) => last("verdict")?["file"].clone(),
        };
        verdict.is_object().then_some(verdict)
    }
}

fn events(outcome: &Outcome) -> Vec<Value> {
    outcome.output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// What a run without a verdict said: its last word, and whatever it printed that is no event.
pub fn complaint(outcome: &Outcome) -> String {
    let last_word = events(outcome).into_iter().rev().find_map(|event| {
        let words = [&event["result"], &event["error"]["message"], &event["errors"][0]];
        words.into_iter().find_map(Value::as_str).map(|words| clip(words, 1_000))
    });
    let plain = outcome.output.lines().filter(|line| serde_json::from_str::<Value>(line).is_err());
    let plain: Vec<_> = plain.map(|line| line.strip_prefix(STDERR).unwrap_or(line)).collect();
    let said =
        format!("{}\n{}", last_word.unwrap_or_default(), clip(plain.join("\n").trim(), 3_000));
    match said.trim() {
        "" => String::new(),
        said => format!("It said: {said}"),
    }
}

/// OpenAI's structured outputs take only objects that require all their fields and allow no other.
fn strict(mut schema: Value) -> Value {
    if let Some(items) = schema.get_mut("items") {
        *items = strict(items.take());
    }
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    if let Some(fields) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, field) in fields.iter_mut() {
            *field = strict(field.take());
            if !required.iter().any(|it| it == name) {
                field["type"] = json!([field["type"], "null"]);
                if let Some(Value::Array(values)) = field.get_mut("enum") {
                    values.push(Value::Null);
                }
            }
        }
        let names = fields.keys().cloned().collect();
        schema["required"] = names;
        schema["additionalProperties"] = false.into();
    }
    schema
}

pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
