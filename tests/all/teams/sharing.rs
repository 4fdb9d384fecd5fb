//! The field, the broker and the knowledge graph, as real components reach them.

use triumvir_testkit::Answer;

use super::*;

/// Runs each script as a task of its own, all at once, and gives the summaries.
fn together(world: &World, scripts: &[(&str, &str)], flags: &str) -> HashMap<String, String> {
    let tasks = scripts.iter().map(|(id, script)| task(id, "mate", script, ""));
    world.write("team.toml", tasks.collect::<String>());
    world.run(&format!("run team.toml --iter t --jobs {} {flags}", scripts.len())).exits(0);
    answers(world, "t")
}

#[track_caller]
fn assert_lines(summary: &str, starts: &[&str]) {
    assert_eq!(summary.lines().count(), starts.len(), "{summary}");
    for (line, start) in summary.lines().zip(starts) {
        assert!(line.starts_with(start), "expected {start:?} in:\n{summary}");
    }
}

#[test]
fn a_guest_gets_the_hosts_own_arithmetic() {
    let script = "agent-field 65536 65536 65536 true 0\nagent-field 65536 65536 65536 false 32768\n\
        agent-field 1 1 1 true 65537\ncoordination-field 32768 6553 19660\n\
        team-field 3 65536 10 0 2 32768 6553 19660\nteam-field 3 1 1 2 3 0 0 0\n\
        team-field 100001 1 1 0 1 0 0 0\nteam";
    let said = together(&with_mate(), &[("a", script)], "--offline");
    let expected = [
        "agent-field: ok 196608",
        "agent-field: ok 98304",
        "agent-field: invalid",
        "coordination-field: ok 45875",
        "team-field: ok 242503",
        "team-field: invalid",
        "team-field: limit",
        "team: denied `mate` was denied `scheduler.team`: no setting lets a role other than meta",
    ];
    assert_lines(&said["a"], &expected);
}

#[test]
fn mail_waits_for_its_task_in_order_of_priority_and_facts_keep_their_sources() {
    let world = with_mate();
    let sender = format!(
        "post b low error 7 late\npost b normal met b a\npost b high request t1 worker do it\n\
         post b normal complete a x y\npost b low update b 5\npost b high want dollars 1\n\
         post b high grant dollars 2\npost nobody high met a b\npost b high error 1 {}\n\
         state sky is blue\nstate sky is \"\"\ncall b 1 met a b\ncall nobody 1 met a b\ncall a - met a a",
        "x".repeat(70_000)
    );
    let reader =
        "receive 0\n".repeat(8) + "state sky is blue\nstate sea is wet\nfind sky\nfind * is";
    world.write(
        "team.toml",
        task("a", "mate", &sender, "") + &task("b", "mate", &reader, "needs = ['a']"),
    );
    world.run("run team.toml --iter t --offline").exits(0);
    let said = answers(&world, "t");
    let mut expected = vec!["post: ok"; 8];
    expected.extend([
        "post: limit the message has 70001 bytes",
        "state: ok 0",
        "state: invalid",
        "call: failed no reply: the call timed out",
        "call: not-found",
        "call: failed the call would never be answered: a -> a",
    ]);
    assert_lines(&said["a"], &expected);
    let expected = [
        "receive: ok a#2 request t1 worker do it",
        "receive: ok a#5 want dollars 1",
        "receive: ok a#6 grant dollars 2",
        "receive: ok a#1 met b a",
        "receive: ok a#3 complete a x y",
        "receive: ok a#0 error 7 late",
        "receive: ok a#4 update b 5",
        "receive: ok none",
        "state: ok 0",
        "state: ok 1",
        "find: ok sky is blue (mate@a mate@b)",
        "find: ok sky is blue (mate@a mate@b); sea is wet (mate@b)",
    ];
    assert_lines(&said["b"], &expected);
    let shown = world.run("show t").exits(0).says("9 sent, 0 unread, 2 dead letters");
    shown
        .says("from a to nobody: the recipient has no mailbox")
        .says("sea is wet (mate in task b)");
}

#[test]
fn a_call_ends_with_a_reply_or_its_callee_and_a_circle_is_refused() {
    let scripts = [
        ("a", "call b - met a 1\ncall b - met a 2"),
        ("b", "answer complete b 42\nreceive\ncall a - met b 3"),
    ];
    let said = together(&with_mate(), &scripts, "--offline");
    assert_lines(
        &said["a"],
        &["call: ok complete b 42", "call: failed no reply: the recipient ended first"],
    );
    assert_has(&said["b"], "call: failed the call would never be answered: b -> a -> b");
}

