//! Checks and review stages that are limited to paths.

use serde_json::{Value, json};
use triumvir_testkit::Answer;

use crate::{
    ci::propose,
    world::{World, assert_has, is_implementer, obedient},
};

const SKIPPED: &str = "skipped, as the change touches nothing in db";

fn with_schema(settings: &str) -> World {
    let world = World::new();
    let settings = format!("project.test = 'sh run-tests.sh'\n{settings}");
    world.write("db/schema.sql", "create table a;\n").write("triumvir.toml", settings);
    world.commit("Limit");
    world
}

#[test]
fn a_check_and_a_stage_run_only_for_tasks_that_touch_their_paths() {
    for parallel in [false, true] {
        let world = with_schema(&format!(
            "review = {{ stages = ['sql', 'quality-reviewer'], parallel = {parallel} }}\n\
             agents.sql = {{ plugin = 'quality-reviewer', paths = ['db'] }}\n\
             checks.schema = {{ command = 'true', paths = ['db/**/*.sql', 'docs/'] }}"
        ));
        let _server = world.model(obedient);
        world.plan(&["RUN: touch a", "RUN: mv db/schema.sql schema.txt"]);
        let ran = world.run("run plan.md --json").exits(0);
        let ran = ran.says(&format!("[1] sql: {SKIPPED}")).says(&format!("[1] schema: {SKIPPED}"));
        let skipped = json!([{"name": "schema", "tasks": ["1"]}, {"name": "sql", "tasks": ["1"]}]);
        assert_eq!(ran.says("[2] schema: exit status 0").json()["skipped"], skipped);

        let stats = world.stats("plan");
        let reviewers = |task: usize| -> Vec<Value> {
            let reviews = stats["tasks"][task]["reviews"].as_array().unwrap();
            reviews.iter().map(|it| it["agent"].clone()).collect()
        };
        assert_eq!(reviewers(0), ["quality-reviewer"]);
        assert_eq!(reviewers(1), ["sql", "quality-reviewer"]);
        assert_has(&world.journal("plan"), &format!("sql: {SKIPPED}"));
        world.run("show plan").exits(0).says(&format!("sql: {SKIPPED}"));
        world.run("replay plan").exits(0);
    }
}

#[test]
fn review_and_merge_say_which_check_they_skipped() {
    // The journal, which is in docs/, is no part of the change.
    let world = with_schema("checks.schema = { command = 'test ! -e a', paths = ['db', 'docs'] }");
    let _server = world.model(obedient);
    let ran = world.plan(&["RUN: touch a"]).run("run plan.md").exits(0);
    ran.says("Skipped by paths: schema on 1 task");
    let reviewed = world.run("review main..iter/plan --offline").exits(0).says(SKIPPED);
    assert!(!reviewed.err.contains("baseline, schema"));
    world.write("b", "").commit("Go on");
    world.run("merge plan").exits(0).says(&format!("retest, schema: {SKIPPED}"));

    let world = with_schema("checks.schema = { command = 'test ! -e a', paths = ['db'] }");
    propose(&world, &[("a", ""), ("db/more.sql", "")]);
    world.run("review main..HEAD --offline").exits(3).says("The check `schema` fails");
}

#[test]
fn a_skipped_stage_confirms_no_red_tests() {
    let world = with_schema("agents.spec-reviewer.paths = ['db']");
    let _server = world.model(|request| match request.turn() {
        1.. if is_implementer(request) => Answer::call(
            "finish",
            json!({"status": "done", "summary": "Red.", "expects_red": true}),
        ),
        _ => obedient(request),
    });
    world.plan(&["RUN: echo false > tests/new.t"]);
    world.run("run plan.md").exits(3).says("nobody can confirm").says("review-loop-exhausted");
}

#[test]
fn paths_that_would_do_nothing_are_refused() {
    for (settings, cause) in [
        ("checks.a = { command = 'true', paths = ['!docs/**'] }", "can match no file"),
        ("agents.spec-reviewer.paths = ['/src']", "can match no file"),
        ("agents.spec-reviewer.paths = ['[']", "unclosed character class"),
        ("agents.implementer.paths = ['src/']", "only a review stage can have"),
        ("checks.a = { command = 'true', sarif = '../a.sarif' }", "inside the repository"),
    ] {
        with_schema(settings).plan(&["A"]).run("run plan.md --offline").exits(2).says(cause);
    }
}
