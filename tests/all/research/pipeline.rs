//! The whole pipeline, with a model and both services on loopback.

use serde_json::json;
use triumvir_testkit::{Answer, HttpResponse};

use super::{
    model::{QUOTED, calls, researcher},
    services::{self, error_feed, feed, works},
    *,
};
use crate::world::{assert_has, wait_for};

const RESEARCH: &str = "research 'cache eviction' --iter r";

#[test]
fn every_claim_in_the_report_is_traced_and_two_tasks_overlap() {
    let world = World::new();
    let busy = HttpResponse::new(429, "Rate exceeded.").header("retry-after", "1");
    let (arxiv, openalex) = services::both(&world, vec![busy, feed(120, "")], vec![works(0, &[])]);
    world.configure("agents.search.settings.results = 150");
    let key = "{ key_env = 'ALEX', query = 'api_key' }";
    world.configure(&format!("credentials.'{}' = {key}", openalex.server.address()));
    let log = world.log_path("r");
    let _model = world.model(move |request| {
        if request.tool("experiment").is_some() {
            let log = || std::fs::read_to_string(&log).unwrap();
            wait_for("formalize's report", || log().contains("H4 is not proved"));
        }
        researcher(request)
    });
    world.write("papers/notes.md", NOTES);
    let mut command = world.command(&format!("{RESEARCH} --papers papers"));
    let ran = crate::world::Ran::from(command.env("ALEX", "dummy-alex-key").output().unwrap());
    ran.exits(0).says("7 of 7").says("Not done:         - T4").says("research/r/report.md");

    assert_eq!(arxiv.asked("start"), ["0", "0", "0", "100"]);
    assert_eq!(arxiv.asked("search_query")[0], "all:cache AND all:eviction");
    assert_eq!(openalex.asked("search"), ["cache eviction", "cache OR eviction"]);
    assert_eq!(openalex.asked("api_key"), ["dummy-alex-key"; 2]);
    assert!(!std::fs::read_to_string(world.log_path("r")).unwrap().contains("dummy-alex-key"));
    let (formalizing, designing) = (span(&world, "T4"), span(&world, "T5"));
    assert!(designing.0 < formalizing.1 && formalizing.1 < designing.1);
    assert!(designing.1 < span(&world, "T6").0);

    let report = written(&world, "report.md");
    for expected in [
        "From 4 sources: 0 proved, 2 measured, 1 quoted, 2 unverified.",
        "- Recency pays under skew. ([C1](#c1) quoted; [H3](#h3) measured, against the prediction)",
        &format!("LRU beats FIFO under skew. (abstract)\n  > We find that {QUOTED}."),
        "Found in arXiv, OpenAlex; only the abstract was read.",
        "Sieves for {100% \\<b>Eviction",
        "Merged 2 duplicates.",
        "### H1: unverified",
        "### H2: measured<",
        "Measured: **11**, as predicted.",
        "Its output, with exit status 0:\n\n```text\ndigits=11\n```",
        "### H4: unverified",
        "Nothing was measured: it ended with exit status 7.",
        "| Proofs | Not done",
    ] {
        assert_has(&report, expected);
    }
    for absent in ["Tea", "well known", "Knuth"] {
        assert!(!report.contains(absent), "{absent} in {report}");
    }
    let bibtex = written(&world, "references.bib");
    assert!(!bibtex.contains("Retracted"), "{bibtex}");
    assert_eq!(bibtex.matches('@').count(), 4);
    assert_eq!(bibtex.matches('{').count(), bibtex.matches('}').count());
    assert_has(
        &bibtex,
        "author = {Zoë Doe and Al Roe},\n  year = {2021},\n  journal = {Memory \\& Co},",
    );
    assert_has(&written(&world, "H2.sh"), "seq 10");

    drop((arxiv, openalex));
    world.run("replay r").exits(0);
}

