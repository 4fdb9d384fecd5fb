//! A `network` list: the proxy, with real clients, and servers on loopback.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use serde_json::{Value, json};
use triumvir_testkit::{HttpResponse, HttpServer};

use crate::world::{Ran, World, assert_has, obedient};

/// A server, its entry in a list, and the count of its requests.
struct Host {
    entry: String,
    hits: Arc<AtomicUsize>,
    _server: HttpServer,
}

impl Host {
    /// `answer` gets the path, and the server's own address.
    fn new(answer: impl Fn(&str, &str) -> HttpResponse + Send + Sync + 'static) -> Self {
        let hits = Arc::<AtomicUsize>::default();
        let count = Arc::clone(&hits);
        let server = HttpServer::start(move |request| {
            count.fetch_add(1, SeqCst);
            answer(&request.target, request.header("host").unwrap())
        });
        Self { entry: server.address().to_string(), hits, _server: server }
    }

    fn saying(words: &'static str) -> Self {
        Self::new(move |_, host| HttpResponse::new(200, format!("{words} at {host}")))
    }

    fn hits(&self) -> usize {
        self.hits.load(SeqCst)
    }
}

fn world() -> World {
    let world = World::new();
    world.configure("sandbox.backend = 'bubblewrap'");
    world
}

fn denials(world: &World) -> Vec<String> {
    let events = world.events("plan");
    let denials = events.iter().filter(|it| it["event"] == "denied").map(|it| &it["denial"]);
    denials
        .map(|it| {
            ["plugin", "resource", "setting"].map(|field| it[field].as_str().unwrap()).join(": ")
        })
        .collect()
}

#[test]
#[ignore = "needs bubblewrap and curl: cargo xtask sandbox"]
fn a_command_reaches_the_listed_host_in_every_way_and_another_in_none() {
    let (world, other) = (world(), Host::saying("Other"));
    let elsewhere = format!("http://{}/", other.entry);
    let granted = Host::new(move |path, host| match path {
        "/away" => HttpResponse::new(302, "").header("location", &elsewhere),
        _ => HttpResponse::new(200, format!("Hello at {host}")),
    });
    let (here, there) = (&granted.entry, &other.entry);
    let run = |script: &str| {
        world.run(&format!("sandbox --hosts {here} -- {}", shlex::try_quote(script).unwrap()))
    };
    let refusal = format!("refused the host {there}: \"{there}\" in `--hosts` would allow it");
    for how in ["", "--proxytunnel", "--noproxy '*'"] {
        assert_eq!(
            run(&format!("curl -fsS {how} {here}")).exits(0).out,
            format!("Hello at {here}")
        );
        let refused = run(&format!("curl -fsS {how} {there}"));
        assert!(
            refused.code != Some(0) && refused.err.contains(&refusal) != how.contains("noproxy"),
            "{refused:?}"
        );
    }
    run(&format!("curl -fsSL {here}/away")).says(&refusal);
    assert_eq!(run(&format!("curl -fsS -H 'Host: a.test' {here}")).out, format!("Hello at {here}"));
    run(&format!("curl -fsS localhost:{}", here.split(':').nth(1).unwrap())).exits(0);
    assert_eq!(other.hits(), 0);

    // Neither this program nor the host's socket is left within reach.
    let left = run(
        "ls -l /proc/[0-9]*/fd/ | grep triumvir; curl -sS --noproxy a.test --unix-socket /.triumvir/host a.test",
    );
    assert!(left.out.starts_with("curl: (7)"), "{left:?}");
    world
        .run(&format!("sandbox --unsandboxed --hosts {here} -- true"))
        .exits(2)
        .says("lists hosts");
}

