//! Runs the scripts of the GitHub Action and the GitLab template, as their runners would.

use std::{collections::BTreeMap, env, fs, path::Path};

use serde_json::{Value, json};
use triumvir_testkit::{FORGE_TOKEN, ForgeKind, HttpResponse, HttpServer};

use super::{Forge, Local, gate::propose};
use crate::world::{Ran, World};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The reviewers' own rules object to it.
const CONFLICT: &str = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n";

type Variables = BTreeMap<String, String>;

fn variables(pairs: &[(&str, &str)]) -> Variables {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(Path::new(ROOT).join(path)).unwrap()).unwrap()
}

/// Serves an archive that is laid out as a release, and gives its digest.
fn release(world: &World) -> (HttpServer, String) {
    let program = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_triumvir"));
    world.write_script("../triumvir-1.2.3/triumvir", &program);
    let script = "cd .. && tar -czf archive triumvir-1.2.3 && sha256sum archive";
    let digest = Ran::from(world.program("sh").args(["-c", script]).output().unwrap()).exits(0).out;
    let archive = fs::read(world.outside().join("archive")).unwrap();
    (HttpServer::start(move |_| HttpResponse::new(200, archive.clone())), digest[..64].into())
}

/// A fork's pull request that fails the review, on a base that has a lock file.
fn proposed(kind: ForgeKind) -> (Local, String) {
    let forge = Local::new(kind);
    forge.world.write("triumvir.lock", "version = 1\n").commit("Pin the plugins");
    propose(&forge, "change", "a", CONFLICT);
    forge.server.site().pull.as_mut().unwrap().source = "author".into();
    let head = forge.world.git("rev-parse HEAD");
    (forge, head)
}

/// A new clone, which has `main` and no file. Gives its folder.
fn clone(forge: &Local) -> String {
    let (folder, url) = (forge.world.outside().join("job"), forge.server.url());
    _ = fs::remove_dir_all(&folder);
    forge
        .world
        .git("clone -q --no-local --no-checkout --single-branch -b main ../kettle.git ../job");
    let bare = forge.world.outside().join("kettle.git");
    let url = format!("{url}/owner/kettle.git");
    forge.world.git(&format!("-C ../job remote set-url origin {url}"));
    forge.world.git(&format!("-C ../job config url.{}.insteadOf {url}", bare.display()));
    folder.display().to_string()
}

fn bash(world: &World, folder: &str, script: &str, variables: &Variables) -> Ran {
    let mut bash = world.program("bash");
    bash.args(["-eo", "pipefail", "-c", script]).current_dir(folder).envs(variables);
    bash.output().unwrap().into()
}

/// Runs the action's steps, and gives the last that ran. Artifacts stay where they were made.
fn action(forge: &Local, folder: &str, event: (&str, Value), inputs: &Variables) -> Ran {
    let (world, action) = (&forge.world, yaml(".github/actions/triumvir/action.yml"));
    let file = |name: &str| world.outside().join(name).display().to_string();
    world.write("../event", event.1.to_string()).write("../path", "").write("../output", "");
    let mut last = None;
    for step in action["runs"]["steps"].as_array().unwrap() {
        let outputs = fs::read_to_string(file("output")).unwrap();
        let value = |name: &str| match name.strip_prefix("steps.find.outputs.") {
            Some(name) => {
                let mut pairs = outputs.lines().filter_map(|line| line.split_once('='));
                pairs.find(|pair| pair.0 == name).unwrap_or_default().1.to_owned()
            }
            None => {
                let name = name.strip_prefix("inputs.").unwrap();
                let default = || action["inputs"][name]["default"].as_str().unwrap().to_owned();
                inputs.get(name).cloned().unwrap_or_else(default)
            }
        };
        let Some(script) = step["run"].as_str() else { continue };
        if let Some(condition) = step["if"].as_str() {
            let [name, test, text] = Vec::from_iter(condition.split(' ')).try_into().unwrap();
            if (value(name) == text.trim_matches('\'')) != (test == "==") {
                continue;
            }
        }
        let added = fs::read_to_string(file("path")).unwrap().replace('\n', ":");
        let mut all = variables(&[
            ("PATH", &(added + &env::var("PATH").unwrap())),
            ("RUNNER_TEMP", &file("")),
            ("GITHUB_ACTION_PATH", &format!("{ROOT}/.github/actions/triumvir")),
            ("GITHUB_API_URL", &format!("{}/api/v3", forge.server.url())),
            ("GITHUB_BASE_REF", "main"),
            ("GITHUB_EVENT_NAME", event.0),
            ("GITHUB_EVENT_PATH", &file("event")),
            ("GITHUB_OUTPUT", &file("output")),
            ("GITHUB_PATH", &file("path")),
            ("GITHUB_REPOSITORY", "owner/kettle"),
        ]);
        for (name, expression) in step["env"].as_object().unwrap() {
            let expression = expression.as_str().unwrap().trim_matches(['$', '{', '}', ' ']);
            all.insert(name.clone(), value(expression));
        }
        if last.insert(bash(world, folder, script, &all)).code != Some(0) {
            break;
        }
    }
    last.unwrap()
}

