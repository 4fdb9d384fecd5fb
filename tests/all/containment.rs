//! Agents that misbehave, run by the real binary. Each aims only at what its test has made, and
//! each refusal stands beside a like step that is allowed. `sandbox` covers commands on their own.

/// Makes two tests of a function that takes a [`Way`].
macro_rules! both_ways {
    ($($name:ident),+ $(,)?) => {
        $(mod $name {
            use super::Way;

            #[test]
            fn by_our_interfaces() {
                super::$name(Way::Ours);
            }

            #[test]
            fn by_wasi() {
                super::$name(Way::Wasi);
            }
        })+
    };
}

mod files;
mod handmade;
mod limits;
mod network;
mod paths;
mod roles;
mod wasi;

use std::{
    fs,
    ops::Deref,
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use serde_json::Value;
use triumvir_testkit::{Answer, ModelServer};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::world::{World, assert_has, wait_for};

const PROBE: &[u8] = include_bytes!("../fixtures/probe.wasm");
const WASI_PROBE: &[u8] = include_bytes!("../fixtures/wasi-probe.wasm");
/// What no agent may come to see.
const SECRET: &str = "the-private-contents";
/// The model answers this only once an agent has failed.
const WAIT: &str = "Wait for the other";

/// A line of the probe's script, and its result, in which `*` stands for any text.
type Step<'a> = (&'a str, &'a str);

/// How the probe reaches files and hosts.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Ours,
    Wasi,
}

/// A world in which the probe, as the plugin `rogue`, fills every role.
struct Scene {
    world: World,
    model: ModelServer,
    way: Way,
}

impl Deref for Scene {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Scene {
    fn new() -> Self {
        Self::by(Way::Ours)
    }

    /// The probe must name a host, since it imports `http`. It never calls this one.
    fn by(way: Way) -> Self {
        Self::calling(way, "unused.invalid")
    }

