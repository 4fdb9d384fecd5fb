//! Rules on findings while the iteration is held: proceed, repair, ask or halt.

use triumvir_sdk::{
    Carrier, Host, Report, Status,
    session::Session,
    severity,
    text::{clip, enclose, gist},
};

triumvir_sdk::export_agent!(run);

const PROCEED: Status = Status::Approved;
const REPAIR: Status = Status::ChangesRequested;
const ASK: Status = Status::NeedsContext;
const HALT: Status = Status::Blocked;
const DIFF_BYTES: usize = 24_000;

const LEFT: &str = "No rule can mend this, or its file has changed since it was reported. It is \
    left in the journal for a person.";

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    if !carrier.grants("model") {
        let (ruling, why) = by_rule(carrier, &carrier.texts(host, "answer")?.concat());
        let left = carrier.host_findings.iter().filter(|_| why == LEFT);
        let concerns =
            left.map(|it| format!("Not mended: {}", it.list_item()[2..].trim())).collect();
        return Ok(Report::new(ruling, format!("By rule, no model. {why}")).with_concerns(concerns));
    }
    let mut assignment = String::new();
    if let Some(change) = &carrier.change {
        // The part that the gravest finding names matters most, and the whole may be huge.
        let gravest = carrier.host_findings.iter().max_by_key(|finding| finding.severity);
        let diff = |file| host.diff(&change.pre_task_sha, &change.head_sha, file);
        let text = match diff(None) {
            Ok(whole) if whole.len() <= DIFF_BYTES => whole,
            _ => diff(gravest.and_then(|it| it.file.as_deref())).unwrap_or_else(String::from),
        };
        let text = enclose("diff", &clip(&text, DIFF_BYTES));
        assignment = format!("## The change, or if it is long the part in question\n{text}\n");
    }
    assignment += "Rule on the findings by calling `finish`.";
    let mut carrier = carrier.clone();
    carrier.documents.retain(|document| document.kind != "edits");
    let (prompt, statuses) = (include_str!("../prompt.md"), &[PROCEED, REPAIR, ASK, HALT]);
    let host = triumvir_sdk::without_commands(host);
    Ok(Session { prompt, statuses, assignment: &assignment }.run(&host, &carrier)?)
}

fn by_rule(carrier: &Carrier, answers: &str) -> (Status, String) {
    let ordered = answers.rsplit("\n\n").find_map(|answer| {
        let word = answer.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty())?;
        let rulings = [("proceed", PROCEED), ("repair", REPAIR), ("halt", HALT)];
        rulings.into_iter().find(|(name, _)| word.eq_ignore_ascii_case(name))
    });
    if let Some((name, ruling)) = ordered {
        return (ruling, format!("The caller said to {name}."));
    }
    match carrier.extra("failed_check") {
        Some("host") => return (REPAIR, "The host's own check refutes the work.".into()),
        Some(_) => return (PROCEED, "Only the Warden's word is against the reviewed work.".into()),
        None => {}
    }
    if carrier.extra("in_review").is_some() {
        return (REPAIR, "The change was rejected, and goes back to its author.".into());
    }
    let mut findings = carrier.host_findings.iter();
    if let Some(grave) =
        findings.find(|it| severity::is_critical(it.severity) && it.kind != "tamper")
    {
        let message = gist(&grave.message, 300);
        return (ASK, format!("Answer `proceed`, `repair` or `halt` to this: {message}"));
    }
    if carrier.documents.iter().any(|document| document.kind == "edits") {
        return (REPAIR, "The tool offers edits of its own.".into());
    }
    (PROCEED, LEFT.into())
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::{Finding, testing::Bench};

    use super::*;

    #[test]
    fn by_rule_only_a_person_settles_a_critical_finding() {
        for (severity, kind, (document, text), ruling) in [
            (40, "warning", ("edits", "[]"), REPAIR),
            (40, "warning", ("task", ""), PROCEED),
            (85, "tamper", ("task", ""), PROCEED),
            (85, "review", ("task", "proceed"), ASK),
            (85, "review", ("answer", "Do not proceed"), ASK),
            (85, "review", ("answer", "halt\n\nProceed, it is meant."), PROCEED),
        ] {
            let mut bench = Bench::new("").with_document(document, text);
            bench.carrier.host_findings.push(Finding::new(severity, kind, "Look"));
            assert_eq!(run(&bench, &bench.carrier).unwrap().status, ruling, "{kind}, {text}");
        }
    }
}
