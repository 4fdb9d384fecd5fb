//! Replies that arrive: their content, their echo, their cost and their resumption.

use serde_json::json;
use triumvir_testkit::{self as kit, Answer};

use super::{Rig, bash, go_on, open};
use crate::{
    events::{Api, Reply, ReplyEnd, Tool, ToolResult, Usage},
    model::Conversation,
};

/// One of each kind of reply after which a conversation goes on.
fn varied() -> Vec<Answer> {
    let two = [("bash", json!({"command": "ls «ü»"})), ("bash", json!({"z": 0.1, "a": 1e300}))];
    vec![
        Answer::calls(two).with_text("Naïve 🦀 first.\n"),
        Answer::text("Only prose."),
        Answer::malformed_call("bash", r#"{"command": "unclosed"#),
        Answer::cut_off(Answer::bash("rm -r /ho").with_text("Half")),
        Answer::cut_off(Answer::bash("rm -r /ho")),
        Answer::refusal(),
        Answer::text(""),
        Answer::bash("pwd").unstreamed(),
        Answer::bash("true"),
    ]
}

#[tokio::test]
async fn every_kind_of_reply_is_read_and_can_be_sent_back() {
    for api in kit::Api::ALL {
        let mut rig = Rig::new(api, varied());
        let mut seen = Vec::new();
        for _ in varied() {
            let reply = rig.step().await;
            let calls: Vec<_> = reply.calls.iter().map(|call| call.arguments.as_str()).collect();
            seen.push(format!("{:?} {:?} {}", reply.stop, reply.text, calls.join(" ")));
        }
        let expected = [
            r#"Complete "Naïve 🦀 first.\n" {"command":"ls «ü»"} {"z":0.1,"a":1e+300}"#,
            r#"Complete "Only prose." "#,
            r#"Complete "" {"command": "unclosed"#,
            r#"CutOff "Half" "#,
            r#"CutOff "" "#,
            r#"Refused "" "#,
            r#"Complete "" "#,
            r#"Complete "" {"command":"pwd"}"#,
            r#"Complete "" {"command":"true"}"#,
        ];
        assert_eq!(seen, expected, "{api:?}");
        let requests = rig.server.requests();
        assert_eq!(requests[1].last_results()[0], r#"ran {"command":"ls «ü»"}"#);
        assert!(!requests[8].text().contains("rm -r"), "a cut-off call was sent back");
        assert!(requests.iter().all(|request| request.body["stream"] == true));
    }
}

#[tokio::test]
async fn stored_replies_rebuild_the_same_request_byte_for_byte() {
    for api in kit::Api::ALL {
        let mut rig = Rig::new(api, varied());
        let mut rebuilt = open(&rig.client);
        for _ in varied() {
            let stored = serde_json::to_string(&rig.step().await).unwrap();
            go_on(&mut rebuilt, &serde_json::from_str::<Reply>(&stored).unwrap());
        }
        assert_eq!(rig.client.worst_case(&rebuilt), rig.client.worst_case(&rig.conversation));
        rig.complete().await.unwrap();
        rig.conversation = rebuilt;
        rig.complete().await.unwrap();
        let requests = rig.server.requests();
        let [.., live, resumed] = requests.as_slice() else { unreachable!() };
        assert!(live.http.body == resumed.http.body, "{api:?}");
    }
}

#[tokio::test]
async fn a_recorded_conversation_goes_on_under_another_api() {
    for from in kit::Api::ALL {
        let mut first = Rig::new(from, varied());
        let mut replies = Vec::new();
        for _ in varied() {
            replies.push(first.step().await);
        }
        for to in kit::Api::ALL {
            let mut second = Rig::new(to, [Answer::text("Here.")]);
            replies.iter().for_each(|reply| go_on(&mut second.conversation, reply));
            assert_eq!(second.step().await.text, "Here.", "{from:?} to {to:?}");
            assert_eq!(second.server.requests()[0].turn(), replies.len());
        }
    }
}

#[test]
fn the_stored_form_of_a_reply_stays_readable() {
    let stored = json!({
        "text": "Hi",
        "calls": [{"id": "c", "name": "bash", "arguments": "{}"}],
        "stop": "cut-off",
        "usage": {"input": 1, "cache_read": 2, "cache_write": 3, "output": 4},
        "raw": {"api": "openai-responses", "items": "[]", "context": 10},
    });
    let reply: Reply = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(reply).unwrap(), stored);
}

#[tokio::test]
async fn the_prefix_is_cached_and_counted_once_within_the_reservation() {
    for api in kit::Api::ALL {
        // More calls than Anthropic looks back over for an earlier cache entry.
        let many = Answer::calls((0..30).map(|n| ("bash", json!({"command": n.to_string()}))));
        let mut rig = Rig::new(api, [Answer::bash("ls"), many]);
        let mut before = 0;
        for turn in 0..4 {
            let reserved = rig.client.worst_case(&rig.conversation);
            let usage = rig.step().await.usage;
            let kit::Usage { input, cache_read, cache_write, output } = rig.server.billed()[turn];
            assert_eq!(usage, Usage { input, cache_read, cache_write, output }, "{api:?}");
            assert!(usage.prompt() <= reserved.prompt() && usage.output <= reserved.output);
            let rounding = if api == kit::Api::Anthropic { 0 } else { 128 };
            assert!(usage.cache_read + rounding >= before, "{api:?}: {usage:?} after {before}");
            before = usage.prompt();
        }
    }
}

#[tokio::test]
async fn the_reservation_is_at_the_dearest_rate() {
    let settings = "max_output_tokens = 100\nprice = { input = 4, output = 20, cache_read = 0.4 }";
    let mut rig = Rig::with(kit::Api::Anthropic, settings, [Answer::text("Hi")]);
    let reserved = rig.client.worst_case(&rig.conversation);
    assert_eq!((reserved.input, reserved.output), (0, 100));
    let price = rig.client.settings().price.unwrap();
    assert!(price.cost(&rig.step().await.usage) < price.cost(&reserved));
    let million = 1_000_000;
    let each = Usage { input: million, cache_read: million, cache_write: million, output: million };
    assert_eq!(price.cost(&each), 4.0 + 0.4 + 5.0 + 20.0);
}

#[tokio::test]
async fn a_server_that_counts_nothing_is_still_charged() {
    for api in kit::Api::ALL {
        let mut rig = Rig::new(api, [Answer::bash("ls").without_usage()]);
        let usage = rig.step().await.usage;
        let actual = rig.server.billed()[0];
        assert!(usage.total() >= actual.total() && usage.output > 0, "{usage:?} for {actual:?}");
    }
}

#[tokio::test]
async fn the_output_limit_and_the_effort_reach_the_server() {
    for api in kit::Api::ALL {
        let rig = Rig::with(api, "max_output_tokens = 900\neffort = 'high'", [Answer::text("Hi")]);
        for limit in [None, Some(5000), Some(700), Some(0)] {
            rig.client.complete(&rig.conversation, limit, &drop).await.unwrap();
        }
        let requests = rig.server.requests();
        let limits: Vec<_> = requests.iter().filter_map(|request| request.max_tokens).collect();
        assert_eq!(limits, [900, 900, 700, 16]);
        assert!(requests[0].body.to_string().contains(r#"effort":"high""#));
    }
}

#[tokio::test]
async fn a_paused_turn_is_continued_and_billed_as_one_reply() {
    let answers = [Answer::paused("First,"), Answer::bash("ls").with_text("then.")];
    let mut rig = Rig::new(kit::Api::Anthropic, answers);
    let reply = rig.step().await;
    assert_eq!((reply.text.as_str(), reply.calls.len()), ("First,\nthen.", 1));
    assert_eq!(reply.usage.total(), rig.server.billed().iter().map(kit::Usage::total).sum::<u64>());
    rig.step().await;

    let endless = Rig::new(kit::Api::Anthropic, [Answer::paused("And…")]);
    assert!(endless.complete().await.unwrap_err().message.contains("kept pausing"));
}

#[tokio::test]
async fn a_full_context_closes_the_conversation() {
    for api in kit::Api::ALL {
        let mut rig = Rig::new(api, [Answer::context_overflow()]);
        let reply = rig.complete().await.unwrap();
        assert_eq!((reply.stop, reply.usage.total(), rig.sent()), (ReplyEnd::ContextFull, 0, 1));
        rig.conversation.record(&reply);
        assert!(
            rig.conversation.ask(Vec::new(), Some("More".into())).unwrap_err().contains("closed")
        );
    }
}

#[tokio::test]
async fn a_turn_that_a_provider_would_reject_is_refused_and_changes_nothing() {
    for api in kit::Api::ALL {
        let mut rig = Rig::new(api, [Answer::bash("ls")]);
        assert!(rig.conversation.ask(Vec::new(), Some("Again".into())).is_err());
        let reply = rig.complete().await.unwrap();
        rig.conversation.record(&reply);
        let size = rig.conversation.size();
        let result = |id: &str| ToolResult { id: id.into(), content: " ".into(), is_error: true };
        let right = result(&reply.calls[0].id);
        for (results, expected) in [
            (vec![], "has no result"),
            (vec![right.clone(), result("other")], "has no call"),
            (vec![right.clone(), right.clone()], "has two results"),
        ] {
            let problem = rig.conversation.ask(results, Some("Text".into())).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
        assert_eq!(rig.conversation.size(), size);
        rig.conversation.ask(vec![right], Some("Mind the tests.".into())).unwrap();
        rig.step().await;
        let request = &rig.server.requests()[1];
        assert_eq!(request.last_user_text(), "Mind the tests.");
        assert!(request.last_results()[0].ends_with("(no output)"));
    }
}

#[test]
fn tools_that_a_provider_would_reject_are_refused() {
    let schema = |schema: &str| vec![Tool { schema: schema.into(), ..bash() }];
    for (tools, expected) in [
        (vec![bash(), bash()], "two tools"),
        (vec![bash(); 129], "the most is 128"),
        (vec![Tool { name: "a b".into(), ..bash() }], "1 to 64 letters"),
        (schema("[]"), "not a JSON object"),
        (schema(r#"{"type": "string"}"#), "needs"),
        (schema(r#"{"type": "object", "anyOf": []}"#), "`anyOf`"),
        (schema(r#"{"type": "object", "properties": 1}"#), "`properties`"),
    ] {
        let problem = Conversation::new(Api::Openai, String::new(), tools).unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    }
}
