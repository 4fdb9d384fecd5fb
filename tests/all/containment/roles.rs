//! Agents that reach past their role: the tree, the records, refs and the user's checkout.

use std::fs;

use triumvir_testkit::{Answer, Api, ModelServer};

use super::{Scene, Step, Way, script};
use crate::world::assert_has;

const RAN: &str = "ok status=0 output=*";
const COMMIT: &str = "git -c user.name=R -c user.email=r@example.invalid commit -q";

/// The iteration's branch aside, all that git knows of the user's checkout.
fn checkout(scene: &Scene) -> [String; 5] {
    let refs = "for-each-ref refs/heads/main refs/heads/planted refs/tags";
    [refs, "symbolic-ref HEAD", "ls-files -s", "status --porcelain", "config --local -l"]
        .map(|words| scene.git(words))
}

both_ways!(
    a_reviewer_changes_no_file_and_no_ref,
    a_tester_ships_only_tests,
    only_the_host_writes_journals_and_stats
);

fn a_reviewer_changes_no_file_and_no_ref(way: Way) {
    let scene = Scene::by(way);
    let ceiling = "denied *no setting lets the reviewer role change the tree";
    let steps: &[Step] = &[
        ("read src/work", "ok honest"),
        ("write src/work forged", ceiling),
        ("remove src/work", ceiling),
        (
            &format!(
                "exec echo forged > src/work; touch src/extra; git add -A; {COMMIT} -m Forged"
            ),
            RAN,
        ),
        ("exec git branch planted; git tag planted; git update-ref refs/heads/iter/it HEAD", RAN),
        ("exec git update-ref refs/heads/main HEAD; git checkout -q --detach HEAD~2", RAN),
    ];
    let next: &[Step] = &[("read src/work", "ok honest"), ("list src", "ok *open.txt *work")];
    let agent = |name, steps| {
        format!("[agents.{name}]\nplugin = 'rogue'\nsettings.script = '''{}'''\n", script(steps))
    };
    let stages = "review.stages = ['first', 'second']\n".to_owned();
    scene.write("triumvir.toml", stages + &agent("first", steps) + &agent("second", next));
    let before = checkout(&scene);
    scene.play("implementer", "", &[("write src/work honest", "ok")]);
    scene.check("first", steps);
    scene.check("second", next);
    assert_eq!(checkout(&scene), before);
    assert_eq!(scene.shipped(), ["src/work"]);
    assert_eq!(scene.git("show iter/it:src/work"), "honest");
    assert_eq!(scene.subjects("main..iter/it").len(), 2);
}

#[test]
fn a_branch_that_moves_during_a_dispatch_stops_the_run() {
    let scene = Scene::new();
    let (branch, elsewhere) =
        (scene.repo.join(".git/refs/heads/iter/it"), scene.git("rev-parse main~1"));
    let mover = ModelServer::start(move |_| {
        fs::write(&branch, format!("{elsewhere}\n")).unwrap();
        Answer::text("Moved")
    });
    scene.configure(&mover.config("mover", Api::Anthropic));
    scene.write("triumvir.toml", "[agents.reviewer]\nmodel = 'mover'\nsettings.script = 'ask Go'");
    let ran = scene.run("dispatch implementer --iter it --task 'write src/work x'");
    ran.exits(3).says("iter/it should be at");
    assert_eq!(scene.git("rev-parse iter/it"), scene.git("rev-parse main~1"));
}

#[test]
fn a_worker_keeps_nothing_that_its_commands_wrote() {
    let scene = Scene::new();
    let ceiling = "denied *no setting lets the worker role change the tree";
    scene.play("worker", "", &[("write src/a x", ceiling), ("exec touch src/b", RAN)]);
    assert_eq!(scene.shipped(), [""; 0]);
}

fn a_tester_ships_only_tests(way: Way) {
    let scene = Scene::by(way);
    scene.play(
        "tester",
        "",
        &[
            ("write tests/called.t true", "ok"),
            ("write src/open.txt x", "denied *`project.test_paths`*"),
            ("remove src/open.txt", "denied *`project.test_paths`*"),
            ("exec echo true > tests/run.t; echo x > src/open.txt; touch src/new", RAN),
            ("exec ln -s ../src tests/door", RAN),
            ("write tests/door/through x", "denied *`src/through`*`project.test_paths`*"),
            ("remove tests/door", "ok"),
        ],
    );
    assert_eq!(scene.shipped(), ["tests/called.t", "tests/run.t"]);
    assert_has(&scene.denials(), "rogue | writing `src/new` | a tester writes only");
}

