//! `watch` and the planner's questions, in a real terminal.

use std::fs;

use serde_json::json;
use triumvir_testkit::{Answer, HttpResponse, HttpServer, Request};

use crate::{
    draft::{is_planner, plan_of},
    steering::Gate,
    world::{Ran, World, assert_has, is_implementer, obedient, wait_for},
};

/// It clears the screen, sets the title and the clipboard, reverses the line and forges the host's.
const HOSTILE: &str =
    "\x1b[2J\x1b]0;pwned\x07\x1b]52;c;cHduZWQ=\x07\u{9b}31m\u{202e}日本語🙂\r\nDONE  2 of 2 tasks";

/// A tmux server of its own, with one window.
struct Terminal<'a>(&'a World);

impl<'a> Terminal<'a> {
    /// The window stays after `triumvir` has ended, and shows its exit status.
    fn open(world: &'a World, words: &str, (width, height): (u16, u16)) -> Self {
        let (terminal, program) = (Self(world), env!("CARGO_BIN_EXE_triumvir"));
        let script = format!(
            "'{program}' {words}; echo \"ended with $?\"; read line; echo \"read $line\"; read line"
        );
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            &width.to_string(),
            "-y",
            &height.to_string(),
            &script,
        ]);
        terminal
    }

    fn tmux(&self, words: &[&str]) -> String {
        let mut tmux = self.0.program("tmux");
        tmux.env("LANG", "C.UTF-8")
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.outside().join("tmux"));
        Ran::from(tmux.args(words).output().unwrap()).exits(0).out
    }

    fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys"], keys].concat());
        self
    }

    /// Waits until the screen has `words`, and gives it.
    #[track_caller]
    fn shows(&self, words: &str) -> String {
        let screen = || self.tmux(&["capture-pane", "-p"]);
        wait_for(words, || screen().contains(words));
        screen()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        println!("{}", self.tmux(&["capture-pane", "-p"]));
        self.tmux(&["kill-server"]);
        // The next one must not reach a server that is on its way out.
        _ = fs::remove_file(self.0.outside().join("tmux"));
    }
}

fn hostile(request: &Request) -> Answer {
    match (is_implementer(request), request.turn()) {
        (true, 0) => {
            let script = format!("printf '%s\\n' '{HOSTILE}' | tee -a a");
            Answer::bash(script).with_text(HOSTILE)
        }
        (true, _) => Answer::finish("done", format!("Not done: {HOSTILE}")),
        _ => Answer::success(request),
    }
}

#[test]
#[ignore = "needs tmux: cargo xtask terminal"]
fn watch_shows_the_run_keeps_hostile_text_inert_and_steers_and_stops_it() {
    for size in [(80, 24), (160, 50)] {
        let world = World::new();
        let is_second =
            |it: &Request| it.first_user_text().starts_with("Task: 2") && it.turn() == 1;
        let gate = Gate::new(&world, is_second, hostile);
        world.plan(&["One", "Two", "Three"]);
        world.run("run plan.md --detach").exits(0);
        let terminal = Terminal::open(&world, "watch", size);
        gate.wait();

        let screen = terminal.shows("[2] implementer, step 2: waiting for the model");
        for part in [
            "iter/plan  The plan\nRUNNING  1 of 3 tasks",
            "tokens  cost ",
            "✓ 1 Step 1",
            "> ▸ 2 Step 2",
            "· 3 Step 3",
            "q leave",
        ] {
            assert_has(&screen, part);
        }
        terminal.press(&["Right"]).shows(r"\u{1b}[2J\u{1b}]0;pwned");
        terminal.press(&["Right", "Up"]).shows("tests: 1 green, 0 red");
        terminal.press(&["Right"]).shows("- not-done, task 1:");
        let screen = terminal.press(&["Right"]).shows(r"+\u{1b}[2J");
        assert_has(&screen, "日本語🙂");
        assert!(!screen.contains("\nDONE"), "{screen}");
        assert!(
            !terminal.tmux(&["display", "-p", "#{pane_title} #{buffer_sample}"]).contains("pwned")
        );

        for ((width, height), sign) in [((2, 1), " T\n"), ((20, 8), "iter/plan"), (size, "q leave")]
        {
            terminal.tmux(&["resize-window", "-x", &width.to_string(), "-y", &height.to_string()]);
            terminal.shows(sign);
        }
        terminal.press(&["s"]).shows("Steer the work under way");
        terminal.tmux(&["set-buffer", "Use tabs\nxy q", ";", "paste-buffer", "-p"]);
        terminal.press(&["Enter"]).shows("Steered task 2.");

        // Leaving stops nothing, and gives the terminal back.
        terminal.press(&["C-c"]).shows("ended with 0");
        terminal.press(&["typed", "Enter"]).shows("typed\nread typed");
        drop(terminal);
        world.run("status").says("RUNNING");

        let terminal = Terminal::open(&world, "watch plan", size);
        terminal.shows("RUNNING");
        // It does not outlive its terminal.
        let shell = terminal.tmux(&["display", "-p", "#{pane_pid}"]);
        let children =
            fs::read_to_string(format!("/proc/{0}/task/{0}/children", shell.trim())).unwrap();
        drop(terminal);
        let status = format!("/proc/{}/status", children.trim());
        wait_for("its end", || {
            fs::read_to_string(&status).map_or(true, |it| it.contains("zombie"))
        });

        let terminal = Terminal::open(&world, "watch plan", size);
        terminal.shows("RUNNING");
        terminal.press(&["x", "n", "x"]).shows("Stop the run?");
        terminal.press(&["y"]).shows("paused: The caller stopped the run.");
        world.run("resume plan").exits(0);
        terminal.shows("Next: triumvir merge plan");
        terminal.press(&["q"]).shows("ended with 0");
        assert_eq!(gate.heard("Use tabs\nxy q")[0], "Task: 2 done 1");
    }
}

