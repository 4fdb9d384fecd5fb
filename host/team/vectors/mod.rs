//! Holds the code to the reference vectors; `tests/vectors/README.md` describes them.

mod steps;
mod witnesses;

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Flaw, Graph, Node,
    assign::{Agent, Roster},
    broker::Broker,
    domain::{AgentType, Domain},
    field::{Coordination, Member, team_field},
    summary::{Lifecycle, Scoring, Summary},
};
use crate::events::{Envelope, Merit, Message, Q16};

/// Expected values that record faults of the reference model.
const NOT_COMPARED: [&str; 2] = ["team_adjacent", "seed_reports_cycle"];

/// One test for each file, named after it, that runs the function of the same name.
macro_rules! files {
    ($($name:ident),*) => {
        const FILES: &[&str] = &[$(stringify!($name)),*];
        mod file {
            $(#[test]
            fn $name() {
                super::check(stringify!($name), super::$name);
            })*
        }
    };
}
files!(q16, broker, cycles, domains, lifecycle, subagent_system, fields, assign, priority, run);

fn check(kind: &str, compute: fn(&Value) -> Value) {
    let other = env::var_os("TRIUMVIR_VECTORS").map(PathBuf::from);
    let own = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vectors"));
    let folder = other.as_ref().unwrap_or(&own);
    let path = |kind| folder.join(format!("{kind}.json"));
    assert!(FILES.iter().any(|&kind| path(kind).exists()), "no vectors in {}", folder.display());
    if other.is_some() && !path(kind).exists() {
        return println!("{} is absent", path(kind).display());
    }
    let file: Value = serde_json::from_slice(&fs::read(path(kind)).unwrap()).unwrap();
    assert_eq!(file["kind"], kind);
    assert!(!list(&file["cases"]).is_empty(), "{kind}.json has no cases");
    for case in list(&file["cases"]) {
        let mut expected = case["expect"].clone();
        if let Some(values) = expected.as_object_mut() {
            values.retain(|key, _| !NOT_COMPARED.contains(&key.as_str()));
        }
        assert_eq!(compute(&case["input"]), expected, "{kind}.json, case {}", case["name"]);
    }
}

fn read<T: DeserializeOwned>(json: &Value) -> T {
    T::deserialize(json).unwrap()
}

fn list(json: &Value) -> &[Value] {
    json.as_array().unwrap()
}

fn text(json: &Value) -> &str {
    json.as_str().unwrap()
}

/// `searchAgent` is the role `search`.
fn role(json: &Value) -> &str {
    text(json).strip_suffix("Agent").unwrap()
}

fn agents(input: &Value) -> Vec<Agent> {
    let parameter = |name| read::<Option<Q16>>(&input["params"][name]).unwrap_or_default();
    let merit = Merit {
        capability: parameter("rho"),
        efficiency: parameter("v"),
        reliability: parameter("q"),
    };
    let agent = |json: &Value| Agent {
        id: read(&json["id"]),
        role: role(&json["type"]).into(),
        activity: read(&json["status"]),
        load: read(&json["load"]),
        merit,
        task: read(&json["current_task"]),
        finished: read::<Option<_>>(&json["completed_tasks"]).unwrap_or_default(),
    };
    list(&input["agents"]).iter().map(agent).collect()
}

fn roster(input: &Value) -> Roster {
    let mut roster = Roster::default();
    agents(input).into_iter().for_each(|agent| roster.put(agent));
    roster
}

fn q16(input: &Value) -> Value {
    let operand = |name| read::<Q16>(&input[name]);
    json!(match text(&input["op"]) {
        "add" => operand("a") + operand("b"),
        "sub" => operand("a") - operand("b"),
        "mul" => operand("a") * operand("b"),
        "div" => operand("a") / operand("b"),
        "sat01" => operand("a").within_unit(),
        "of_nat" => Q16::from_whole(read(&input["n"])),
        "of_float" => Q16::from_decimal(read(&input["x"])),
        other => panic!("unknown operation {other}"),
    })
}

fn request(tag: &str) -> Message {
    Message::TaskRequest { task: tag.into(), description: String::new(), role: "search".into() }
}

