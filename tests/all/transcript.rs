//! What a user sees over several commands, compared with a snapshot in tests/snapshots/.
//!
//! To accept a deliberate change, run the tests with `INSTA_UPDATE=always` and read the diff.

use std::{
    fmt::Write as _,
    io::{BufRead, BufReader, Write as _},
    process::Stdio,
};

use serde_json::{Value, json};

use crate::world::{Ran, World};

/// What differs between machines and between runs, in the order in which it is replaced.
const VARYING: &[(&str, &str)] = &[
    // The binary's file may have another name.
    (r"Usage: \S+", "Usage: triumvir"),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?(\.\d+)?Z?", "[time]"),
    (r"\d{4}-\d\d-\d\d", "[date]"),
    (r"\b[0-9a-f]{64}\b", "[sha256]"),
    (r"\b[0-9a-f]{40}\b", "[id:40]"),
    (r"\b[0-9a-f]{12}\b", "[id:12]"),
    // With their padding, since a column of durations is as wide as the longest.
    (r" *\b(\d+\.\d+ ?s|\d+m\d\ds)\b", " [duration]"),
    (r" +TIME\b", " TIME"),
    (r"(?m)^ +AFTER\b", "AFTER"),
    (r#"Commands ran under (landlock|bubblewrap)[^"\n]*"#, "Commands ran under [sandbox]"),
    (r#""sandbox": "(landlock|bubblewrap)""#, r#""sandbox": "[sandbox]""#),
    (r#""(seconds|seconds_each|after_seconds|millis|at)": ?[0-9.]+"#, r#""$1": [number]"#),
];

pub struct Transcript<'w> {
    world: &'w World,
    text: String,
    filters: Vec<(&'static str, &'static str)>,
}

impl<'w> Transcript<'w> {
    pub fn new(world: &'w World) -> Self {
        Self { world, text: String::new(), filters: VARYING.into() }
    }

    /// For what is read from a stored record, whose times and ids never change.
    pub fn exact(world: &'w World) -> Self {
        Self { filters: Vec::new(), ..Self::new(world) }
    }

    /// Adds a filter that goes before the usual ones.
    pub fn hide(&mut self, pattern: &'static str, with: &'static str) -> &mut Self {
        self.filters.insert(0, (pattern, with));
        self
    }

    pub fn run(&mut self, words: &str) -> &mut Self {
        let ran = self.world.run(words);
        self.add(words, &ran)
    }

    /// Runs a command that can be repeated, for its text and for its JSON.
    pub fn both(&mut self, words: &str) -> &mut Self {
        self.run(words).run(&format!("{words} --json"))
    }

    /// Adds a command that the test ran itself.
    pub fn add(&mut self, words: &str, ran: &Ran) -> &mut Self {
        let status = ran.code.map_or("killed".into(), |code| format!("exit {code}"));
        writeln!(self.text, "$ triumvir {words}\n[{status}]").unwrap();
        for (name, stream) in [("stdout", &ran.out), ("stderr", &ran.err)] {
            if !stream.is_empty() {
                let end = if stream.ends_with('\n') { "" } else { "[no newline]\n" };
                write!(self.text, "--- {name}\n{stream}{end}").unwrap();
            }
        }
        self.text.push('\n');
        self
    }

    /// Adds something that a command left behind.
    pub fn note(&mut self, title: &str, text: &str) -> &mut Self {
        writeln!(self.text, "# {title}\n{}\n", text.trim_end()).unwrap();
        self
    }

    pub fn journal(&mut self, iter: &str) -> &mut Self {
        self.note(&format!("The journal of {iter}"), &self.world.journal(iter))
    }

    pub fn stats(&mut self, iter: &str) -> &mut Self {
        self.note(&format!("The stats of {iter}"), &format!("{:#}", self.world.stats(iter)))
    }

    /// Calls tools of one MCP server, in turn.
    pub fn mcp(&mut self, calls: &[(&str, Value)]) -> &mut Self {
        let mut command = self.world.command("mcp");
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut requests = server.stdin.take().unwrap();
        let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut reply =
            || serde_json::from_str::<Value>(&replies.next().unwrap().unwrap()).unwrap();
        let mut send = |mut message: Value| {
            message["jsonrpc"] = "2.0".into();
            writeln!(requests, "{message}").unwrap();
        };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        send(json!({"id": 0, "method": "initialize", "params": hello}));
        reply();
        send(json!({"method": "notifications/initialized"}));
        for ((name, arguments), id) in calls.iter().zip(1..) {
            let params = json!({"name": name, "arguments": arguments});
            send(json!({"id": id, "method": "tools/call", "params": params}));
            let reply = reply();
            let result = &reply["result"];
            let text = result["content"][0]["text"].as_str().map_or(reply.to_string(), Into::into);
            self.note(&format!("mcp {name} {arguments}, isError: {}", result["isError"]), &text);
        }
        drop(requests);
        assert!(server.wait().unwrap().success());
        self
    }

    #[track_caller]
    pub fn check(&self, name: &str) {
        let root = self.world.repo.parent().unwrap().to_str().unwrap();
        let mut settings = insta::Settings::new();
        settings.add_filter(&regex::escape(root), "[root]");
        self.filters.iter().for_each(|(pattern, with)| settings.add_filter(pattern, *with));
        settings.set_snapshot_path(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots"));
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, self.text));
    }
}
