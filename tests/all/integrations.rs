//! Our output against other people's tools. `cargo xtask integrations` fetches them and runs these.

use std::{env, fs, path::Path};

use crate::{
    ci::{hostile_review, propose},
    forge::jobs::gitlab_script,
    world::{Ran, World},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_triumvir");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn python(world: &World, script: &str, arguments: &[&str]) {
    let tools = env::var("INTEGRATION_TOOLS").expect("run `cargo xtask integrations`");
    let mut python = world.program(&format!("{tools}/venv/bin/python"));
    python.arg(Path::new(ROOT).join("xtask/integrations").join(script)).args(arguments);
    Ran::from(python.env("INTEGRATION_TOOLS", tools).output().unwrap()).exits(0);
}

#[test]
#[ignore = "needs Python packages and the SARIF schema"]
fn reports_and_configurations_fit_their_schemas() {
    let world = World::new();
    hostile_review(&world);
    // The second log has a failed reviewer, and a result that is suppressed.
    world.write(".ci/run", "").commit("Edit a protected file");
    let print =
        &world.run("review main..HEAD --json").exits(3).json()["findings"][1]["fingerprint"];
    let head = world.git("rev-parse HEAD");
    world.git("switch -q main");
    let waiver = format!("[[waiver]]\nfingerprint = {print}\nreason = 'Known'");
    world.write("triumvir-waivers.toml", waiver).commit("Waive it");
    let review = format!("review main..{head} --output sarif=../incomplete");
    world.run(&review).exits(3).says("failed").says("waived");
    python(&world, "schemas.py", &[world.outside().to_str().unwrap(), ROOT]);
}

#[test]
#[ignore = "needs shellcheck"]
fn the_scripts_of_the_action_and_the_gitlab_template_pass_shellcheck() {
    let world = World::empty();
    for job in ["triumvir-review", "triumvir-verdict"] {
        world.write(&format!("{job}.sh"), gitlab_script(job));
    }
    let script = r#"shellcheck --shell=bash ./*.sh "$0"/.github/actions/triumvir/*.sh"#;
    Ran::from(world.program("sh").args(["-c", script, ROOT]).output().unwrap()).exits(0);
}

#[test]
#[ignore = "needs the official MCP client"]
fn the_official_client_drives_every_tool() {
    for mode in ["auto", "legacy"] {
        let world = World::empty();
        world.run("demo .").exits(0);
        python(&world, "client.py", &[PROGRAM, mode]);
    }
}

#[test]
#[ignore = "needs bubblewrap, to turn user namespaces off"]
fn review_works_as_a_plain_user_without_user_namespaces() {
    let world = World::new();
    propose(&world, &[("tests/new.t", "test $(id -u) != 0\n")]);
    fs::copy(PROGRAM, world.outside().join("triumvir")).unwrap();
    let script = r#"
        if [ "$(id -u)" = 0 ]; then
          chown -R 65534:65534 ..; as="setpriv --reuid=65534 --regid=65534 --clear-groups"
        fi
        XDG_CACHE_HOME=$HOME/cache PATH=/usr/bin:/bin $as bwrap --dev-bind / / --unshare-user \
          --disable-userns ../triumvir review main..HEAD --offline"#;
    let ran = Ran::from(world.program("sh").args(["-ec", script]).output().unwrap());
    ran.exits(0).says("2 green, 0 red").says("under landlock");
}
