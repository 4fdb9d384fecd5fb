//! What must hold for every capability in the list.

use std::collections::BTreeSet;

use serde_json::json;

use super::{ALL, Effect, Handlers, effect};
use crate::{
    events::{Call, schema::pin},
    registry::WIT_FILES,
};

#[test]
fn the_stored_shape_of_each_capabilitys_calls_is_pinned() {
    ALL.iter().for_each(|it| pin(&format!("calls-{}", it.about.interface), (it.schema)()));
}

#[test]
fn the_list_is_the_worlds_imports_and_no_key_is_claimed_twice() {
    let world = WIT_FILES.iter().find(|file| file.0 == "world.wit").unwrap().1;
    let imports =
        world.lines().filter_map(|it| it.trim().strip_prefix("import ")?.strip_suffix(';'));
    let mut listed: Vec<_> = ALL.iter().map(|it| it.about.interface).collect();
    listed.sort_unstable();
    assert_eq!(listed, Vec::from_iter(BTreeSet::from_iter(imports)));

    let keys: Vec<_> = ALL.iter().flat_map(|it| it.about.requests).map(|it| it.key).collect();
    assert_eq!(BTreeSet::from_iter(&keys).len(), keys.len(), "{keys:?}");
}

/// A plugin's world imports every interface that has no key, and an older project's copy of the
/// WIT would lack a new one.
#[test]
fn a_capability_that_came_after_the_first_release_is_asked_for() {
    let unasked = ALL.iter().filter(|it| it.about.requests.is_empty());
    assert_eq!(Vec::from_iter(unasked.map(|it| it.about.interface)), ["briefing", "log", "field"]);
}

#[test]
fn a_stored_call_reaches_its_capability() {
    let message = json!({"error": {"code": 1, "description": ""}});
    for (call, name, expected) in [
        (json!({"note": {"text": ""}}), "log.note", Effect::Internal),
        (json!({"log": {"head": "HEAD", "count": 1}}), "history.log", Effect::Outside),
        (json!({"remove": {"path": "a"}}), "workspace.remove", Effect::Files),
        (json!({"send": {"conversation": 1, "results": []}}), "model.send", Effect::Outside),
        (
            json!({"team": {"send": {"to": "a", "priority": "low", "message": message}}}),
            "broker.send",
            Effect::Team,
        ),
        (json!({"team": "members"}), "scheduler.team", Effect::Team),
    ] {
        let call = Call::new(call);
        assert_eq!(call.name(), name);
        assert_eq!(Handlers::default().take(&call).unwrap().effect(), expected, "{name}");
    }
}

#[test]
fn a_call_that_is_not_understood_is_refused_and_taken_for_a_change() {
    for call in [
        json!(null),
        json!({"clock.now": {}}),
        json!({"read": {"path": 1}}),
        json!({"team": {"exec": {"script": "true"}}}),
        json!({"read": {"path": "a"}, "remove": {"path": "a"}}),
        json!({"team": "members", "remove": {"path": "a"}}),
    ] {
        let call = Call::new(call);
        assert!(Handlers::default().take(&call).is_err(), "{call:?}");
        assert_eq!(effect(&call), Effect::Files);
    }
}

#[test]
fn a_stored_call_is_the_same_however_its_json_was_laid_out() {
    let stored = |json| serde_json::from_str::<Call>(json).unwrap();
    let made = Call::new(json!({"log": {"head": "HEAD", "count": 1}}));
    let spaced = stored("{ \"l\\u006fg\": {\n\"count\": 1, \"head\": \"HEAD\" } }");
    assert_eq!((&spaced, spaced.name()), (&made, "history.log"));
    assert!(!serde_json::to_string(&spaced).unwrap().contains('\n'));
    assert_ne!(stored(r#"{"log":{"head":"HEAD","count":2}}"#), made);
}