#[test]
#[ignore = "needs bubblewrap and curl: cargo xtask sandbox"]
fn a_check_and_an_agent_each_reach_their_own_hosts() {
    let (world, [audit, docs]) = (world(), ["Audit", "Docs"].map(Host::saying));
    let both = format!("curl -fsS {} > /dev/null; curl -fsS {}", audit.entry, docs.entry);
    world.plan(&[&format!("RUN: ({both}) > a 2> /dev/null")]);
    let _model = world.model(obedient);
    world.configure("price = { input = 1, output = 1 }");
    world.configure(&format!("[agents.implementer.grants]\nnetwork = ['{}']", docs.entry));
    world.configure(&format!("[checks.audit]\nnetwork = ['{}']", audit.entry));
    let check = format!("curl -fsS {} && ! curl -fsS {}", audit.entry, docs.entry);
    let project = format!(
        "[project]\ntest = '! curl -fsS {}'\n[checks.audit]\ncommand = '{check}'",
        audit.entry
    );
    world.write("triumvir.toml", project).commit("Audit");

    world
        .run("run plan.md --limit dollars=5")
        .exits(0)
        .says(&format!("can send what they read to only {}", docs.entry));
    assert_eq!(
        (world.git("show iter/plan:a"), docs.hits()),
        (format!("Docs at {}", docs.entry), 1)
    );
    for (who, host, setting) in [
        ("implementer", &audit, "agents.implementer.grants"),
        ("checks.audit", &docs, "checks.audit"),
    ] {
        let entry = &host.entry;
        let denial =
            format!("{who}: the host {entry}: \"{entry}\" in `{setting}.network` would allow it");
        assert!(denials(&world).contains(&denial), "{:?}", denials(&world));
    }
    world.run("replay plan").exits(3).says("while `checks.audit.network` gives one in a run");
}

/// A registry with the npm package `name`, which it packs in the world.
fn registry(world: &World, name: &'static str) -> Host {
    let folder = world.outside().join(name);
    fs::create_dir_all(folder.join("package")).unwrap();
    fs::write(
        folder.join("package/package.json"),
        json!({"name": name, "version": "1.0.0"}).to_string(),
    )
    .unwrap();
    let packed =
        world.program("tar").current_dir(&folder).args(["czf", "a.tgz", "package"]).output();
    Ran::from(packed.unwrap()).exits(0);
    Host::new(move |path, host| match path {
        "/a.tgz" => HttpResponse::new(200, fs::read(folder.join("a.tgz")).unwrap()),
        _ => {
            let version = json!({"name": name, "version": "1.0.0", "dist": {"tarball": format!("http://{host}/a.tgz")}});
            let about = json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
            HttpResponse::new(200, about.to_string())
        }
    })
}

#[test]
#[ignore = "needs bubblewrap and npm: cargo xtask sandbox"]
fn npm_installs_from_the_registry_that_init_proposed_and_is_refused_a_second_server() {
    let world = world();
    let (first, second) = (registry(&world, "one"), registry(&world, "two"));
    world.write("../home/.npmrc", format!("registry=http://{}/", first.entry));
    let depend = |on: Value| {
        world.write("package.json", json!({"dependencies": on}).to_string()).commit("Depend")
    };
    let setup = "npm install --no-audit --no-package-lock";
    world.write(".gitignore", "node_modules\nplan.md");
    world.write(
        "triumvir.toml",
        format!("[project]\nsetup = '{setup}'\ntest = 'ls node_modules/one'"),
    );
    // An address, so that no name is looked up. Nothing connects to it.
    world.write("yarn.lock", "# resolved \"https://198.17.0.1/a.tgz\"\n");
    depend(json!({"one": "1.0.0"}));

    let proposed = world.run("init --json").exits(0).json();
    assert_eq!(
        (&proposed["proposed_hosts"], first.hits()),
        (&json!([first.entry, "198.17.0.1"]), 0)
    );
    let named = format!("--allow-setup-hosts={}", first.entry);
    world.run("init --allow-setup-hosts").says("It may reach only 198.17.0.1.").says(&named);
    assert_eq!(first.hits(), 0);
    world.run(&format!("init {named}")).exits(0).says("Next: triumvir doctor");
    world.run("doctor").says(&format!("may reach only 198.17.0.1, {}", first.entry));
    assert!(first.hits() >= 2);

    depend(json!({"one": "1.0.0", "two": format!("http://{}/a.tgz", second.entry)}));
    world.plan(&["Create `a.txt`:\n\n```\na\n```"]);
    let blocked =
        &world.run("run plan.md --offline --allow-setup --json").exits(3).json()["blocked"];
    assert_has(
        &blocked.to_string(),
        &format!("triumvir init --allow-setup-hosts={}", second.entry),
    );
    let entry = &second.entry;
    assert_eq!(
        denials(&world),
        [format!("project.setup: the host {entry}: \"{entry}\" in `setup.network` would allow it")]
    );
    assert_eq!(second.hits(), 0);

    world.configure(&format!("setup.network = ['{entry}']"));
    world.run("resume plan").exits(0);
    assert!(second.hits() > 0);
}
