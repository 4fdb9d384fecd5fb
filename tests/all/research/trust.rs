//! What makes a report one to trust: all of the user's papers, full texts, retractions and spread.

use serde_json::{Value, json};
use triumvir_testkit::{Answer, HttpResponse, HttpServer};

use super::{
    model::calls,
    pdf::{Pdf, paragraph},
    services::{self, feed, works},
    *,
};
use crate::world::assert_has;

/// The services are asked, and no model.
const BY_RULE: &str = "run copy.toml --param 'topic=cache eviction' --iter r --offline";
const FOUND: &str = "The whole paper shows that cache eviction by age loses a third of all hits.";

fn with_workflow() -> World {
    let world = World::new();
    world.write("copy.toml", world.run("research --print-workflow").exits(0).out);
    world
}

fn finding(number: usize) -> String {
    format!("Cache eviction on trace {number} keeps the pages that were read most often.")
}

fn write_studies(world: &World, count: usize) {
    for number in 1..=count {
        world.write(
            &format!("papers/{number}.md"),
            format!("# Study {number}\n\n{}", finding(number)),
        );
    }
}

/// The part of the report on the source with this in its title.
#[track_caller]
fn part<'a>(report: &'a str, title: &str) -> &'a str {
    let has_title =
        |part: &&str| part.starts_with("## S") && part.lines().next().unwrap().contains(title);
    report.split("\n#").find(has_title).unwrap_or_else(|| panic!("no source {title} in {report}"))
}

#[test]
fn as_many_papers_as_a_folder_may_hold_are_all_quoted_and_a_weak_match_comes_last() {
    let world = World::new();
    write_studies(&world, 999);
    let other = "When memory is full, the policy discards the page that was read longest ago.";
    world.write("papers/0.md", format!("# Replacement\n\n{other}"));
    world.run("research 'cache eviction' --iter r --offline --papers papers").exits(0);
    let report = written(&world, "report.md");
    assert_has(&report, "From 1000 sources: 0 proved, 0 measured, 1000 quoted");
    assert_has(&report, "The sources share a limit of 200, so each has up to 1 claim.");
    (1..=999).for_each(|number| assert_has(&report, &finding(number)));
    let weak = part(&report, "S1000. Replacement");
    assert_has(weak, "**A weak match:**");
    assert_has(weak, other);
    assert_eq!(written(&world, "references.bib").matches('@').count(), 1_000);
}

#[test]
fn the_model_reads_a_paper_in_other_words_and_the_limit_on_readings_is_named() {
    let world = World::new();
    world.configure("agents.search.settings.services = []\nagents.extract.settings.readings = 2");
    write_studies(&world, 1);
    let other = "When memory is full, the policy discards the page that was read longest ago.";
    world.write(
        "papers/long.md",
        format!("# Replacement\n\n{}", format!("{other}\n\n").repeat(400)),
    );
    world.write("papers/tea.md", "# Tea\n\nTea is made with water that has only just boiled.");
    let model = world.model(move |request| match request.tool("claim") {
        Some(_) if request.first_user_text().contains(other) => {
            calls(request, "claim", [json!({"claim": "The oldest page goes.", "quotation": other})])
        }
        _ => Answer::success(request),
    });
    world.run("research 'cache eviction' --iter r --papers papers").exits(0);
    let report = written(&world, "report.md");
    assert_has(part(&report, "Replacement"), "The oldest page goes.");
    assert_has(part(&report, "Tea"), "> Tea is made");
    assert_has(&report, "A model read 2 of 3 sources, the most that \\`readings\\`");
    assert_eq!(model.requests().iter().filter(|it| it.tool("claim").is_some()).count(), 2);
}

fn work(number: usize, title: &str, more: Value) -> Value {
    let mut index = serde_json::Map::new();
    finding(number)
        .split(' ')
        .zip(0..)
        .for_each(|(word, at)| drop(index.insert(word.into(), json!([at]))));
    let mut work = json!({"id": format!("https://openalex.org/W{number}"), "title": title, "abstract_inverted_index": index});
    work.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    work
}

fn entry(number: usize, title: &str, more: &str) -> String {
    let (id, summary) = (format!("http://arxiv.org/abs/2101.{number:05}v2"), finding(number));
    format!("<entry><id>{id}</id><title>{title}</title><summary>{summary}</summary>{more}</entry>")
}

