//! What is asked of a forge: tokens, rate limits, forks, and the pull request's body.

use triumvir_testkit::{ForgeKind, HttpResponse, HttpServer};

use super::{Forge, Local};
use crate::world::{Ran, assert_has};

#[test]
fn without_a_good_token_nothing_is_made_or_pushed() {
    let (forge, _model) = Local::finished(ForgeKind::GitHub);
    forge.world.run("publish plan").exits(2).says("there is no token").says("GH_ENTERPRISE_TOKEN");
    let stale =
        forge.world.command("publish plan").env("GH_TOKEN", "dummy-stale-1").output().unwrap();
    Ran::from(stale).exits(2).says("401").says("renew the token in GH_TOKEN");
    assert_eq!(
        forge.world.git("ls-remote origin the-plan") + &forge.world.git("branch --list the-plan"),
        ""
    );
    forge.run("follow plan").exits(2).says("triumvir publish plan");
}

#[test]
fn an_issue_at_an_unknown_host_is_not_asked_for() {
    let forge = Local::new(ForgeKind::GitHub);
    let _model = forge.world.model(super::eager);
    let elsewhere = HttpServer::start(|request| panic!("it was sent {request:?}"));
    forge
        .run(&format!("draft --issue {}/owner/kettle/issues/1", elsewhere.url()))
        .exits(2)
        .says("[forges.");
    forge.run("draft --issue 9").exits(2).says("404");
    forge.open_issue("Paint it", "");
    forge.run(&format!("draft --issue {}/owner/kettle/issues/1#top", forge.server.url())).exits(0);
}

#[test]
fn rate_limits_are_waited_out_unless_they_last_too_long() {
    let (forge, _model) = Local::finished(ForgeKind::GitHub);
    let spent = |status, body, reset: i64| {
        let reset = (jiff::Timestamp::now().as_second() + reset).to_string();
        HttpResponse::new(status, body)
            .header("x-ratelimit-remaining", "0")
            .header("x-ratelimit-reset", &reset)
    };
    forge.server.site().troubles = vec![spent(403, "", 9_000)];
    forge.run("publish plan").exits(3).says("rate limit");
    forge.server.site().troubles = vec![
        spent(403, "", -5),
        spent(200, r#"{"errors":[{"type":"RATE_LIMITED"}]}"#, -5),
        HttpResponse::new(429, "").header("retry-after", "0"),
    ];
    assert_eq!(
        forge.run("publish plan").exits(0).err.matches("waiting: the rate limit").count(),
        3
    );
}

#[test]
fn a_fork_gets_the_branch_and_upstream_the_draft() {
    for kind in [ForgeKind::GitHub, ForgeKind::GitLab] {
        let (forge, _model) = Local::finished(kind);
        forge.world.git("remote rename origin upstream");
        forge.world.git(&format!("remote add origin {}/author/kettle.git", forge.server.url()));
        forge.run("publish plan --draft").exits(0).says("Pushed to origin");
        let pull = forge.server.site().pull.clone().unwrap();
        assert_eq!((&*pull.source, &*pull.title, pull.is_draft), ("author", "The plan", true));
        forge.run("follow plan").exits(0);
    }
}

#[test]
fn a_killed_publish_opens_one_pull_request_and_an_update_keeps_a_persons_words() {
    let (forge, _model) = Local::finished(ForgeKind::GitHub);
    let mut publish = forge.command("publish plan");
    publish.env("TRIUMVIR_KILL_AFTER_EVENT", "1");
    assert_eq!((0..9).take_while(|_| publish.output().unwrap().status.code().is_none()).count(), 3);
    // As if the kill had come just before the record.
    let log = std::fs::read_to_string(forge.world.log_path("plan")).unwrap();
    std::fs::write(forge.world.log_path("plan"), &log[..=log.trim_end().rfind('\n').unwrap()])
        .unwrap();

    forge.server.site().pull.as_mut().unwrap().body.insert_str(0, "My own words.\r\n");
    forge.world.run("dispatch implementer --iter plan --task 'Add b\nRUN: touch b'").exits(0);
    forge.run("publish plan").exits(0).says("2 commits");
    assert_has(&forge.pull().1, "My own words.");
    assert_has(&forge.pull().1, "- Add b.");
    let site = forge.server.site();
    assert_eq!(site.exchanges.iter().filter(|it| it.0.method == "POST").count(), 1);
}
