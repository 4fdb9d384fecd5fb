//! The stops that only a run on workers has. `cargo xtask cluster` runs these.

use std::{
    fs::File,
    process::{Child, Command},
};

use triumvir_testkit::Api;

use super::*;
use crate::world::wait_for;

/// A process that ends with its test.
struct Process(Child);

impl Process {
    /// Waits until it says `ready`, and gives all that it has said.
    fn start(command: &mut Command, ready: &str) -> (Self, String) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let process = Self(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        let said = || fs::read_to_string(&log).unwrap();
        wait_for(ready, || said().contains(ready));
        (process, said())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

/// Runs `script` on one worker. If its model is told to hang, the worker is killed meanwhile.
fn stops(name: &str, script: &str, worker_flags: &str) {
    let (world, far) = (scripted(), World::empty());
    let server = world.model(|request| match request.last_user_text() {
        "hang" => Answer::hang(),
        "fail" => Answer::quota_exhausted(),
        _ => Answer::text("Go on"),
    });
    far.configure(&server.config("default", Api::Anthropic));
    world.configure("[project]\nsetup = 'true'").plan(&[script]);

    let mut nats = Command::new("nats-server");
    nats.args(["-a", "127.0.0.1", "-p", "-1", "-js", "-sd"]).arg(far.outside());
    let (_nats, said) = Process::start(&mut nats, "Server is ready");
    let address = said.split_once("client connections on ").unwrap().1.lines().next().unwrap();
    let words = format!("worker --nats nats://{address} --name w1 --allow-setup {worker_flags}");
    let (worker, _) = Process::start(&mut far.command(&words), "at once from");

    let words = format!(
        "run plan.md --iter notes --quiet --nats nats://{address} --allow-new-dependencies \
         --limit workers_per_step=1 --limit worker_seconds=8"
    );
    let run = world.spawn(&words);
    if script.contains("hang") {
        wait_for("the call", || !server.requests().is_empty());
        drop(worker);
    }
    let mut seen = Transcript::new(&world);
    seen.add(&words, &run.wait_with_output().unwrap().into()).both("status");
    seen.check(&format!("stop-worker-{name}"));
}

#[test]
#[ignore = "needs nats-server"]
fn stops_on_a_worker() {
    stops("refuses", "write a one", "");
    stops("budget", "ask One\nsend Two", "--allow-plugins --limit dispatch_steps=1");
    stops("needs-grant", "write go.mod module", "--allow-plugins");
    stops("infra", "ask fail", "--allow-plugins");
    stops("silent", "ask hang", "--allow-plugins");
}
