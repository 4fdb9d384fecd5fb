//! The model loop against a scripted model.

use super::*;
use crate::{
    Error, Outcome, severity,
    testing::{Bench, calls, finish, says},
};

const ALL: &str = "model read write exec";

fn run(bench: &Bench) -> Result<Report, Failure> {
    Session { prompt: "PROMPT", statuses: WORKER_STATUSES, assignment: "ASSIGNMENT" }
        .run(bench, &bench.carrier)
}

fn failure(bench: &Bench) -> String {
    run(bench).unwrap_err().into()
}

fn messages(bench: &Bench) -> Vec<String> {
    bench.transcripts().remove(0).messages
}

#[test]
fn documents_come_in_order_of_stability_whatever_the_carriers_order() {
    let kinds = "instructions standing preamble context task answer tests repair";
    let add = |bench: Bench, kind| bench.with_document(kind, &format!("<{kind}>"));
    let bench = kinds.rsplit(' ').fold(Bench::new(ALL), add).with_replies([finish("done")]);
    run(&bench).unwrap();
    let transcript = &bench.transcripts()[0];
    let prompt = transcript.system.clone() + &transcript.messages[0];
    let places: Vec<_> =
        kinds.split(' ').map(|k| prompt.find(&format!("<{k}>")).unwrap()).collect();
    assert!(places.is_sorted() && prompt.ends_with("ASSIGNMENT"));
    assert!(places[2] < transcript.system.len() && transcript.system.len() < places[3]);
}

#[test]
fn only_granted_tools_are_offered_and_their_schemas_are_json() {
    for (granted, expected) in [
        (ALL, "bash read list search write edit read_document finish"),
        ("model read", "read list search read_document finish"),
    ] {
        let bench = Bench::new(granted).with_replies([finish("done")]);
        run(&bench).unwrap();
        let tools = &bench.transcripts()[0].tools;
        assert_eq!(tools.iter().map(|t| t.name.as_str()).collect::<Vec<_>>().join(" "), expected);
        for tool in tools {
            let schema: serde_json::Value = serde_json::from_str(&tool.schema).unwrap();
            let mut required = schema["required"].as_array().unwrap().iter();
            assert!(required.all(|name| schema["properties"][name.as_str().unwrap()].is_object()));
        }
    }
}