#[test]
fn an_invented_quotation_is_a_finding_and_a_mended_one_is_not() {
    let world = World::new();
    let _services = services::both(&world, vec![], vec![]);
    let model = world.model(|request| {
        let claim = |claim: &str, quotation: &str| json!({"claim": claim, "quotation": quotation});
        match request.turn() {
            _ if !request.first_user_text().contains("Recency in Cache") => {
                Answer::success(request)
            }
            _ if request.tool("claim").is_none() => Answer::success(request),
            0 => {
                let slip = claim("LRU wins.", "FIFO misses more often than LRU");
                calls(request, "claim", [slip, claim("LRU is best.", &QUOTED.replace("12", "92"))])
            }
            1 => Answer::call("claim", claim("LRU wins.", QUOTED)),
            _ => Answer::success(request),
        }
    });
    world.run(RESEARCH).exits(0).says("judge");

    let events = world.events("r");
    let reports = events.iter().filter(|it| it["event"] == "reported");
    let findings: Vec<_> =
        reports.filter_map(|it| it["report"]["findings"].as_array()).flatten().collect();
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_has(findings[0]["message"].as_str().unwrap(), "Invented quotation: \"FIFO misses 92%");
    let report = written(&world, "report.md");
    assert_has(&report, "1 quoted, 1 unverified");
    assert_has(&report, "LRU is best. (The quotation given for this is not in the source.)");
    assert!(!report.contains("92%"), "{report}");
    let later = model
        .requests()
        .into_iter()
        .filter(|it| it.tool("hypothesis").or(it.tool("point")).is_some());
    assert_eq!(later.map(|it| it.text().contains("LRU is best")).collect::<Vec<_>>(), [false; 2]);
}

#[test]
fn services_that_fail_are_named_and_with_no_source_the_run_stops() {
    let world = World::new();
    let spent = || HttpResponse::new(429, r#"{"error":"Rate limit exceeded"}"#);
    let errors = vec![error_feed("start must be an integer"); 2];
    let (arxiv, openalex) = services::both(&world, errors, vec![spent()]);
    let _model = world.model(Answer::success);
    let stop = world.run(&format!("{RESEARCH} --json")).exits(3).json();
    let says = stop["blocked"]["says"].as_str().unwrap();
    assert_has(says, "arXiv failed: it said: start must be an integer.");
    assert_has(says, "OpenAlex failed: the day's allowance is spent");
    assert_eq!((arxiv.asked("start").len(), openalex.asked("page").len()), (1, 1));

    world.run("resume r").exits(0);
    let report = written(&world, "report.md");
    assert_has(&report, "Bo Poe · 2019");
    assert_has(&report, "arXiv failed");
    assert!(!report.contains(". Error"), "{report}");
}

#[test]
fn offline_it_quotes_asks_nobody_and_says_what_was_not_done() {
    let world = World::new();
    let (arxiv, openalex) = services::both(&world, vec![], vec![]);
    world.write("papers/notes.md", NOTES).write("papers/tea.txt", "Tea is made with hot water.");
    world.write("papers/windows.md", format!("\u{feff}{}", NOTES.replace('\n', "\r\n")));
    world.run(&format!("{RESEARCH} --offline")).exits(2).says("--papers");
    let end = world.run(&format!("{RESEARCH} --offline --papers papers --json")).exits(0).json();
    let not_done = end["not_done"].as_array().unwrap().iter().map(|it| &it.as_str().unwrap()[..2]);
    assert_eq!(not_done.collect::<Vec<_>>(), ["T3", "T4", "T5", "T6"]);
    assert_eq!((arxiv.asked("start"), openalex.asked("page")), (vec![], vec![]));
    let report = written(&world, "report.md");
    for expected in [
        "From 2 sources: 0 proved, 0 measured, 2 quoted, 0 unverified.",
        "(line 5, “Eviction”)\n  > Cache eviction by recency fails on a loop that is one item larger",
        "a copy of another file: papers/windows.md.",
        "| Hypotheses | Not done",
        "| Measurement | Not done",
    ] {
        assert_has(&report, expected);
    }

    world.write("copy.toml", world.run("research --print-workflow").exits(0).out);
    let params = "--param 'topic=cache eviction' --param papers=papers";
    world.run(&format!("run copy.toml {params} --offline --no-network")).exits(0);
    let id = "research-cache-eviction";
    assert_eq!(world.git(&format!("show iter/{id}:research/{id}/report.md")), report);
}

#[test]
fn it_stops_for_other_words_and_for_a_report_that_git_would_ignore() {
    let world = World::new();
    let _services = services::both(&world, vec![], vec![]);
    let _model = world.model(Answer::success);
    world.write(".gitignore", "research/\n").commit("Ignore");
    world.run("research zebras --iter r").exits(3).says("No source matches");
    world
        .run("resume r --answer sieves")
        .exits(3)
        .says("Kept 1 source")
        .says("Git ignores research/r/report.md");
}

#[test]
fn a_file_is_read_even_if_no_source_has_the_topic_s_words() {
    let world = World::new();
    world.write("notes.md", NOTES);
    world.run("research zebras --iter r --offline --papers notes.md").exits(0);
    let report = written(&world, "report.md");
    assert_has(&report, "**No source's text has “zebras”**");
    assert_has(&report, "> Cache eviction by recency fails");
}
