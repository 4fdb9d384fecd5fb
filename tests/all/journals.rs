//! The example iterations in journals/: how they are made, and that they still replay.

use std::{env, fs, path::Path};

use triumvir_testkit::{Api, ModelServer};

use crate::world::{World, assert_has, obedient};

const EXAMPLES: [&str; 3] = ["done", "partial", "blocked"];

fn replay_all(folder: &Path) {
    for name in EXAMPLES {
        let recording = folder.join(format!("{name}.bundle"));
        let replayed =
            World::empty().run(&format!("replay '{}' --json", recording.display())).exits(0).json();
        assert_eq!(replayed["assumed"], serde_json::json!([]));
        for kind in ["reports", "calls", "trees", "test_runs"] {
            assert!(replayed["matched"][kind].as_u64() > Some(0), "{replayed}");
        }
        let journal = fs::read_to_string(folder.join(format!("{name}.md"))).unwrap();
        assert_has(&journal, &format!("**Status:** {}", name.to_uppercase()));
        assert_has(&journal, replayed["iter"].as_str().unwrap());
    }
}

#[test]
fn the_examples_replay() {
    replay_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("journals"));
}

#[test]
#[ignore = "cargo xtask journals"]
fn make_the_examples() {
    let world = World::empty();
    let folder =
        env::var_os("TRIUMVIR_JOURNALS").map_or(world.outside().into(), std::path::PathBuf::from);
    world.run("demo .").exits(0);

    let server = ModelServer::start(obedient);
    world.configure(&server.config("scripted", Api::Anthropic));
    for role in ["implementer", "spec-reviewer", "quality-reviewer", "tester"] {
        world.configure(&format!("[agents.{role}]\nmodel = 'scripted'"));
    }
    let plan = "# More cases\n\n\
        ### Task 1: Cover digits\n\nRUN: echo \"check 'Top 10' 'top-10'\" > tests/cases/digits.sh\n\n\
        ### Task 2: Cover capitals\n\nRUN: echo \"check 'ABC' 'abc'\" > tests/cases/capitals.sh\n";
    world.write("cases.md", plan).run("run cases.md --limit steps=5").exits(3).says("PARTIAL");

    let plan = "# Accents\n\n### Task 1: Transliterate accents\n\nDo what readers would expect.\n";
    world.write("accents.md", plan).run("run accents.md --offline").exits(3).says("BLOCKED");

    fs::create_dir_all(&folder).unwrap();
    for (name, iter) in EXAMPLES.into_iter().zip(["demo", "cases", "accents"]) {
        let recording = folder.join(format!("{name}.bundle"));
        world.run(&format!("replay {iter} --export '{}'", recording.display())).exits(0);
        fs::write(folder.join(format!("{name}.md")), world.journal(iter) + "\n").unwrap();
    }
    replay_all(&folder);
}