#[test]
fn open_copies_are_read_from_granted_hosts_only_and_replay_needs_none() {
    let world = with_workflow();
    let press = HttpServer::start(|request| match request.target.as_str() {
        _ if request.header("triumvir-read-as").is_some() => HttpResponse::new(400, ""),
        "/open.pdf" => HttpResponse::new(200, Pdf::of(&["", &paragraph(FOUND)]).bytes()),
        "/login" => HttpResponse::new(200, "<html>Log in</html>"),
        _ => HttpResponse::new(404, ""),
    });
    let stranger =
        HttpServer::start(|_| HttpResponse::new(200, Pdf::of(&[&paragraph(FOUND)]).bytes()));
    let at = |urls: &[String]| json!({"locations": urls.iter().map(|url| json!({"is_oa": true, "pdf_url": url})).collect::<Vec<_>>()});
    let of_press = |path| format!("{}{path}", press.url());
    let found = [
        work(11, "Granted eviction", at(&[of_press("/gone.pdf"), of_press("/open.pdf")])),
        work(12, "Walled eviction", at(&[of_press("/login")])),
        work(13, "Foreign eviction", at(&[format!("{}/a.pdf", stranger.url())])),
        work(
            14,
            "Closed eviction",
            json!({"locations": [{"is_oa": false, "pdf_url": of_press("/open.pdf")}]}),
        ),
        work(
            15,
            "Preprint on eviction",
            at(&[format!("https://arxiv.org/pdf/{}", services::WITH_PDF)]),
        ),
    ];
    let servers = services::both(&world, vec![feed(0, ""); 2], vec![works(5, &found)]);
    world.configure(&format!("agents.extract.grants.http = ['{}']", press.address()));
    world.run(BY_RULE).exits(0);

    let report = written(&world, "report.md");
    let granted = part(&report, "Granted");
    assert_has(granted, &format!("the full text was read, from {}.", press.address()));
    assert_has(granted, &format!("(page 2)\n  > {FOUND}"));
    let preprint = part(&report, "Preprint");
    assert_has(preprint, "the full text was read, from export.arxiv.org.");
    assert_has(preprint, &format!("(page 1, “3 Results”)\n  > {}", services::IN_PDF));
    for (title, why) in [
        ("Walled", "was not read: it is damaged, or not a PDF."),
        ("Foreign", "\\`http\\` under \\[agents.extract.grants] would allow it"),
        ("Closed", "No open copy is known."),
    ] {
        assert_has(part(&report, title), "only the abstract was read.");
        assert_has(part(&report, title), why);
        assert_has(part(&report, title), "(abstract)\n  > Cache eviction on trace");
    }
    assert_has(
        part(&report, "Foreign"),
        &format!("The copy at {} was not read", stranger.address()),
    );
    drop((press, stranger, servers));
    world.run("replay r").exits(0);
}

#[test]
fn a_model_s_claim_from_a_download_is_quoted_by_page() {
    let world = World::new();
    let at_arxiv = json!({"doi": format!("https://doi.org/10.48550/arxiv.{}", services::WITH_PDF)});
    let found = works(1, &[work(1, "Preprint on eviction", at_arxiv)]);
    let _services = services::both(&world, vec![feed(0, ""); 2], vec![found; 2]);
    let _model = world.model(|request| match request.tool("claim") {
        Some(_) => {
            let claim = |claim, quotation| json!({"claim": claim, "quotation": quotation});
            let invented = claim("Lists win.", "cache eviction by a list costs half as much");
            calls(request, "claim", [claim("Clocks win.", services::IN_PDF), invented])
        }
        None => Answer::success(request),
    });
    world.run("research 'cache eviction' --iter r").exits(0);
    let report = written(&world, "report.md");
    assert_has(&report, &format!("Clocks win. (page 1, “3 Results”)\n  > {}", services::IN_PDF));
    assert_has(&report, "Lists win. (The quotation given for this is not in the source.)");
}

#[test]
fn only_the_user_grants_hosts_and_only_to_a_plugin_that_takes_them() {
    for (table, why) in [
        ("search.grants.http = ['a.example']", "the agent's plugin takes none"),
        ("extract.grants.http = ['*.example']", "with no scheme, path or wildcard"),
    ] {
        let world = with_workflow();
        world.configure(&format!("agents.{table}"));
        world.run(&format!("{BY_RULE} --no-network")).exits(2).says(why);
    }
    let world = with_workflow();
    world.write("triumvir.toml", "agents.extract.grants.http = ['a.example']").commit("Grant");
    world.run(&format!("{BY_RULE} --no-network")).exits(2).says("agents.extract.grants");
}

