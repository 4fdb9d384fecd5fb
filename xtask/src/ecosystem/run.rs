//! A run in which Python implements, and each language reviews. Only the model is scripted.

use anyhow::{Result, ensure};
use serde_json::json;
use triumvir_testkit::{Answer, ModelServer, Request};

use super::{Machine, expect};

const PLAN: &str = "# Listing\n\n### Task 1: List the files\n\nAdd `list.py`, which runs `ls`.\n";
/// The reviewers' template forbids `shell=True`.
const CARELESS: &str = "import subprocess\nsubprocess.run('ls', shell=True)\n";
const CAREFUL: &str = "import subprocess\nsubprocess.run(['ls'])\n";

/// Each prompt tells the scripted model who is asking.
const TEAM: &str = r#"
[project]
test = "test -f list.py"

[review]
stages = ["js-reviewer", "python-reviewer", "rust-reviewer"]
parallel = true

[agents.implementer]
plugin = "python-agent"
settings.prompt = "In Python."

[agents.js-reviewer]
plugin = "js-agent"
settings.prompt = "In JavaScript."

[agents.python-reviewer]
plugin = "python-agent"
settings.prompt = "Again in Python."

[agents.rust-reviewer]
plugin = "rust-reviewer"
settings.prompt = "In Rust."
"#;

const REVIEWERS: [&str; 3] = ["In JavaScript.", "Again in Python.", "In Rust."];

fn answer(request: &Request) -> Answer {
    let reviews = REVIEWERS.iter().any(|it| request.system.contains(it));
    let implements = request.system.contains("In Python.");
    match request.turn() {
        0 if implements => {
            let repairs = request.first_user_text().contains("adds `shell=True`");
            let contents = if repairs { CAREFUL } else { CARELESS };
            Answer::calls([
                ("write", json!({ "path": "list.py", "content": contents })),
                ("bash", json!({ "command": "cat list.py" })),
            ])
        }
        0 if reviews => Answer::call("read", json!({ "path": "list.py" })),
        _ if reviews => Answer::finish("approved", "It is safe."),
        _ => Answer::finish("done", "Nothing is left."),
    }
}

pub fn plan(machine: &Machine) -> Result<()> {
    let model = ModelServer::start_keyless(answer);
    machine.use_model(&model, "")?;
    machine.write("repo/triumvir.toml", TEAM)?;
    machine.write("repo/plan.md", PLAN)?;
    machine.sh("repo", "git add -A && git commit -q -m 'Add the team and the plan'")?;

    machine.sh("repo", "triumvir run plan.md --iter listing")?;
    expect(&machine.sh("repo", "git show iter/listing:list.py")?, CAREFUL)?;
    // The first attempt ran, the rules sent it back, and each language saw the second.
    for (who, saw) in [
        ("In Python.", CARELESS),
        ("In Python.", CAREFUL),
        ("In JavaScript.", CAREFUL),
        ("In Rust.", CAREFUL),
    ] {
        // `read` numbers the lines.
        let gave = |it: &Request| saw.lines().all(|line| it.last_results().concat().contains(line));
        let shown = |it: &Request| it.system.contains(who) && gave(it);
        ensure!(model.requests().iter().any(shown), "no tool of the agent `{who}` gave {saw:?}");
    }
    // Only a run puts earlier findings in the carrier.
    let requests = model.requests();
    let [js, python, rust] = REVIEWERS.map(|who| {
        requests.iter().rfind(|it| it.system.contains(who)).map(Request::first_user_text)
    });
    ensure!(js == rust && python == rust, "the briefings differ: {js:?} {python:?} {rust:?}");
    expect(rust.unwrap_or_default(), "- [important, forbidden] list.py:2:")
}