fn broker(input: &Value) -> Value {
    let tag = |envelope: &Envelope| json!(envelope.message)["task_request"]["task"].take();
    let mut broker = Broker::default();
    list(&input["register"]).iter().for_each(|id| broker.register(text(id)).unwrap());
    let mut trace = Vec::new();
    for op in list(&input["ops"]) {
        match text(&op["op"]) {
            "send" => {
                let (from, to) = (text(&op["from"]), text(&op["to"]));
                broker.send(from, to, read(&op["priority"]), request(text(&op["tag"]))).unwrap();
            }
            "cycle" => {
                broker.deliver();
                trace.push(json!({"pending": broker.pending()}));
            }
            "receive" => {
                let received = broker.receive(text(&op["agent"])).unwrap().map(|it| {
                    json!({"from": it.from, "seq": it.seq, "priority": it.priority, "tag": tag(&it)})
                });
                trace.push(json!({"received": received}));
            }
            other => panic!("unknown operation {other}"),
        }
    }
    let state = |id| {
        let mailbox = broker.mailbox(id).unwrap();
        let inbox: Vec<_> = mailbox.inbox.iter().map(tag).collect();
        (
            id,
            json!({"inbox": inbox, "outbox_len": mailbox.outbox.len(), "next_seq": mailbox.next_seq}),
        )
    };
    let mailboxes: BTreeMap<_, _> = list(&input["register"]).iter().map(text).map(state).collect();
    json!({"trace": trace, "final": mailboxes, "total_pending": broker.pending()})
}

/// The graph reports one flaw at a time, so each missing id is struck out, as a user would.
fn cycles(input: &Value) -> Value {
    let tasks = list(&input["tasks"]);
    let mut needs: Vec<Vec<String>> = tasks.iter().map(|task| read(&task["deps"])).collect();
    let mut missing = Vec::new();
    let has_cycle = loop {
        let nodes =
            tasks.iter().zip(&needs).map(|(task, needs)| Node { id: text(&task["id"]), needs });
        match Graph::new(&nodes.collect::<Vec<_>>()) {
            Ok(_) => break false,
            Err(Flaw::Cycle(_)) => break true,
            Err(Flaw::Missing { needs: id, .. }) => {
                needs.iter_mut().for_each(|needs| needs.retain(|need| *need != id));
                missing.push(id);
            }
            Err(flaw) => panic!("{flaw}"),
        }
    };
    json!({"has_cycle": has_cycle, "missing": missing})
}

fn domains(input: &Value) -> Value {
    let name = |kind: AgentType| format!("{}Agent", text(&json!(kind)));
    if let Some(domain) = read::<Option<Domain>>(&input["domain"]) {
        let kind = domain.agent_type();
        return json!({"agent_type": name(kind), "round_trip": kind.domain()});
    }
    let domain = AgentType::of(role(&input["agent_type"])).unwrap().domain();
    json!({"domain": domain, "round_trip": name(domain.agent_type())})
}

fn lifecycle(input: &Value) -> Value {
    json!({"allowed": read::<Lifecycle>(&input["from"]).may_become(read(&input["to"]))})
}

fn subagent_system(input: &Value) -> Value {
    let summary = Summary::of(&agents(input), 0);
    let experts = summary.subagents.iter().map(
        |it| json!({"domain": it.domain, "expertise": it.expertise, "modules_known": it.finished}),
    );
    let spawned = summary
        .subagents
        .iter()
        .map(|it| json!({"lifecycle": it.lifecycle, "task": it.task.as_deref().unwrap_or("idle")}));
    json!({
        "experts": experts.collect::<Vec<_>>(),
        "spawned": spawned.collect::<Vec<_>>(),
        "coverage": summary.agent_coverage,
        "import_graph_complete": summary.settled,
        "theorem_coverage": summary.theorem_coverage,
        "cross_domain_pair_count": summary.cross_domain_pairs,
        "hybridization": summary.hybridization,
        "scheduler": Scoring::USUAL,
    })
}

fn fields(input: &Value) -> Value {
    let field = |it: &Agent| it.merit.field(it.role == role(&input["required_type"]), it.load);
    let fields: Vec<_> = agents(input).iter().map(field).collect();
    let pair = read::<Coordination>(&input["coordination"]).field();
    let members: Vec<_> = fields.iter().map(|&field| Member { field, goal: Some("all") }).collect();
    let team = team_field(&members, pair, |_| BTreeMap::new());
    json!({"agent_fields": fields, "coordination_field": pair, "team_all_pairs": team})
}

fn assign(input: &Value) -> Value {
    let choice = roster(input).choose(role(&input["required_type"]), &[]);
    json!({"agent": choice.map(|choice| choice.chosen.agent)})
}

fn priority(input: &Value) -> Value {
    let score = Scoring::USUAL.score(read(&input["impact"]), read(&input["effort"]));
    json!({"score": score, "kept": Scoring::USUAL.keeps(score)})
}

fn run(input: &Value) -> Value {
    json!({
        "literal": steps::unrepaired(input, Q16::from_whole),
        "intended": steps::unrepaired(input, steps::as_raw),
        "repaired": steps::repaired(input),
    })
}
