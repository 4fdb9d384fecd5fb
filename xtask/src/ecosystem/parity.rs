//! Drives each language's SDK through the same conversations. All must send the model the same
//! requests, and end with the same report.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use triumvir_testkit::{Answer, HttpRequest, HttpResponse, HttpServer, ModelServer, Request};

use super::{Machine, expect};

struct Case {
    role: &'static str,
    script: fn(&Request) -> Answer,
    /// What the requests or the report must hold, so that the case is known to reach its point.
    shows: &'static [&'static str],
}

const CASES: &[Case] = &[
    Case {
        role: "implementer",
        script: works,
        shows: &[
            "Edited crlf.txt at line 1.",
            "The closest text starts at line 2",
            "bytes left out",
            "Go on with start_line",
            "Shortened. `read_document` has",
            "hit the output limit",
            "Your reply called no tool",
            "you will be stopped",
            "A change in the same reply failed",
            "Your work so far",
            "denied: ",
            "Stir twice.",
            "Served teapot",
            "LOUDER",
            "done_with_concerns",
        ],
    },
    Case { role: "implementer", script: concludes, shows: &["Stopped."] },
    Case { role: "implementer", script: chats, shows: &["no verdict after 3 corrections"] },
    Case {
        role: "spec-reviewer",
        script: reviews,
        shows: &[
            "part 3 of",
            "renamed from old.txt",
            r#""file": "my é\t.txt""#,
            "for a critical finding",
        ],
    },
];

fn works(request: &Request) -> Answer {
    let edit = |path, old, new| ("edit", json!({ "path": path, "old": old, "new": new }));
    let read = |path| ("read", json!({ "path": path }));
    match request.index {
        0 | 14 => Answer::context_overflow(),
        1 => Answer::calls([
            ("Edit", json!({ "file_path": "crlf.txt", "old_str": "a\nb", "new_str": "$&\né" })),
            edit("tabs.txt", "if a:\n    b()", "c"),
            edit("tabs.txt", "x", "y"),
            edit("tabs.txt", "nowhere", "y"),
            ("write", json!({ "path": "crlf.txt", "contents": "one\ntwo\n" })),
            read("crlf.txt"),
            read("long.txt"),
            read("binary"),
            read("absent"),
            ("read", json!({ "path": "tabs.txt", "start_line": "2", "end_line": 2.5 })),
            ("read", json!({ "path": "tabs.txt", "start_line": 99 })),
            ("list", json!({ "path": "." })),
            ("search", json!({ "query": "界{150}|^x", "glob": "" })),
            ("bash", json!({ "cmd": "cat long.txt; exit 7" })),
            ("read_document", json!({ "name": "AGENTS.md", "start_line": 7000 })),
            ("skill", json!({ "name": "tea" })),
            ("kitchen__serve", json!({ "query": "teapot" })),
            ("shout", json!({ "query": "louder" })),
            ("shout", json!({})),
        ])
        .with_text(" Let me\n look. "),
        2 => Answer::cut_off(Answer::bash("touch never")),
        3 => Answer::text("It is done."),
        4 => Answer::refusal(),
        5..=9 => Answer::call("list", json!({ "path": ".agents" })),
        10 => Answer::calls([("teleport", json!({})), ("bash", json!({}))]),
        11 => Answer::calls([("finish", json!({ "status": "done" })), edit("absent", "a", "b")]),
        12 => Answer::finish("approved", "It is not for me to say."),
        13 => Answer::malformed_call("read", r#""{\"path\":\"long.txt\"}""#),
        15 => Answer::call("write", json!({ "path": ".git/config", "content": "" })),
        _ => Answer::call(
            "finish",
            json!({
                "status": "Done with concerns", "summary": " Fine. ", "concerns": "one",
                "debt": "[\"two\", 3]", "expects_red": "true", "ruling": "Not asked",
                "findings": [
                    "bare", null, { "severity": 250, "kind": "warning", "title": "odd", "line": 0 },
                    { "severity": "HIGH", "path": "a", "line": "7", "issue": "leak", "fix": "plug" },
                ],
            }),
        ),
    }
}

fn concludes(_: &Request) -> Answer {
    Answer::calls([
        ("shout", json!({ "query": "stop" })),
        ("finish", json!({ "status": "blocked" })),
    ])
}

fn chats(_: &Request) -> Answer {
    Answer::text(r#"finish {"status": "done"}"#)
}

/// Its context is too small for a part of the usual size.
fn reviews(request: &Request) -> Answer {
    let opening = request.first_user_text();
    let severity = if opening.contains("part 2 of") { "critical" } else { "minor" };
    match opening.len() {
        100_000.. => Answer::context_overflow(),
        _ => Answer::finish("compliant", "It is fine.")
            .with_argument("findings", json!([{ "severity": severity, "message": "Hm." }])),
    }
}

/// An MCP server with one tool.
fn kitchen(request: &HttpRequest) -> HttpResponse {
    let call: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let result = match call["method"].as_str() {
        None => return HttpResponse::new(405, ""),
        _ if call["id"].is_null() => return HttpResponse::new(202, ""),
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "kitchen", "version": "1" },
        }),
        Some("tools/list") => {
            json!({ "tools": [{ "name": "serve", "inputSchema": { "type": "object" } }] })
        }
        Some("tools/call") => {
            let dish = call["params"]["arguments"]["query"].as_str().unwrap_or_default();
            json!({ "content": [{ "type": "text", "text": format!("Served {dish}") }] })
        }
        Some(_) => Value::Null,
    };
    let body = match result {
        Value::Null => {
            let error = json!({ "code": -32601, "message": "There is no such method." });
            json!({ "jsonrpc": "2.0", "id": call["id"], "error": error })
        }
        result => json!({ "jsonrpc": "2.0", "id": call["id"], "result": result }),
    };
    HttpResponse::new(200, body.to_string()).header("content-type", "application/json")
}