#[test]
fn a_retracted_work_is_left_out_or_marked_whichever_copy_says_so() {
    let world = with_workflow();
    let doi = |doi: &str| format!("<arxiv:doi>{doi}</arxiv:doi>");
    let entries = [
        entry(21, "Eviction by DOI", &doi("10.1000/21")),
        entry(
            22,
            "Eviction by comment",
            "<arxiv:comment>Withdrawn due to an error</arxiv:comment>",
        ),
        entry(23, "Eviction by look-up", &doi(services::RETRACTED_DOI)),
        entry(24, "Cache eviction with a notice", ""),
        entry(
            25,
            "Withdrawn papers on cache eviction",
            "<arxiv:comment>We list withdrawn papers</arxiv:comment>",
        ),
    ];
    let found = [
        work(21, "The article", json!({"doi": "https://doi.org/10.1000/21", "is_retracted": true})),
        work(22, "The copy", json!({"doi": "https://doi.org/10.48550/arxiv.2101.00022"})),
        work(26, "Retraction Note: Cache eviction with a notice", json!({})),
        work(27, "Cache eviction without any memory", json!({"is_retracted": true})),
        work(28, "Sound eviction", json!({})),
    ];
    let (_arxiv, openalex) =
        services::both(&world, vec![feed(5, &entries.concat())], vec![works(5, &found)]);
    let stamp =
        format!("BT /F 20 Tf 0 1 -1 0 30 200 Tm (arXiv:{}v1 [cs.DS]) Tj ET", services::WITHDRAWN);
    world.write("papers/stamp.pdf", Pdf::of(&[&(paragraph(&finding(31)) + &stamp)]).bytes());
    world.write(
        "papers/title.txt",
        format!("Cache Eviction\nWithout Any Memory\n\n{}", finding(32)),
    );
    world.write(
        "papers/doi.md",
        format!("# Mine\n\nDOI: {}\n\n{}", services::RETRACTED_DOI, finding(33)),
    );
    world.write(
        "papers/citing.md",
        format!("# Citing\n\nWe doubt doi:10.1000/21.\n\n{}", finding(34)),
    );
    world.run(&format!("{BY_RULE} --param papers=papers")).exits(0);

    let (report, bibtex) = (written(&world, "report.md"), written(&world, "references.bib"));
    let (_, left_out) = report.split_once("## Retracted works, left out").unwrap();
    for title in ["Eviction by DOI", "Eviction by comment", "Eviction by look-up", "with a notice"]
    {
        assert_has(left_out, title);
        assert!(!bibtex.contains(title), "{title} in {bibtex}");
    }
    for (title, why) in
        [("stamp.pdf", "arXiv says"), ("title.txt", "with this title"), ("Mine", "OpenAlex lists")]
    {
        assert_has(part(&report, &format!("RETRACTED: {title}")), why);
    }
    assert_eq!(bibtex.matches("note = {Retracted or withdrawn. File").count(), 3);
    let quoted: Vec<_> = (21..=34).filter(|&number| report.contains(&finding(number))).collect();
    assert_eq!(quoted, [25, 28, 34]);
    assert_has(&report, "Could not check 1 file for retraction.");
    assert_has(openalex.asked("filter").last().unwrap(), services::RETRACTED_DOI);
}

#[test]
fn the_ids_on_a_file_can_be_kept_from_the_services() {
    let world = with_workflow();
    let (_arxiv, openalex) = services::both(&world, vec![], vec![]);
    world.configure("agents.search.settings.check_files = false");
    world.write(
        "papers/doi.md",
        format!("# Mine\n\nDOI: {}\n\n{}", services::RETRACTED_DOI, finding(1)),
    );
    world.run(&format!("{BY_RULE} --param papers=papers")).exits(0);
    assert!(!openalex.asked("filter").concat().contains(services::RETRACTED_DOI));
    assert_has(&written(&world, "report.md"), "Could not check 1 file for retraction.");
}

/// Has a model design these scripts, each with its prediction, and gives the report.
fn experiment<const N: usize>(settings: &str, designs: [[&'static str; 2]; N]) -> String {
    let world = World::new();
    world.configure("agents.search.settings.services = []");
    world.configure(&format!("agents.validate.settings = {{ {settings} }}"));
    write_studies(&world, 1);
    let _model = world.model(move |request| {
        let (text, guess) = (request.first_user_text(), |n| format!("Guess {n}."));
        if request.tool("claim").is_some() {
            calls(request, "claim", [json!({"claim": "It keeps pages.", "quotation": finding(1)})])
        } else if request.tool("hypothesis").is_some() {
            let drawn =
                |n| json!({"hypothesis": guess(n), "kind": "empirical", "drawn_from": "C1"});
            calls::<N>(request, "hypothesis", std::array::from_fn(drawn))
        } else if request.tool("experiment").is_some() {
            let [script, prediction] = designs[(0..N).find(|&n| text.contains(&guess(n))).unwrap()];
            let design =
                json!({"method": "It counts.", "script": script, "prediction": prediction});
            calls(request, "experiment", [design])
        } else {
            Answer::success(request)
        }
    });
    world.run("research 'cache eviction' --iter r --papers papers").exits(0);
    world.run("replay r").exits(0);
    written(&world, "report.md")
}

#[test]
fn a_prediction_that_the_runs_straddle_is_inconclusive_and_failed_runs_are_told() {
    let (doubling, failing) = ("echo x=$((RUN * 2))", "echo x=1; [ $RUN != 3 ]");
    let report =
        experiment("runs = 4", [[doubling, "x < 9"], [doubling, "x < 5"], [failing, "x < 5"]]);
    for expected in [
        "1 measured, 2 inconclusive",
        "### H1: measured<",
        "Measured: **5**, as predicted. That is the median of 4 runs, which range from 2 to 8, with a \
         mean of 5 and a standard deviation of 2.58.",
        "### H2: inconclusive",
        "### H3: inconclusive",
        "| 3 | Failed: it ended with exit status 1. |\n| 4 | 1 |",
    ] {
        assert_has(&report, expected);
    }
}

#[test]
fn the_runs_of_an_experiment_share_its_time() {
    let report = experiment("seconds = 1", [["sleep 600", "x < 5"]]);
    assert_has(&report, "### H1: unverified");
    assert_has(&report, "The time sufficed for 1 of 5 runs.");
}
