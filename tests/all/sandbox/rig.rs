//! A made-up user with a home and a tree, for whom `triumvir sandbox` is run.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;

pub const SECRET: &str = "dummy-secret-4f1c";

/// The program made from `attempt.c`.
static ATTEMPT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let draft = folder.join(format!("attempt-{}", std::process::id()));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/all/sandbox/attempt.c");
    assert!(Command::new("cc").arg(source).arg("-o").arg(&draft).status().unwrap().success());
    let program = folder.join("sandbox-bin/attempt");
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    fs::rename(draft, &program).unwrap();
    program
});

#[derive(Debug, Deserialize)]
pub struct Outcome {
    pub status: i32,
    pub output: String,
    pub stopped_by: Option<String>,
    pub denial: Value,
}

/// Scripts run in `tree`, and reach the other files of the rig as `../name`.
pub struct Rig {
    pub backend: &'static str,
    pub flags: Vec<String>,
    env: Vec<(String, String)>,
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Rig {
    pub fn new(backend: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut rig = Self { backend, flags: vec![], env: vec![], root, _folder: folder };
        rig.write("tree/mine", "mine");
        rig.write("outside/secret", SECRET);
        rig.write("home/.ssh/id", SECRET);
        rig.configure("");
        rig.set("PATH", &std::env::var("PATH").unwrap());
        rig.add_to_path(ATTEMPT.parent().unwrap());
        rig.set("HOME", "@/home");
        rig.set("ANTHROPIC_API_KEY", SECRET);
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Puts the rig's folder in place of the `@` in `@/`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("@/", &format!("{}/", self.root.display()))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), self.expand(text)).unwrap();
    }

    pub fn write_program(&self, name: &str, script: &str) {
        self.write(name, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn configure(&self, settings: &str) {
        self.write("config.toml", &format!("[sandbox]\n{settings}\n"));
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.retain(|(other, _)| other != name);
        self.env.push((name.into(), self.expand(value)));
    }

    pub fn add_to_path(&mut self, folder: &Path) {
        let (_, path) = self.env.iter().find(|(name, _)| name == "PATH").unwrap();
        self.set("PATH", &format!("{}:{path}", folder.display()));
    }

    pub fn flag(&mut self, flags: &str) {
        self.flags = self.expand(flags).split_whitespace().map(String::from).collect();
    }

    /// `triumvir sandbox`, with no back end or command yet.
    pub fn triumvir(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_triumvir"));
        command.env_clear().envs(self.env.clone()).current_dir(self.path("tree"));
        command.arg("--config").arg(self.path("config.toml")).arg("sandbox").args(&self.flags);
        command
    }

    pub fn command(&self, script: &str) -> Command {
        let mut command = self.triumvir();
        command.args(["--json", "--backend", self.backend, "--", &self.expand(script)]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Outcome {
        outcome(self.command(script).spawn().unwrap())
    }

    #[track_caller]
    pub fn allows(&self, script: &str) -> String {
        let outcome = self.run(script);
        assert_eq!(outcome.status, 0, "`{script}` should work: {outcome:#?}");
        outcome.output
    }

    /// The script fails, though not for want of a program, and shows no secret.
    #[track_caller]
    pub fn refuses(&self, script: &str) -> Outcome {
        let outcome = self.run(script);
        assert!(![0, 127].contains(&outcome.status), "`{script}` should fail: {outcome:#?}");
        assert!(!outcome.output.contains(SECRET), "`{script}` showed the secret");
        outcome
    }

    #[track_caller]
    pub fn stops(&self, script: &str, limit: &str) -> Outcome {
        let outcome = self.refuses(&format!("{HOLD_LOCK}; {script}"));
        assert!(outcome.stopped_by.as_ref().is_some_and(|by| by.contains(limit)), "{outcome:#?}");
        assert!(!self.has_survivors());
        outcome
    }

    /// Whether a process that inherited the descriptor of [`HOLD_LOCK`] is alive.
    pub fn has_survivors(&self) -> bool {
        File::open(self.path("tree/lock")).unwrap().try_lock().is_err()
    }
}

/// Makes every later process of a script share one lock, whatever namespace it is in.
pub const HOLD_LOCK: &str = "exec 9>lock; attempt lock 9 || exit 127";

#[track_caller]
pub fn outcome(host: Child) -> Outcome {
    let output = host.wait_with_output().unwrap();
    let Ok(outcome) = serde_json::from_slice::<Outcome>(&output.stdout) else {
        panic!("no outcome: {}", String::from_utf8_lossy(&output.stderr));
    };
    assert_eq!(output.status.code(), Some(outcome.status));
    outcome
}

#[track_caller]
pub fn wait_for(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Makes two tests of each function: one for Landlock, and one for `cargo xtask sandbox`.
macro_rules! on_both_back_ends {
    ($(#[$landlock:meta])? tests: $($test:ident),* $(,)?) => {
        $crate::sandbox::rig::on_both_back_ends!(@one landlock [$(#[$landlock])?] $($test)*);
        $crate::sandbox::rig::on_both_back_ends!(
            @one bubblewrap [#[ignore = "needs bubblewrap: cargo xtask sandbox"]] $($test)*
        );
    };
    (@one $backend:ident $attributes:tt $($test:ident)*) => {
        mod $backend {
            $($crate::sandbox::rig::on_both_back_ends!(@test $backend $attributes $test);)*
        }
    };
    (@test $backend:ident [$($attribute:tt)*] $test:ident) => {
        #[test]
        $($attribute)*
        fn $test() {
            super::$test(&mut super::Rig::new(stringify!($backend)));
        }
    };
}
pub(crate) use on_both_back_ends;