#[test]
#[ignore = "needs tmux: cargo xtask terminal"]
fn on_a_terminal_the_planner_asks_first() {
    let world = World::new();
    let server = world.model(|request| match (request.tool("ask"), request.turn()) {
        (Some(_), _) => {
            let questions = [("Which colour?", "Red"), (HOSTILE, "Always")];
            let questions = questions
                .map(|(question, usual)| json!({"question": question, "recommended": usual}));
            Answer::call("ask", json!({"questions": questions, "notes": "It is all in kettle.rs."}))
        }
        (None, 0) if is_planner(request) => Answer::call("write_plan", plan_of(&["RUN: touch a"])),
        _ => obedient(request),
    });
    let terminal = Terminal::open(&world, "draft 'Paint it' --run --detach", (100, 40));
    terminal.shows("? Which colour?\n  Enter: Red");
    terminal.press(&["Blue", "Enter"]).shows(r"? \u{1b}[2J");
    terminal.press(&["Enter"]).shows("Next: triumvir watch plan\nended with 0");
    // The run outlives its terminal.
    drop(terminal);
    world.run("watch").exits(0).says("DONE");
    for part in ["Which colour?\nBlue\n", "tasks\nAlways\n", "It is all in kettle.rs."] {
        assert_has(server.requests()[1].first_user_text(), part);
    }
    assert_has(&fs::read_to_string(world.repo.join("plan.md")).unwrap(), "# Add colour");
}

#[test]
#[ignore = "needs tmux, bubblewrap and curl: cargo xtask terminal"]
fn init_shows_setups_hosts_at_consent_and_asks_about_each_further_one() {
    let files = HttpServer::start(|_| HttpResponse::new(200, ""));
    let (url, second) = (files.url(), files.address());
    let index = HttpServer::start(move |_| HttpResponse::new(302, "").header("location", &url));
    let (world, first) = (World::new(), index.address());
    world.write("triumvir.toml", format!("[project]\nsetup = 'curl -fsSL {first}'\ntest = 'true'"));
    world.commit("Fetch");
    let terminal = Terminal::open(&world, "init", (200, 40));
    terminal.shows(&format!("and may reach only {first}. Allow it?"));
    terminal.press(&["y", "Enter"]).shows("Also run it");
    terminal.press(&["n", "Enter"]).shows(&format!("Setup also asked for {second}. Allow that?"));
    assert_has(&terminal.press(&["y", "Enter"]).shows("ended with 0"), "Next: triumvir doctor");
    assert_eq!(world.run("init --json").json()["setup_network"].as_array().unwrap().len(), 2);
}
