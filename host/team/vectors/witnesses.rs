//! The seven `#eval` witnesses of `AgenticOrchestration.lean`.

use super::*;
use crate::events::Priority;

/// Two idle agents, and the first `tasks` of the research pipeline.
fn pipeline(tasks: usize) -> Value {
    let all = [
        json!({"id": "T1", "type": "searchAgent", "deps": []}),
        json!({"id": "T2", "type": "extractAgent", "deps": ["T1"]}),
        json!({"id": "T3", "type": "extractAgent", "deps": ["T2"]}),
        json!({"id": "T4", "type": "formalizeAgent", "deps": ["T3"]}),
        json!({"id": "T5", "type": "validateAgent", "deps": ["T3"]}),
        json!({"id": "T6", "type": "validateAgent", "deps": ["T4", "T5"]}),
        json!({"id": "T7", "type": "synthesizeAgent", "deps": ["T6"]}),
    ];
    let idle = |id, kind| json!({"id": id, "type": kind, "load": 0, "status": "idle"});
    json!({
        "agents": [idle("A1", "searchAgent"), idle("A2", "extractAgent")],
        "tasks": all[..tasks],
        "params": {"rho": Q16::ONE, "v": Q16::ONE, "q": Q16::ONE},
        "max_steps": 1000,
    })
}

fn after_sending(from: &str, to: &str, priorities: &[Priority]) -> Broker {
    let mut broker = Broker::default();
    ["A1", "A2"].iter().for_each(|id| broker.register(id).unwrap());
    priorities.iter().for_each(|&priority| broker.send(from, to, priority, request("T1")).unwrap());
    broker
}

#[test]
fn two_tasks_take_eight_steps() {
    assert_eq!(steps::unrepaired(&pipeline(2), Q16::from_whole)["steps"], 8);
}

#[test]
fn the_search_goes_to_the_search_agent() {
    assert_eq!(roster(&pipeline(1)).choose("search", &[]).unwrap().chosen.agent, "A1");
}

#[test]
fn one_send_makes_one_delivery() {
    assert_eq!(
        after_sending("A1", "A2", &[Priority::Normal]).mailbox("A1").unwrap().outbox.len(),
        1
    );
}

#[test]
fn the_delivery_goes_to_its_recipient() {
    assert_eq!(after_sending("A1", "A2", &[Priority::Normal]).deliver(), ["A2"]);
}

#[test]
fn high_priority_is_received_first() {
    let mut broker = after_sending("A2", "A1", &[Priority::Low, Priority::High]);
    broker.deliver();
    assert_eq!(broker.receive("A1").unwrap().unwrap().priority, Priority::High);
}

#[test]
fn the_search_agents_domain_is_compression() {
    assert_eq!(AgentType::Search.domain(), Domain::Compression);
}

#[test]
fn the_research_pipeline_is_acyclic() {
    assert_eq!(cycles(&pipeline(7)), json!({"has_cycle": false, "missing": []}));
}
