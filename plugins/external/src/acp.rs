//! A conversation with a CLI that speaks ACP. Its calls of the host's tools are the model's calls.

use std::cell::RefCell;

use triumvir_sdk::{
    Conversation, Error, Reply, Tool, ToolResult,
    bindings::triumvir::agent::acp::{self, Event, Launch, TurnEnd},
    text::clip,
};

use crate::{
    cli::{SETTINGS, quote},
    relay::{AGAIN, FINISH, MANNER, TRIES, calling},
};

/// The CLI has tools of its own for these.
const ITS_OWN: [&str; 6] = ["bash", "read", "list", "search", "write", "edit"];
/// Keeps the worktree from configuring Claude Code.
const META: &str =
    r#"{"claudeCode":{"options":{"settingSources":["user"],"strictMcpConfig":true}}}"#;
/// Not every CLI can be told to ignore these, and the change under review may have written them.
/// The host puts them back.
const HIDE_ORDERS: &str = r#"for name in AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md \
  .agents .claude .codex .gemini .opencode opencode.json opencode.jsonc .mcp.json .env; do
  set -- "$@" ":(glob)**/$name" ":(glob)**/$name/**"
done
git ls-files -z -- "$@" > "$TMPDIR/orders" && xargs -0 rm -rf -- < "$TMPDIR/orders" || exit
"#;
const HIDDEN: &str = "Files that configure coding CLIs, such as `AGENTS.md` and `.claude/`, were removed \
    from the worktree for you. That is no part of the change; `git show HEAD:PATH` has them.\n";

pub struct Talk {
    script: String,
    system: String,
    tools: Vec<acp::Tool>,
    is_read_only: bool,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    opening: Option<String>,
    /// How the verdict gets out, while the CLI runs.
    delivery: Option<String>,
    is_waiting: bool,
    continues: bool,
    has_run: bool,
    tries: u32,
}

impl Talk {
    /// One that `continues` goes on with the conversation that made the rejected attempt.
    pub fn new(
        command: &str,
        system: &str,
        tools: &[Tool],
        is_read_only: bool,
        continues: bool,
    ) -> Self {
        let offered = tools.iter().filter(|tool| !ITS_OWN.contains(&tool.name.as_str())).cloned();
        let hide = if is_read_only { HIDE_ORDERS } else { "" };
        Self {
            script: format!("{SETTINGS}{hide}exec \"$SHELL\" -c {}", quote(command)),
            system: system.into(),
            tools: offered
                .map(|Tool { name, description, schema }| acp::Tool { name, description, schema })
                .collect(),
            is_read_only,
            state: State { continues, ..State::default() }.into(),
        }
    }

    fn start(&self, state: &mut State) -> Result<Event, Error> {
        let (script, tools, continues) = (self.script.clone(), self.tools.clone(), state.continues);
        let started = acp::start(&Launch { script, meta: Some(META.into()), tools, continues })?;
        let delivery = state.delivery.insert(self.delivery(started.has_tools));
        let (system, manner) = if started.continued { ("", "") } else { (&*self.system, MANNER) };
        let opening = state.opening.as_deref().unwrap_or_default();
        let again = if state.has_run { AGAIN } else { "" };
        let hidden = if self.is_read_only { HIDDEN } else { "" };
        let prompt = format!("{system}\n{opening}{again}\n\n{manner}{hidden}\n{delivery}\n");
        (state.has_run, state.continues) = (true, true);
        acp::prompt(prompt.trim_start())
    }

    fn delivery(&self, has_tools: bool) -> String {
        let finish = self.tools.iter().find(|tool| tool.name == FINISH);
        let (names, schema) =
            (self.tools.iter().map(|it| &*it.name), finish.map_or("", |it| &it.schema));
        match has_tools {
            true => format!(
                "The host's tools are those of the MCP server `triumvir`: {}. Your verdict is your \
                 call of its `finish`.",
                Vec::from_iter(names).join(", ")
            ),
            false => format!(
                "None of the host's tools exist here. In place of calling `finish`, write its fields \
                 as one JSON object to the file that the variable TRIUMVIR_VERDICT names, and end \
                 your turn. Its schema: {schema}"
            ),
        }
    }
}

impl Conversation for Talk {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error> {
        let state = &mut *self.state.borrow_mut();
        let said = results.iter().map(|result| result.content.as_str()).chain(text);
        let (mut said, mut failure) = (Vec::from_iter(said).join("\n\n"), String::new());
        state.opening.get_or_insert_with(|| said.clone());
        while state.tries < TRIES {
            let event = match (std::mem::take(&mut state.is_waiting), &state.delivery) {
                (_, None) => self.start(state),
                (true, _) => acp::answer(&said, results.iter().any(|result| result.is_error)),
                (false, Some(delivery)) => acp::prompt(&format!(
                    "Your turn ended without a usable verdict. {said}\n\n{delivery}"
                )),
            };
            match event {
                Ok(Event::Called(call)) => {
                    state.is_waiting = true;
                    return Ok(calling(call.name, call.arguments));
                }
                Ok(Event::Ended(TurnEnd { verdict: Some(verdict), .. })) => {
                    return Ok(calling(FINISH.into(), verdict));
                }
                Ok(Event::Ended(TurnEnd { reason, text, .. })) => {
                    said = "Nobody reads prose here. Go on, or give your verdict.".into();
                    failure = format!(
                        "Its turn ended with `{reason}`. It said: {}",
                        clip(text.trim(), 1_000)
                    );
                }
                Err(Error::Interrupted(_)) => {
                    state.delivery = None;
                    continue;
                }
                Err(Error::Failed(why)) => (state.delivery, failure) = (None, why),
                // Another try would end the same way.
                Err(error) => {
                    return Err(Error::Failed(format!(
                        "the CLI gave no verdict. {}",
                        error.message()
                    )));
                }
            }
            state.tries += 1;
        }
        Err(Error::Failed(format!("the CLI gave no verdict in {TRIES} tries. {failure}")))
    }
}
