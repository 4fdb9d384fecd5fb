//! Writes the research report. A model may word the summary; all else comes from checked records.

mod bibtex;
mod evidence;
mod hypotheses;
mod markdown;
mod report;
mod sources;
mod summary;

use evidence::Evidence;
use triumvir_research::{graph::Graph, shelf::Shelf};
use triumvir_sdk::{Carrier, Entry, Host, Report, Status};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let graph = Graph::load(carrier)?;
    let shelf = Shelf::load(host, &graph)?;
    if shelf.works.is_empty() {
        return Ok(Report::blocked(
            "There is nothing to report: no `search` task has recorded a source.",
        ));
    }
    let evidence = Evidence::gather(host, carrier, &graph, &shelf)?;
    let points = summary::write(host, carrier, &evidence);

    let mut files = vec![
        ("report.md".to_owned(), report::render(&evidence, &points)),
        ("references.bib".to_owned(), bibtex::entries(&shelf.works)),
    ];
    files.extend(evidence.hypotheses.iter().flat_map(hypotheses::files));
    let folder = format!("research/{}", carrier.iteration);
    for (name, text) in files {
        host.write(&format!("{folder}/{name}"), text.as_bytes())?;
    }
    let path = format!("{folder}/report.md");
    // A folder that is asked for by name is listed even if it is ignored.
    let listing = host.list_files("")?;
    if !listing.truncated && !listing.paths.contains(&path) {
        return Ok(Report::blocked(format!(
            "Git ignores {path}, so it cannot be committed. Change the rule that does."
        )));
    }
    let report = Report::new(Status::Done, format!("Wrote {path}: {}.", evidence.tally()));
    let concerns = points.err().filter(|_| carrier.grants("model"));
    let report = report.with_concerns(
        concerns.map(|why| format!("It has no summary: {why}")).into_iter().collect(),
    );
    Ok(Report { outputs: vec![Entry { name: "report".into(), value: path }], ..report })
}
