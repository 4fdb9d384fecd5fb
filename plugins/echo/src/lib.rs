//! Answers with its task's text, for trying a task graph.

use triumvir_sdk::{Carrier, Host, Report, Status};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    Ok(Report::new(Status::Done, carrier.task_text(host)?))
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::testing::Bench;

    use super::*;

    #[test]
    fn the_summary_is_the_task_verbatim() {
        let bench = Bench::new("").with_document("context", "no").with_document("task", " hi\n");
        assert_eq!(run(&bench, &bench.carrier), Ok(Report::new(Status::Done, " hi\n")));
    }
}
