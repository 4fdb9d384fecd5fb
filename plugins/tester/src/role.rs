//! The role itself. The `external` agent compiles this file too, with a coding CLI as its model.

use triumvir_sdk::{
    Carrier, Host, Report, Status,
    review::file_list,
    session::{Session, WORKER_STATUSES},
    team::Team,
};

const REPAIR: &str = "Your last attempt was rejected, and the worktree still holds it. Mend every \
    point in the rejection, or take out the tests that cannot be mended.\n\n";

pub fn run(host: &impl Host, carrier: &Carrier, team: &Team) -> Result<Report, String> {
    if !carrier.grants("model") {
        return Ok(Report::new(Status::Done, "Added no tests: writing them needs a model."));
    }
    let mut assignment = String::new();
    if let Some(change) = carrier.change.as_ref().filter(|_| carrier.grants("history")) {
        let (base, head) = (&change.pre_task_sha, &change.head_sha);
        let files = file_list(&host.changed_files(base, head)?);
        assignment += &format!("## What shipped\n`git diff {base} {head}` shows it.\n{files}\n");
    }
    if carrier.documents.iter().any(|document| document.kind == "repair") {
        assignment += REPAIR;
    }
    assignment += "Add the end-to-end tests that are missing, if any, then call `finish`.";
    let prompt = include_str!("../prompt.md");
    Ok(Session { prompt, statuses: WORKER_STATUSES, assignment: &assignment }
        .run_among(host, carrier, team)?)
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::{
        Entry,
        testing::{Bench, finish},
    };

    use super::*;

    #[test]
    fn the_model_learns_what_shipped_and_where_it_may_write() {
        let mut bench = Bench::new("model history")
            .with_change(&[("src/lid.rs", "x\n")])
            .with_replies([finish("done")]);
        bench.carrier.extras.push(Entry { name: "test_paths".into(), value: "spec/**".into() });
        assert_eq!(run(&bench, &bench.carrier, &Team::default()).unwrap().status, Status::Done);
        let opening = &bench.transcripts()[0].messages[0];
        assert!(opening.contains("src/lid.rs (added") && opening.contains("test_paths: spec/**"));
    }

    #[test]
    fn without_a_model_it_says_that_it_added_nothing() {
        let bench = Bench::new("read write");
        let report = run(&bench, &bench.carrier, &Team::default()).unwrap();
        assert!(report.status == Status::Done && report.summary.starts_with("Added no tests"));
    }
}
