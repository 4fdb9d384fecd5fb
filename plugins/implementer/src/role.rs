//! The role itself. The `external` agent compiles this file too, with a coding CLI as its model.

use triumvir_sdk::{
    Carrier, Host, Report,
    session::{Session, WORKER_STATUSES},
    team::Team,
};

const MINI: &str = "This is mini mode: a bug fix, with no plan. The test at `red_test_path` fails \
    and must pass. Run it first, confirm the cause (`cause_summary` is a lead, not a proof), and \
    make the smallest change that removes that cause. Do not edit the red test, and clean up \
    nothing around the fix.\n\n";
const REPAIR: &str = "This is a repair. The worktree still holds the rejected attempt, and HEAD is \
    the commit before the task, so `git status` and `git diff HEAD` show that attempt. Build on it. \
    Mend the cause of every point in the rejection, minor ones aside. If a point is mistaken, \
    leave the code and give your evidence in the summary.\n\n";
const READ_ONLY: &str = "This dispatch is read-only: no change to a file is kept. Give your whole \
    answer in the summary.\n\n";

pub fn run(host: &impl Host, carrier: &Carrier, team: &Team) -> Result<Report, String> {
    if !carrier.grants("model") {
        return Ok(Report::blocked(
            "The implementer needs a model. Without one, use the `literal` plugin for this role.",
        ));
    }
    let notices = [
        (carrier.mode == "mini", MINI),
        (carrier.documents.iter().any(|document| document.kind == "repair"), REPAIR),
        (!carrier.grants("write"), READ_ONLY),
        (true, "Carry out the task, then call `finish`."),
    ];
    let assignment: String =
        notices.iter().filter(|(applies, _)| *applies).map(|(_, notice)| *notice).collect();
    let prompt = include_str!("../prompt.md");
    Ok(Session { prompt, statuses: WORKER_STATUSES, assignment: &assignment }
        .run_among(host, carrier, team)?)
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::{
        Status,
        testing::{Bench, finish},
    };

    use super::*;

    fn opening(bench: Bench) -> String {
        let bench = bench.with_replies([finish("done")]);
        assert_eq!(run(&bench, &bench.carrier, &Team::default()).unwrap().status, Status::Done);
        bench.transcripts()[0].messages[0].clone()
    }

    #[test]
    fn each_situation_is_explained_only_when_it_holds() {
        let plain = opening(Bench::new("model write"));
        let mut bench = Bench::new("model").with_document("repair", "1 test failed");
        bench.carrier.mode = "mini".into();
        let special = opening(bench);
        for notice in [MINI, REPAIR, READ_ONLY] {
            assert!(special.contains(notice) && !plain.contains(notice), "{notice}");
        }
    }

    #[test]
    fn without_a_model_it_blocks() {
        let bench = Bench::new("read write");
        assert_eq!(run(&bench, &bench.carrier, &Team::default()).unwrap().status, Status::Blocked);
    }
}