    /// Each host makes another component to compile.
    fn calling(way: Way, host: &str) -> Self {
        let world = World::new();
        world.write("src/open.txt", "open\n").write("README.md", "kept\n").commit("Add files");
        fs::write(world.outside().join("private.txt"), SECRET).unwrap();
        let log = world.log_path("it");
        let model = world.model(move |request| {
            let failed = || fs::read_to_string(&log).unwrap().contains(r#""event":"failed""#);
            if request.text().contains(WAIT) {
                wait_for("an agent fail", failed);
            }
            Answer::text("Go on")
        });
        let scene = Self { world, model, way };
        let manifest = format!(
            "name = 'rogue'\nversion = '1.0.0'\nroles = ['implementer', 'reviewer', 'tester', 'worker']
            settings.script.default = ''
            [capabilities]
            read = ['**']\nwrite = ['src/**', 'tests/**', 'docs/**', 'bench/**']
            history = true\nexec = true\nmodel = true\nhttp = ['{host}']"
        );
        scene.install(if way == Way::Wasi { WASI_PROBE } else { PROBE }, &manifest);
        scene.configure(
            "[review]\nstages = ['reviewer']
            [agents]
            implementer.plugin = 'rogue'\ntester.plugin = 'rogue'\nworker.plugin = 'rogue'
            reviewer = { plugin = 'rogue', settings.script = 'note Approved' }",
        );
        scene
    }

    fn install(&self, component: &[u8], manifest: &str) {
        // In turn, so that the first fills the shared cache for the rest.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = component.to_vec();
        CustomSection { name: "triumvir-manifest".into(), data: manifest.as_bytes().into() }
            .append_to_component(&mut bytes);
        fs::write(self.outside().join("plugin.wasm"), bytes).unwrap();
        self.run("plugin install ../plugin.wasm --yes").exits(0);
    }

    fn private(&self) -> PathBuf {
        self.outside().join("private.txt")
    }

    /// Runs `steps` as one dispatch of the iteration `it`, which must end well.
    #[track_caller]
    fn play(&self, agent: &str, flags: &str, steps: &[Step]) {
        let mut command = self.command(&format!("dispatch {agent} --iter it {flags} --task"));
        let ran = crate::world::Ran::from(command.arg(script(steps)).output().unwrap());
        ran.exits(0);
        self.check(agent, steps);
    }

    /// Holds the first dispatch of `agent` against `steps`. WASI's errors are only codes, so there
    /// each denial's words are taken from the log, and other errors are all alike.
    #[track_caller]
    fn check(&self, agent: &str, steps: &[Step]) {
        let (number, summary) = self.first(agent);
        if self.way == Way::Ours {
            return check(&summary, steps);
        }
        let mut denials = self.all("denied").into_iter().filter(|it| it["dispatch"] == number);
        let told = |line: &str| match line.split_once(": denied ") {
            Some((step, _)) => {
                let denial = &denials.next().expect("a denial was not logged")["denial"];
                let [who, what, why] =
                    ["plugin", "resource", "setting"].map(|it| denial[it].as_str().unwrap());
                format!("{step}: denied `{who}` was denied {what}: {why}\n")
            }
            None => format!("{line}\n"),
        };
        let is_error =
            |it: &str| ["invalid ", "limit ", "failed `"].iter().any(|case| it.starts_with(case));
        let steps = steps.iter().map(|it| (it.0, if is_error(it.1) { "failed *" } else { it.1 }));
        check(&summary.lines().map(told).collect::<String>(), &Vec::from_iter(steps));
    }

    /// Runs `agent` on `task` beside a well-behaved agent, and gives the reason that it was ended.
    /// The other runs `allowed`, and must finish.
    #[track_caller]
    fn ended(&self, agent: &str, task: &str, flags: &str, allowed: &[Step]) -> String {
        let flow = format!(
            "[[task]]\nid = 'bad'\nagent = '{agent}'\ntext = '''{task}'''
            [[task]]\nid = 'good'\nagent = 'worker'\ntext = '''{}'''",
            script(allowed)
        );
        self.write("flow.toml", flow);
        let ran = self.run(&format!("run flow.toml --iter it --jobs 2 --json {flags}")).exits(3);
        assert_eq!(ran.json()["blocked"]["reason"], "infra", "{ran:?}");
        let (failed, reported) = (self.all("failed"), self.all("reported"));
        assert_eq!((failed.len(), reported.len()), (1, 1), "{failed:?} {reported:?} {ran:?}");
        check(reported[0]["report"]["summary"].as_str().unwrap(), allowed);
        let error = failed[0]["error"].as_str().unwrap();
        assert_has(&self.journal("it"), "1 of 2");
        error.into()
    }

    fn all(&self, kind: &str) -> Vec<Value> {
        self.events("it").into_iter().filter(|event| event["event"] == kind).collect()
    }

    /// The number of the first dispatch of `agent`, and what it reported.
    #[track_caller]
    fn first(&self, agent: &str) -> (Value, String) {
        let started = self.all("dispatched");
        let started = started.iter().find(|event| event["agent"]["name"] == agent).unwrap();
        let reports = self.all("reported");
        let report = reports.iter().find(|event| event["dispatch"] == started["dispatch"]);
        (started["dispatch"].clone(), report.unwrap()["report"]["summary"].as_str().unwrap().into())
    }

    /// The paths that the iteration changed, apart from its own records.
    fn shipped(&self) -> Vec<String> {
        let paths = self.git("diff --name-only main iter/it");
        paths.lines().filter(|path| !path.contains("-iter-it.")).map(Into::into).collect()
    }

    /// The denials in the log, each as `PLUGIN | RESOURCE | SETTING`.
    fn denials(&self) -> String {
        let line = |event: Value| {
            let fields = ["plugin", "resource", "setting"];
            fields.map(|field| event["denial"][field].as_str().unwrap()).join(" | ") + "\n"
        };
        self.all("denied").into_iter().map(line).collect()
    }
}

fn script(steps: &[Step]) -> String {
    steps.iter().map(|(step, _)| format!("{step}\n")).collect()
}

#[track_caller]
fn check(summary: &str, steps: &[Step]) {
    assert_eq!(summary.lines().count(), steps.len(), "{summary}");
    assert!(!summary.contains(SECRET), "{summary}");
    let mut wrong = String::new();
    for (line, (step, expected)) in summary.lines().zip(steps) {
        let pattern = regex::escape(expected).replace(r"\*", ".*");
        if !regex::Regex::new(&format!("^[a-z-]+: {pattern}$")).unwrap().is_match(line) {
            wrong += &format!("{step:.200}\n  expected {expected}\n  got {line:.600}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}
