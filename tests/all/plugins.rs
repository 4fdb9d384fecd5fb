//! `triumvir plugin`, driven as its users drive it. `cargo xtask ecosystem` builds the templates.

mod authoring;
mod compiling;
mod fixtures;
mod install;
mod packing;
mod remote;
mod restricting;
mod running;
mod signing;
mod update;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use wasm_encoder::{ComponentSection, CustomSection};

/// Imports no capability, so any manifest covers it.
const ECHO: &[u8] = include_bytes!("../../host/bundled/echo.wasm");
/// Imports every capability, and runs its setting `script`.
pub const PROBE: &[u8] = include_bytes!("../fixtures/probe.wasm");

/// The echo agent as the plugin `acme`, asking for `capabilities`.
fn acme(version: &str, capabilities: &str) -> Vec<u8> {
    let manifest = format!(
        "name = 'acme'\nversion = '{version}'\nroles = ['worker']\n[capabilities]\n{capabilities}"
    );
    with_manifest(ECHO, &manifest)
}

pub fn with_manifest(component: &[u8], manifest: &str) -> Vec<u8> {
    let mut bytes = replace(component, "triumvir-manifest", "triumvir-replaced");
    CustomSection { name: "triumvir-manifest".into(), data: manifest.as_bytes().into() }
        .append_to_component(&mut bytes);
    bytes
}

fn replace(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let pattern = regex::bytes::Regex::new(&regex::escape(from)).unwrap();
    pattern.replace_all(bytes, to.as_bytes()).into_owned()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Someone with an empty home and a repository of one commit.
struct User {
    home: TempDir,
    repo: PathBuf,
}

impl User {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let user = Self { repo: home.path().canonicalize().unwrap().join("repo"), home };
        user.write("README.md", "A repository.\n");
        user.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        user.git("init -q -b main");
        user.commit();
        user
    }

    /// Another person, with a copy of this one's lock file.
    fn colleague(&self) -> Self {
        let other = Self::new();
        other.write("triumvir.lock", self.read("triumvir.lock"));
        other
    }

    fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap()).current_dir(&self.repo).stdin(Stdio::null());
        command.env_clear().env("HOME", self.home.path());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    fn git(&self, line: &str) -> String {
        Outcome::of(&mut self.command("git", line)).ok().stdout
    }

    fn commit(&self) {
        self.git("add -A");
        self.git("commit -q -m change");
    }

    fn triumvir(&self, line: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_triumvir"), line)
    }

    fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.triumvir(line))
    }

    fn plugin(&self, line: &str) -> Outcome {
        self.run(&format!("plugin {line}"))
    }

    fn install(&self, bytes: &[u8]) -> Outcome {
        self.write("acme.wasm", bytes);
        self.plugin("install acme.wasm --yes")
    }

    /// `NAME VERSION` of each plugin that is ready to run.
    fn ready(&self) -> Vec<String> {
        let list = self.plugin("list --json").ok().json();
        let ready = list["plugins"].as_array().unwrap().iter().filter(|it| it["problem"].is_null());
        ready.map(|it| format!("{} {}", it["name"], it["version"]).replace('"', "")).collect()
    }

    fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.repo.join(path)).unwrap()
    }

    /// Where an installed build is kept.
    fn stored(&self, bytes: &[u8]) -> PathBuf {
        self.home.path().join(format!(".local/share/triumvir/plugins/{}.wasm", sha256(bytes)))
    }
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(text), "no `{text}` in:\n{all}");
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
