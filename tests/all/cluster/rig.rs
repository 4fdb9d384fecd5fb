//! A NATS server on loopback, and workers that share no folder with anyone.

use std::{
    fs::{self, File},
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use triumvir_testkit::{Api, KEY_ENV, ModelServer};

use crate::world::{Ran, World, wait_for};

/// A process that ends with its test, and what it has written.
pub struct Process {
    child: Child,
    output: TempDir,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        command.stdin(Stdio::null()).stdout(file("out")).stderr(file("err"));
        Self { child: command.spawn().unwrap(), output }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn stream(&self, name: &str) -> String {
        fs::read_to_string(self.output.path().join(name)).unwrap()
    }

    #[track_caller]
    pub fn wait_to_say(&self, words: &str) {
        wait_for(words, || self.stream("err").contains(words));
    }

    #[track_caller]
    pub fn ended(&mut self) -> Ran {
        wait_for("its end", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code();
        Ran { code, out: self.stream("out"), err: self.stream("err") }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("process {} said:\n{}", self.child.id(), self.stream("err"));
        }
    }
}

pub struct Server {
    process: Process,
    folder: TempDir,
    pub port: String,
}

impl Server {
    pub fn start() -> Self {
        Self::with(&["-js"])
    }

    pub fn with(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let process = Process::start(Self::command(&folder, "-1").args(flags));
        process.wait_to_say("Server is ready");
        let log = process.stream("err");
        let (_, rest) = log.split_once("client connections on 127.0.0.1:").unwrap();
        Self { port: rest.lines().next().unwrap().into(), process, folder }
    }

    fn command(folder: &TempDir, port: &str) -> Command {
        let mut command = Command::new("nats-server");
        command.args(["-a", "127.0.0.1", "-p", port, "-sd"]).arg(folder.path());
        command
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        self.process.signal(Signal::KILL);
        self.process.ended();
    }

    /// On the same port, with its storage or without.
    pub fn start_again(&mut self, keeps_storage: bool) {
        if !keeps_storage {
            self.folder = tempfile::tempdir().unwrap();
        }
        self.process = Process::start(Self::command(&self.folder, &self.port).arg("-js"));
        wait_for("the server", || TcpStream::connect(format!("127.0.0.1:{}", self.port)).is_ok());
    }

    /// Starts workers named `w1` and so on, each with a home of its own.
    pub fn workers(&self, count: usize, model: Option<&ModelServer>, flags: &str) -> Vec<Worker> {
        let start = |number| {
            let home = World::empty();
            model.map(|model| home.configure(&model.config("default", Api::Anthropic)));
            self.worker(home, &format!("w{number}"), flags)
        };
        (1..=count).map(start).collect()
    }

    pub fn worker(&self, home: World, name: &str, flags: &str) -> Worker {
        let words = format!("worker --nats {} --name {name} {flags}", self.url());
        let process = Process::start(&mut home.command(&words));
        process.wait_to_say("at once from");
        Worker { name: name.into(), process, _home: home }
    }

    /// Starts `run` or `resume` on a machine that has no model key.
    pub fn coordinate(&self, world: &World, words: &str) -> Process {
        let mut command = world.command(&format!("{words} --nats {}", self.url()));
        let mut process = Process::start(command.env_remove(KEY_ENV));
        wait_for("the run to begin", || {
            process.child.try_wait().unwrap().is_some()
                || process.stream("err").contains("workers at")
        });
        assert!(process.stream("err").contains("workers at"));
        process
    }
}

pub struct Worker {
    pub name: String,
    pub process: Process,
    _home: World,
}

/// The news of one kind from the workers of iteration `t`, each with its `unit`.
pub fn news(world: &World, kind: &str) -> Vec<Value> {
    let of_kind = |event: Value| {
        let mut news = event["news"].get(kind)?.clone();
        news["unit"] = event["unit"].clone();
        Some(news)
    };
    world.events("t").into_iter().filter_map(of_kind).collect()
}

/// The worker that last took a step of this task.
pub fn holder<'w>(world: &World, workers: &'w [Worker], task: &str) -> &'w Worker {
    let taken = news(world, "taken").into_iter().rfind(|it| it["unit"] == task).unwrap();
    workers.iter().find(|worker| taken["worker"] == worker.name).unwrap()
}