/// A base with long standing guidance and a skill, and a change of every kind.
fn make_repository(machine: &Machine) -> Result<()> {
    let numbered = |count| String::from_iter((0..count).map(|n| format!("línea {n} 🙂\n")));
    let write = |path, text: &str| machine.write(&format!("parity/{path}"), text);
    write("AGENTS.md", &numbered(7_001))?;
    write(".agents/skills/tea/SKILL.md", "---\ndescription: Makes tea.\n---\nStir twice.\n")?;
    write("crlf.txt", "a\r\nb\r\n")?;
    write("tabs.txt", &format!("x\nif a:\n\tb()\nx{}\n", "界".repeat(200)))?;
    write("old.txt", &numbered(20))?;
    write("gone.txt", "Soon.\n")?;
    machine.sh("parity", "git init -q -b main && git add -A && git commit -q -m Start")?;
    write("long.txt", &numbered(9_000))?;
    write("my é\t.txt", "++ b/x\r\nan odd line\r\nan odd end")?;
    let change = r"git mv old.txt new.txt; rm gone.txt; printf '\0\377' > binary; git add -A";
    machine.sh("parity", &format!("{change}; git commit -q -m 'Change it all'")).map(drop)
}

pub fn check(machine: &Machine) -> Result<()> {
    make_repository(machine)?;
    let kitchen = HttpServer::start(kitchen);
    let tools = format!(
        "mcp.kitchen.url = '{}'\nagents.implementer.grants.mcp = ['kitchen']\n",
        kitchen.url()
    );
    for case in CASES {
        let rust = converse(machine, case, "rust", &tools)?;
        case.shows.iter().try_for_each(|wanted| expect(&rust, wanted))?;
        for language in ["python", "js"] {
            let seen = converse(machine, case, language, &tools)?;
            same(&rust, &seen).with_context(|| format!("{language} as {}", case.role))?;
        }
    }
    Ok(())
}

/// The requests and then the report, without what depends on the plugin's name.
fn converse(machine: &Machine, case: &Case, language: &str, tools: &str) -> Result<String> {
    let model = ModelServer::start_keyless(case.script);
    machine.use_model(&model, tools)?;
    let (name, role) = (format!("{language}-agent"), case.role);
    let test = format!("triumvir plugin test ../{name} --range HEAD~..HEAD --role {role}");
    machine.sh("parity", &format!("{test} --set way=own -y --json > ../report || [ $? = 3 ]"))?;
    let mut report: Value = serde_json::from_slice(&machine.read("report")?)?;
    (report["agent"], report["tokens"]) = Default::default();
    let bodies = model.requests().into_iter().map(|request| request.body);
    let seen: String = bodies.chain([report]).map(|json| format!("{json:#}\n")).collect();
    Ok(seen.replace(&name, "agent"))
}

fn same(rust: &str, other: &str) -> Result<()> {
    let shared = rust.bytes().zip(other.bytes()).take_while(|(ours, its)| ours == its).count();
    let start = rust.floor_char_boundary(shared.saturating_sub(200));
    let (rust_rest, rest) = (&rust[start..], &other[start..]);
    ensure!(rust == other, "Rust's SDK gives\n{rust_rest:.600}\nand this one\n{rest:.600}");
    Ok(())
}
