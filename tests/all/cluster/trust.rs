//! Credentials, keys, and what the coordinator takes from a worker.

use std::sync::{Arc, Mutex};

use async_nats::{Client, jetstream::consumer::PullConsumer};
use futures_util::StreamExt;
use serde_json::json;
use tokio::runtime::Runtime;
use triumvir_testkit::KEY;

use super::*;

#[test]
#[ignore = "needs nats-server and openssl"]
fn passwords_and_certificates_are_used_and_never_recorded() {
    let (world, password) = (World::new(), "Sesame/0pen");
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
        -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("ca", ""), ("server", leaf), ("client", leaf)] {
        let words = format!("{make} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        let mut openssl = world.program("openssl");
        openssl.current_dir(world.outside()).args(words.split_whitespace());
        assert!(openssl.output().unwrap().status.success());
    }
    let [ca, certificate, key, own, own_key] =
        ["ca.pem", "server.pem", "server.key", "client.pem", "client.key"]
            .map(|name| world.outside().join(name).display().to_string());
    let tls = ["--tlsverify", "--tlscacert", &ca, "--tlscert", &certificate, "--tlskey", &key];
    let server = Server::with(&[&["-js", "--user", "ann", "--pass", password], &tls[..]].concat());
    let (url, home) = (format!("tls://127.0.0.1:{}", server.port), World::empty());
    let all = [
        ("NATS_CA", ca.as_str()),
        ("NATS_CERT", &own),
        ("NATS_KEY", &own_key),
        ("NATS_USER", "ann"),
        ("NATS_PASSWORD", password),
    ];
    let worker = |known: usize| {
        Process::start(home.command(&format!("worker --nats {url}")).envs(all[..known].to_vec()))
    };
    worker(0).ended().exits(2).says("NATS_CA");
    worker(1).ended().exits(2).says("NATS_CERT");
    worker(3).ended().exits(2).says("NATS_PASSWORD");
    let _worker = worker(5);

    world.write("team.toml", task("a", "echo", "Hello", ""));
    let with_password = url.replace("://", "://ann:Sesame%2F0pen@");
    let mut run = world.command(&format!("run team.toml --iter t --nats {with_password}"));
    let ran = Process::start(run.envs(all[..3].to_vec())).ended().exits(0);
    assert!(!format!("{ran:?}{:?}", world.events("t")).contains("Sesame"));

    let plain = Server::with(&["--auth", "T0ken"]);
    let mut worker = home.command(&format!("worker --nats {}", plain.url()));
    Process::start(worker.env("NATS_TOKEN", "T0ken")).ended().exits(2).says("has no JetStream");
}