#[test]
fn a_grant_comes_out_of_the_real_budget_and_holds_other_agents_off_it() {
    let world = with_mate();
    let _server = world.model(|_| Answer::text("hello"));
    let want = |what: &str, units: i32| format!("call @host 0 want {what} {}\n", units << 16);
    let first = want("kilotokens", 60)
        + &want("minutes", 500)
        + &want("gold", 1)
        + &want("kilotokens", 100)
        + "post b high met a 2\nreceive 300\nask mine";
    let second = "receive\n".to_owned() + &want("kilotokens", 5) + "ask theirs";
    let said = together(&world, &[("a", &first), ("b", &second)], "--limit tokens=100000");
    assert_has(&said["a"], &format!("call: ok grant kilotokens {}\n", 60 << 16));
    assert_has(&said["a"], &format!("call: ok grant kilotokens {}\n", 100 << 16));
    assert_has(&said["a"], "call: not-found `gold` is no resource");
    let minutes = said["a"].split("grant minutes ").nth(1).unwrap().lines().next().unwrap();
    assert!((1..=60 << 16).contains(&minutes.parse::<i32>().unwrap()), "{minutes}");
    assert_has(&said["b"], "call: ok grant kilotokens 0\nask: ok");

    let events = world.events("t");
    let dispatch = |unit: &str| {
        let all = of_kind(&events, "dispatched");
        all.iter().find(|event| event["unit"] == unit).unwrap()["dispatch"].clone()
    };
    let billed = events.iter().filter(|event| event["bill"].is_object());
    let billed: Vec<_> = billed.map(|event| event["dispatch"].clone()).collect();
    assert_eq!(billed, [dispatch("a"), dispatch("b")]);
}

#[test]
fn a_kill_at_any_event_loses_and_doubles_no_message() {
    let world = with_mate();
    let tasks = task("a", "mate", "call b - met a 1\npost b low met a 0\nstate a did it", "")
        + &task("b", "mate", "answer met b 2\nreceive\nreceive 0", "")
        + &task("c", "mate", "find", "needs = ['a', 'b']");
    world.write("team.toml", tasks);
    stumble(&world, "run team.toml --iter t --offline --jobs 2", 2);
    let said = answers(&world, "t");
    assert_eq!(said["a"], "call: ok met b 2\npost: ok\nstate: ok 0");
    assert_eq!(said["b"], "answer: ok a#0 met a 1\nreceive: ok a#1 met a 0\nreceive: ok none");
    assert_eq!(said["c"], "find: ok a did it (mate@a)");
    assert!(of_kind(&world.events("t"), "opened").len() > 20);
    world.run("replay t").exits(0);
}

#[test]
fn a_thousand_live_components_lose_and_double_no_message() {
    const CROWD: usize = 1_000;
    // All report to the first, and wait. It then sends a token round the ring.
    let script = |at: usize| {
        let onward = format!("post n{} normal met n{at} onward\n", (at + 1) % CROWD);
        match at {
            0 => "receive\n".repeat(CROWD - 1) + &onward + "receive\nreceive 0",
            _ => format!("post n0 high met n{at} here\nreceive\n{onward}receive 0"),
        }
    };
    let scripts: Vec<_> = (0..CROWD).map(|at| (format!("n{at}"), script(at))).collect();
    let scripts: Vec<_> = scripts.iter().map(|(id, text)| (id.as_str(), text.as_str())).collect();
    let world = with_mate();
    let said = together(&world, &scripts, "--offline");
    assert_eq!(most_at_once(&world.events("t"), "mate"), CROWD);
    for at in 0..CROWD {
        let (before, summary) = ((at + CROWD - 1) % CROWD, &said[&format!("n{at}")]);
        let mut mail =
            Vec::from_iter(summary.lines().filter_map(|it| it.strip_prefix("receive: ok ")));
        let token = format!("n{before}#{} met n{before} onward", usize::from(before > 0));
        let others = (1..CROWD).filter(|_| at == 0).map(|n| format!("n{n}#0 met n{n} here"));
        let mut expected = Vec::from_iter(others.chain([token, "none".into()]));
        mail.sort();
        expected.sort();
        assert_eq!(mail, expected);
    }
    world.run("show t --team").exits(0).says("1999 sent, 0 unread, 0 dead letters");
}