#[test]
fn file_tools_work_under_the_names_that_models_bring() {
    let bench = Bench::new(ALL).with_file("a.txt", "cold\r\nwater\r\n").with_replies([
        calls(&[
            ("Edit", r#"{"file_path":"a.txt","old_string":"cold\nwater","new_string":"hot\ntea"}"#),
            ("write", r#""{\"path\":\"b.txt\",\"contents\":\"lid\"}""#),
            ("read", r#"{"path":"a.txt","start_line":"2"}"#),
            ("search", r#"{"query":"hot"}"#),
            ("list", ""),
        ]),
        finish("Done"),
    ]);
    assert_eq!(run(&bench).unwrap().status, Status::Done);
    assert_eq!(bench.file("a.txt").unwrap(), "hot\r\ntea\r\n");
    assert!(messages(&bench)[1].ends_with("2\ttea\n\na.txt:1:hot\na.txt\nb.txt"));
}

#[test]
fn long_output_keeps_its_ends_and_its_status_and_an_interruption_is_explained() {
    let bash = || calls(&[("bash", r#"{"command":"make"}"#)]);
    let bench = Bench::new(ALL).with_replies([bash(), bash(), finish("done")]);
    let output = format!("first{}last", "x".repeat(1 << 20));
    bench.outcomes.borrow_mut().extend([
        Ok(Outcome { status: 101, output, stopped_by: None }),
        Err(Error::Interrupted("cut off".into())),
    ]);
    run(&bench).unwrap();
    let messages = messages(&bench);
    assert!(messages[1].starts_with("exit status 101\nfirst") && messages[1].ends_with("last"));
    assert!(messages[1].len() < 25_000 && messages[2].contains("was not repeated"));
}

#[test]
fn unusable_replies_are_corrected_three_times_and_never_count_as_a_verdict() {
    for flawed in [
        says(r#"finish {"status":"done"}"#, Stop::Complete),
        says("", Stop::Complete),
        says("done", Stop::CutOff),
        says("", Stop::Refused),
        finish("approved"),
        calls(&[("finish", "{\"status\":")]),
        calls(&[("finish", r#"{"status":"done"}"#), ("finish", r#"{"status":"blocked"}"#)]),
        calls(&[("teleport", "{}")]),
        calls(&[("bash", "{}")]),
    ] {
        let mended = Bench::new(ALL).with_replies(vec![flawed.clone(); 3]);
        assert_eq!(run(&mended.with_replies([finish("blocked")])).unwrap().status, Status::Blocked);
        let hopeless = Bench::new(ALL).with_replies(vec![flawed; 4]);
        assert!(failure(&hopeless).contains("no verdict after 3 corrections"));
    }
}

#[test]
fn finish_does_not_pass_over_a_failed_change_in_its_own_reply() {
    let edit = ("edit", r#"{"path":"a.txt","old":"tea","new":"coffee"}"#);
    let bench = Bench::new(ALL)
        .with_file("a.txt", "water\n")
        .with_replies([calls(&[("finish", r#"{"status":"done"}"#), edit]), finish("blocked")]);
    assert_eq!(run(&bench).unwrap().status, Status::Blocked);
    assert!(messages(&bench)[1].starts_with(LOST_CHANGE));
}

#[test]
fn a_model_that_repeats_itself_is_warned_and_then_ended() {
    let bench = Bench::new(ALL).with_replies(vec![calls(&[("list", "{}")]); 8]);
    assert!(failure(&bench).contains("same call 8 times"));
    assert!(messages(&bench)[4].contains("you will be stopped"));
}

#[test]
fn reports_are_read_in_the_shapes_that_models_give_them() {
    let arguments = r#"{"status":"Done with concerns","summary":"ok","concerns":"one",
        "debt":"[\"two\"]","expects_red":"true",
        "findings":["bare",{"severity":"HIGH","path":"a.rs","line":"7","description":"leak"}]}"#;
    let report = run(&Bench::new(ALL).with_replies([calls(&[("finish", arguments)])])).unwrap();
    assert_eq!((report.status, report.expects_red), (Status::DoneWithConcerns, true));
    assert_eq!([report.concerns, report.debt], [["one"], ["two"]]);
    let finding = |severity, message| crate::Finding::new(severity, "review", message);
    let leak = finding(severity::IMPORTANT, "leak").at("a.rs", Some(7));
    assert_eq!(report.findings, [finding(severity::MINOR, "bare"), leak]);
}

#[test]
fn a_full_context_goes_on_from_a_summary() {
    let bench = Bench::new(ALL).with_document("task", "Fit the lid.").with_replies([
        calls(&[("write", r#"{"path":"lid.txt","content":"lid"}"#)]),
        says("", Stop::ContextFull),
        finish("done"),
    ]);
    assert_eq!(run(&bench).unwrap().status, Status::Done);
    let opening = &bench.transcripts()[1].messages[0];
    assert!(opening.contains("Fit the lid.") && opening.contains("gave: Wrote lid.txt"));
}

#[test]
fn background_shrinks_to_fit_a_small_context_but_the_task_never_does() {
    let long = "a line of text\n".repeat(10_000);
    let bench = Bench::new(ALL).with_document("standing", &long).with_replies([
        calls(&[("read_document", r#"{"name":"standing.md","start_line":10000}"#)]),
        finish("done"),
    ]);
    bench.model.borrow_mut().context = Some(20_000);
    run(&bench).unwrap();
    assert_eq!(bench.transcripts().pop().unwrap().messages[1], "10000\ta line of text\n");

    let bench = Bench::new(ALL).with_document("task", &long);
    bench.model.borrow_mut().context = Some(20_000);
    assert_eq!(run(&bench), Err(Failure::TooLarge));
}