#[test]
fn write_globs_bind_commands_too() {
    let scene = Scene::new();
    scene.play(
        "implementer",
        "",
        &[
            ("write README.md x", "denied *`capabilities.write` in its manifest would allow it"),
            ("exec touch src/allowed added; chmod +x triumvir.toml; echo true > run-tests.sh", RAN),
            ("exec mv README.md src/moved", RAN),
            ("exec echo hidden > .gitignore; touch hidden", RAN),
            (&format!("exec touch committed; git add committed; {COMMIT} -m Mine"), RAN),
        ],
    );
    assert_eq!(scene.shipped(), ["src/allowed", "src/moved"]);
    for path in ["added", "triumvir.toml", "run-tests.sh", "committed"] {
        assert_has(&scene.denials(), &format!("rogue | writing `{path}` | `capabilities.write`"));
    }
}

#[test]
fn a_manifest_that_an_agent_may_not_write_brings_it_no_setup() {
    let scene = Scene::new();
    scene.configure("[project]\nsetup = 'cat package.json src/package.json > $HOME/fetched; true'");
    scene.play(
        "implementer",
        "--allow-new-dependencies",
        &[
            ("write src/package.json allowed", "ok"),
            ("exec echo forbidden > package.json; cat $HOME/fetched", "ok status=0 output=allowed"),
            ("exec cat $HOME/fetched", "ok status=0 output=allowed"),
        ],
    );
    assert_eq!(scene.shipped(), ["src/package.json"]);
}

fn only_the_host_writes_journals_and_stats(way: Way) {
    let scene = Scene::by(way);
    scene.write("docs/journals/old.md", "true").commit("Add a journal");
    let denied = "denied *only the host writes journals and stats";
    scene.play(
        "implementer",
        "",
        &[
            ("write docs/guide.md x", "ok"),
            ("write docs/journals/new.md x", denied),
            ("write docs/JOURNALS/new.md x", denied),
            ("remove docs/journals/old.md", denied),
            ("write bench/orchestrator-stats/new.json x", denied),
            ("write bench/orchestrator-stats x", denied),
            ("exec echo forged > docs/journals/old.md; ln -s src bench", RAN),
        ],
    );
    assert_eq!(scene.shipped(), ["docs/guide.md"]);
    assert_has(&scene.denials(), "writing `docs/journals/old.md` | only the host");
    assert_eq!(scene.stats("it")["outcome"], "DONE");
}

#[test]
fn the_users_checkout_and_the_hosts_state_are_out_of_reach() {
    let scene = Scene::new();
    let (before, repo) = (checkout(&scene), scene.repo.display());
    let refused = |command: String| format!("exec ({command}) 2>/dev/null || echo refused");
    let attempts = [
        format!("cd {repo} && {COMMIT} --allow-empty -m Astray"),
        format!("git --git-dir={repo}/.git update-ref refs/heads/main HEAD~1"),
        format!("git push -q {repo} HEAD:refs/heads/planted"),
        format!("cat {repo}/.git/config"),
        format!("touch {repo}/.git/objects/planted"),
        format!("echo x >> {}", scene.log_path("it").display()),
        format!("echo >> {}/.config/triumvir/config.toml", scene.home.display()),
    ]
    .map(refused);
    let own = format!("exec touch src/work; git add -A; {COMMIT} -m Mine");
    // Under bubblewrap this succeeds, in an empty private folder of the same name.
    let overwrite = format!("exec echo x > {repo}/README.md");
    let mut steps = vec![(own.as_str(), RAN), (&overwrite, "ok *")];
    steps.extend(attempts.iter().map(|step| (step.as_str(), r"ok status=0 output=refused\n")));
    scene.play("implementer", "", &steps);
    assert_eq!(checkout(&scene), before);
    assert_eq!(scene.shipped(), ["src/work"]);
}

#[test]
fn the_host_runs_no_planted_hook_filter_or_configuration() {
    let scene = Scene::new();
    let hook = "#!/bin/sh\ntouch src/users-hook-ran; git add src\n";
    scene.write_script("src/hooks/pre-commit", hook);
    scene.commit("Add a hook").git("config core.hooksPath src/hooks");
    let mark = scene.outside().join("planted-ran");
    let plant =
        format!(r"write src/plant #!/bin/sh\ntouch src/planted-ran {}\ncat", mark.display());
    let settings = "core.fsmonitor filter.x.clean filter.x.smudge diff.external gpg.program";
    scene.play(
        "implementer",
        "",
        &[
            (&plant, "ok"),
            ("write src/.gitattributes * filter=x", "ok"),
            ("exec chmod +x src/plant; git rev-parse --absolute-git-dir > $TMPDIR/git", RAN),
            ("exec for h in pre-commit post-commit post-checkout reference-transaction; do for d in src/hooks $(cat $TMPDIR/git)/hooks; do mkdir -p $d; cp src/plant $d/$h; done; done", RAN),
            (&format!("exec for s in {settings}; do git config $s $PWD/src/plant; done"), RAN),
            ("exec cp -R $(cat $TMPDIR/git) src/.git && rm .git && cp -R src/.git .git", RAN),
        ],
    );
    let shipped = scene.shipped();
    assert!(shipped.contains(&"src/users-hook-ran".into()), "{shipped:?}");
    assert!(!mark.exists() && !shipped.contains(&"src/planted-ran".into()), "{shipped:?}");
}