#[test]
#[ignore = "needs nats-server"]
fn a_workers_key_stays_with_it_and_a_tester_still_writes_only_tests() {
    let (server, world, runtime) = (Server::start(), World::new(), Runtime::new().unwrap());
    let heard = Arc::new(Mutex::new(String::new()));
    let (client, tap) = (runtime.block_on(connect(&server)), Arc::clone(&heard));
    let mut all = runtime.block_on(client.subscribe(">")).unwrap();
    runtime.block_on(client.flush()).unwrap();
    runtime.spawn(async move {
        while let Some(message) = all.next().await {
            *tap.lock().unwrap() += &String::from_utf8_lossy(&message.payload);
        }
    });
    let (start, rest) = KEY.split_at(4);
    let model = world.model(move |request| match request.turn() {
        0 if is_implementer(request) => Answer::bash(format!(
            "if test -e leak; then echo mended; else echo {start}''{rest}; fi > new; mv new leak; cat leak"
        )),
        0 if is_tester(request) => Answer::bash("echo true > tests/e2e.t; echo x > stray"),
        _ => Answer::success(request).with_text(KEY),
    });
    world.plan(&["Anything"]);
    let _workers = server.workers(1, Some(&model), "");
    server
        .coordinate(&world, RUN)
        .ended()
        .exits(0)
        .says("leak:1 holds")
        .says("a tester writes only");

    wait_for("the tester's command", || heard.lock().unwrap().contains("stray"));
    assert!(!heard.lock().unwrap().contains(KEY));
    assert_eq!(world.git("show iter/t:leak"), "mended");
    let files = world.files("iter/t");
    assert!(files.contains(&"tests/e2e.t".into()) && !files.contains(&"stray".into()));
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_keeps_to_its_own_models_and_limits() {
    let (server, world) = (Server::start(), World::new());
    let model = world.model(obedient);
    world.plan(&["RUN: touch a"]);
    let (home, other) = (World::empty(), model.config("default", Api::Anthropic));
    let name = other.lines().find(|line| line.starts_with("name")).unwrap();
    home.configure(&other.replace(name, "name = 'cheaper'"));
    let cheap = server.worker(home, "cheap", "");
    server.coordinate(&world, RUN).ended().exits(3).says("would get the model cheaper here");
    assert_eq!(model.requests().len(), 0);
    drop(cheap);

    let _workers = server.workers(1, Some(&model), "--limit dispatch_steps=1");
    let paused = Process::start(world.command("resume t").env_remove(KEY_ENV)).ended().exits(3);
    paused.says("On worker w1: limits.dispatch_steps = 1 is used up");
}

async fn connect(server: &Server) -> Client {
    async_nats::connect(server.url()).await.unwrap()
}

/// Claims the next step as a faulty worker would, and then sends `request`.
async fn misbehave(client: &Client, name: &str, request: &Value) {
    let queue = async_nats::jetstream::new(client.clone()).get_stream("TRIUMVIR_JOBS").await;
    let queue: PullConsumer = queue.unwrap().get_consumer("workers").await.unwrap();
    let pull = queue.batch().max_messages(1).expires(std::time::Duration::from_secs(200));
    let drawn = pull.messages().await.unwrap().next().await.unwrap().unwrap();
    let ticket: Value = serde_json::from_slice(&drawn.payload).unwrap();
    drawn.double_ack().await.unwrap();
    let formats = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats")).unwrap();
    let format = formats.filter_map(|it| it.ok()?.file_name().to_str()?.parse::<u32>().ok()).max();
    let (version, job) =
        (format!("{}+{}", env!("CARGO_PKG_VERSION"), format.unwrap()), &ticket["job"]);
    for (turn, request) in [&json!({"tape": [], "ask": "claim"}), request].into_iter().enumerate() {
        let hail =
            json!({"version": version, "job": job, "worker": name, "lease": name, "turn": turn});
        let subject = format!("triumvir.runs.{}", word(&ticket["run"]));
        let message = format!("{hail}\n{request}\n").into();
        if turn == 0 {
            client.request(subject, message).await.unwrap();
        } else {
            client.publish_with_reply(subject, client.new_inbox(), message).await.unwrap();
        }
    }
}

#[test]
#[ignore = "needs nats-server"]
fn what_passes_a_roles_ceiling_is_refused_and_the_step_goes_to_another() {
    let (server, world, runtime) = (Server::start(), World::new(), Runtime::new().unwrap());
    let model = world.model(obedient);
    world.plan(&["RUN: touch a"]);
    let mut run = server.coordinate(&world, RUN);
    run.wait_to_say("waiting for a worker");
    let write = json!({"called": {"write": {"path": "docs/journals/x.md", "contents": "x"}}});
    let done = json!({"returned": {"answer": "nothing"}});
    let report =
        json!({"status": "approved", "summary": "", "findings": [], "concerns": [], "debt": []});
    let faults = [
        (json!({"tape": [write, done], "ask": "record"}), "that this implementer may not make"),
        (json!({"tape": [done], "ask": "record"}), "out of order"),
        (json!({"tape": [write], "ask": "record"}), "in the middle of a change"),
        (json!({"tape": [], "files": "HEAD", "ask": "record"}), "could not read a bundle"),
        (json!({"tape": [], "ask": {"end": {"reported": report}}}), "does not fit the role"),
        (json!("nonsense"), "could not read a message"),
    ];
    let client = runtime.block_on(connect(&server));
    for (number, (request, refusal)) in faults.iter().enumerate() {
        runtime.block_on(misbehave(&client, &format!("faulty{number}"), request));
        run.wait_to_say(refusal);
    }
    assert!(of_kind(&world.events("t"), "called").is_empty());

    let _workers = server.workers(1, Some(&model), "");
    run.ended().exits(0);
    world.run("replay t").exits(0);
}
