//! A user's machine in miniature: a home, a git repository and the real binary.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;
use triumvir_testkit::{Answer, Api, KEY, KEY_ENV, ModelServer, Request};

/// Runs each `tests/*.t` as a shell script, and reports in TAP.
const RUNNER: &str = r#"n=0; red=0
for t in tests/*.t; do
  n=$((n + 1))
  if sh "$t"; then echo "ok $n - $t"; else echo "not ok $n - $t"; red=1; fi
done
echo "1..$n"; exit $red
"#;

pub struct World {
    folder: TempDir,
    pub repo: PathBuf,
    pub home: PathBuf,
}

/// How a run of the binary ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl World {
    /// A home with a git identity, and an empty folder that is not yet a repository.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let world = Self { folder, repo: root.join("repo"), home: root.join("home") };
        fs::create_dir(&world.repo).unwrap();
        let identity =
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n";
        write(&world.home.join(".gitconfig"), identity);
        world
    }

    /// A repository on `main` whose one test passes.
    pub fn new() -> Self {
        let world = Self::empty();
        world.git("init -q");
        world.write("run-tests.sh", RUNNER).write("tests/base.t", "true\n");
        world.write("triumvir.toml", "[project]\ntest = \"sh run-tests.sh\"\n").commit("Start");
        world
    }

    /// A folder outside the repository and the home.
    pub fn outside(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) -> &Self {
        write(&self.repo.join(path), text);
        self
    }

    pub fn write_script(&self, path: &str, text: &str) -> &Self {
        self.write(path, text);
        fs::set_permissions(self.repo.join(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn commit(&self, subject: &str) -> &Self {
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m '{subject}'"));
        self
    }

    /// Writes an untracked `plan.md` with one task for each text, titled `Step N`.
    pub fn plan(&self, tasks: &[&str]) -> &Self {
        let tasks =
            tasks.iter().zip(1..).map(|(text, n)| format!("### Task {n}: Step {n}\n\n{text}\n\n"));
        self.write("plan.md", "# The plan\n\n".to_owned() + &tasks.collect::<String>())
    }

    /// Appends to the user's own configuration.
    pub fn configure(&self, toml: &str) -> &Self {
        let path = self.home.join(".config/triumvir/config.toml");
        write(&path, fs::read_to_string(&path).unwrap_or_default() + toml + "\n");
        self
    }

    /// Starts a model server and makes it the default model, which is not retried.
    pub fn model(
        &self,
        script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> ModelServer {
        let server = ModelServer::start(script);
        self.configure(&(server.config("default", Api::Anthropic) + "\nretries = 0"));
        server
    }

    /// The program, in the repository, with none of this process's settings.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).env_clear().stdin(Stdio::null());
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", &self.home);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env(KEY_ENV, KEY);
        // Shared, so that each component is compiled once for all tests.
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    /// `triumvir` with these words, split as a shell would.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_triumvir"));
        command.args(shlex::split(words).unwrap());
        command
    }

    pub fn run(&self, words: &str) -> Ran {
        self.command(words).output().unwrap().into()
    }

    pub fn spawn(&self, words: &str) -> Child {
        self.command(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs git, which must succeed, and gives its trimmed output.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        let ran =
            Ran::from(self.program("git").args(shlex::split(words).unwrap()).output().unwrap());
        ran.exits(0).out.trim_end().into()
    }

    /// The files of a revision.
    pub fn files(&self, revision: &str) -> Vec<String> {
        self.git(&format!("ls-tree -r --name-only {revision}")).lines().map(Into::into).collect()
    }

    /// The subjects of the commits in a range, oldest first.
    pub fn subjects(&self, range: &str) -> Vec<String> {
        self.git(&format!("log --reverse --format=%s {range}")).lines().map(Into::into).collect()
    }

    #[track_caller]
    fn record(&self, iter: &str, extension: &str) -> String {
        let (branch, ending) = (format!("iter/{iter}"), format!("-iter-{iter}.{extension}"));
        let path = self.files(&branch).into_iter().find(|path| path.ends_with(&ending));
        self.git(&format!("show '{branch}:{}'", path.expect("a record on the branch")))
    }

    #[track_caller]
    pub fn journal(&self, iter: &str) -> String {
        self.record(iter, "md")
    }

    #[track_caller]
    pub fn stats(&self, iter: &str) -> Value {
        serde_json::from_str(&self.record(iter, "json")).unwrap()
    }

    pub fn log_path(&self, iter: &str) -> PathBuf {
        self.repo.join(format!(".git/triumvir/iters/{iter}/events.jsonl"))
    }

    /// The whole events of an iteration so far.
    pub fn events(&self, iter: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.log_path(iter)).unwrap_or_default();
        log.lines().map_while(|line| serde_json::from_str(line).ok()).collect()
    }
}

fn write(path: &Path, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    /// Asserts that either stream holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert_has(&format!("{}{}", self.out, self.err), words);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in:\n{text}");
}

/// Waits for something that must happen. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_for(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !happened() {
        assert!(Instant::now() < deadline, "never saw {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn is_tester(request: &Request) -> bool {
    request.first_user_text().contains("Mode: e2e_after_iter") && request.offers("done")
}

pub fn is_implementer(request: &Request) -> bool {
    request.offers("done") && !is_tester(request)
}

/// A model whose implementer runs the `RUN: COMMAND` line of its task. Everyone else is content.
pub fn obedient(request: &Request) -> Answer {
    let order =
        request.first_user_text().lines().find_map(|line| line.trim_start().strip_prefix("RUN: "));
    let interrupted =
        request.last_results().iter().any(|result| result.contains("was interrupted"));
    match order {
        Some(command) if is_implementer(request) && (request.turn() == 0 || interrupted) => {
            Answer::bash(command)
        }
        _ => Answer::success(request),
    }
}