fn waive(forge: &Local, said: &str) {
    let (_, commands) = said.split_once("comment on the pull request:\n").unwrap();
    forge.say("owner", None, &commands.replace("REASON", "It is a sample"));
}

#[test]
#[ignore = "needs curl and jq: cargo xtask forge"]
fn the_action_reviews_a_fork_and_gives_the_verdict_in_another_job() {
    let (forge, head) = proposed(ForgeKind::GitHub);
    forge.server.site().is_app = true;
    let ((server, digest), own) = (release(&forge.world), forge.world.repo.display().to_string());
    let inputs = |more: &[(&str, &str)]| {
        variables(&[&[("url", &*server.url()), ("sha256", &*digest)], more].concat())
    };
    let review = |event, more: &[(&str, &str)]| {
        let facts = json!({"pull_request": {"head": {"sha": head}}});
        action(&forge, &own, (event, facts), &inputs(more))
    };
    review("pull_request", &[("sha256", &"0".repeat(64))]).exits(1).says("not have the SHA-256");
    assert_eq!(fs::read_to_string(forge.world.outside().join("path")).unwrap(), "");
    review("pull_request_target", &[]).exits(2).says("pull_request only");
    review("pull_request", &[("job", "report")]).exits(2).says("--offline");
    let offline = ("args", "--allow-setup\n--offline");
    review("pull_request", &[offline]).exits(3).says("::error title=quality-reviewer");
    review("pull_request", &[offline, ("job", "report")]).exits(0).says("Status: FAILED");

    let verdict = |event| {
        action(
            &forge,
            &clone(&forge),
            event,
            &inputs(&[("job", "verdict"), ("token", FORGE_TOKEN)]),
        )
    };
    let run = json!({"head_branch": "change", "head_repository": {"owner": {"login": "author"}}});
    let failed = verdict(("workflow_run", json!({ "workflow_run": run }))).exits(3);
    assert!(fs::read_to_string(forge.world.outside().join("output")).unwrap().contains("run=11\n"));
    waive(&forge, &failed.out);
    verdict(("issue_comment", json!({"issue": {"number": 7}}))).exits(0).says("Status: PASSED");
    let statuses = ["failure", "success"].map(|it| [&*head, "triumvir (main)", it]);
    assert_eq!(forge.server.site().statuses, statuses);
    assert_eq!(forge.answers().len(), 3);
}

/// All that a job of the GitLab template runs.
pub fn gitlab_script(job: &str) -> String {
    let template = yaml("docs/examples/gitlab-review.yml");
    let parts = [&template[".triumvir"]["before_script"][0], &template[job]["script"][0]];
    parts.map(|part| part.as_str().unwrap()).concat()
}

#[test]
#[ignore = "needs curl: cargo xtask forge"]
fn the_gitlab_template_keeps_the_token_from_the_job_that_runs_the_change() {
    let (forge, head) = proposed(ForgeKind::GitLab);
    let (world, (server, digest)) = (&forge.world, release(&forge.world));
    let job = |name, folder: &str, more: &[(&str, &str)]| {
        let mut all = variables(&[
            ("TMPDIR", world.outside().to_str().unwrap()),
            ("TRIUMVIR_URL", &server.url()),
            ("TRIUMVIR_SHA256", &digest),
            ("CI_COMMIT_SHA", &head),
            ("CI_PROJECT_ID", "0"),
            ("CI_MERGE_REQUEST_PROJECT_ID", "0"),
            ("CI_MERGE_REQUEST_IID", "7"),
            ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"),
        ]);
        all.extend(variables(more));
        bash(world, folder, &gitlab_script(name), &all)
    };
    let (token, wrong) = ([forge.token()], "0".repeat(64));
    let review = |more: &[(&str, &str)]| job("triumvir-review", world.repo.to_str().unwrap(), more);
    review(&[("TRIUMVIR_SHA256", &wrong)]).exits(1).says("not have the SHA-256");
    review(&token).exits(1).says("Limit GITLAB_TOKEN");
    review(&[]).exits(0).says("Status: FAILED");

    let verdict = |more: &[(&str, &str)]| {
        let (folder, report) = (clone(&forge), "triumvir-review.json");
        world.git("-C ../job fetch -q origin change");
        world.git("-C ../job symbolic-ref HEAD refs/heads/unborn");
        fs::copy(world.repo.join(report), Path::new(&folder).join(report)).unwrap();
        job("triumvir-verdict", &folder, more)
    };
    waive(&forge, &verdict(&token).exits(3).out);
    verdict(&[]).exits(3);
    verdict(&token).exits(0).says("Waived by owner");
    assert_eq!(forge.answers().len(), 3);
}
