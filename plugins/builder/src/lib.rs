//! Mends findings: first with the edits that their tool vouches for, then with a model.

mod edits;

use triumvir_sdk::{
    Carrier, Host, Report, Status,
    session::{Session, WORKER_STATUSES},
    team::Team,
    text::{clip, enclose},
};

triumvir_sdk::export_agent!(run);

const REPAIR: &str = "Your last attempt was rejected, and the worktree still holds it: see \
    `git diff HEAD`. Mend the cause of the rejection, or take out the part that led to it.\n\n";

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let is_repair = carrier.documents.iter().any(|document| document.kind == "repair");
    let offers = carrier.texts(host, "edits")?;
    let mended = match offers.first() {
        Some(offers) if !is_repair => edits::apply(host, offers)?,
        _ => Vec::new(),
    };
    let findings = carrier.host_findings.iter().enumerate();
    let left: Vec<_> = findings.filter(|(at, _)| !mended.contains(at)).map(|(_, it)| it).collect();
    let applied = format!(
        "Applied the tool's own edits for {} of {} findings.",
        mended.len(),
        carrier.host_findings.len()
    );
    if left.is_empty() && !mended.is_empty() {
        return Ok(Report::new(Status::Done, format!("By rule, no model. {applied}")));
    }
    if !carrier.grants("model") {
        if is_repair {
            let why = clip(&carrier.texts(host, "repair")?.concat(), 2_000);
            return Ok(Report::blocked(format!(
                "By rule, no model. The tool's edits were rejected, and mending them takes a model: {why}"
            )));
        }
        if left.is_empty() {
            return Ok(Report::blocked("By rule, no model. This task has no edits to apply."));
        }
        let concerns = left.iter().map(|finding| {
            format!(
                "Not mended, for want of an edit that fits: {}",
                finding.list_item()[2..].trim()
            )
        });
        let report = Report::new(Status::Done, format!("By rule, no model. {applied}"));
        return Ok(report.with_concerns(concerns.collect()));
    }

    let mut assignment = if is_repair { REPAIR.to_owned() } else { String::new() };
    if !mended.is_empty() {
        let list: String = left.iter().map(|finding| finding.list_item()).collect();
        assignment += &format!(
            "{applied} They are in the worktree, so lines may have moved. These remain:\n{}\n",
            enclose("findings", &clip(&list, 16_000))
        );
    }
    assignment += "Mend what holds, then call `finish`.";
    let mut carrier = carrier.clone();
    carrier.documents.retain(|document| document.kind != "edits");
    let prompt = include_str!("../prompt.md");
    let team = Team::default().with_mail(&carrier).with_notes(&carrier);
    Ok(Session { prompt, statuses: WORKER_STATUSES, assignment: &assignment }
        .run_among(host, &carrier, &team)?)
}
