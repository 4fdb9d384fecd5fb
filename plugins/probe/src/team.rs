//! The steps that deal with other agents: the field, the broker, knowledge and the scheduler.

use triumvir_sdk::bindings::triumvir::agent::{
    broker::{self, Allocation, Envelope, Message, Priority},
    field, knowledge, scheduler,
};

use crate::script::{Arguments, Fault};

/// A wait that no test should reach.
const PATIENCE_MILLIS: u32 = 280_000;

pub fn step(name: &str, arguments: &mut Arguments) -> Result<String, Fault> {
    Ok(match name {
        "agent-field" => {
            let (capability, efficiency) = (arguments.number()?, arguments.number()?);
            let merit = field::Merit { capability, efficiency, reliability: arguments.number()? };
            field::agent_field(merit, arguments.number()?, arguments.number()?)?.to_string()
        }
        "coordination-field" => field::coordination_field(coordination(arguments)?).to_string(),
        "team-field" => {
            let count = arguments.number()?;
            let member = field::Member { field: arguments.number()?, goal: Some("goal".into()) };
            let (shared_goal, first, second) =
                (arguments.number()?, arguments.number()?, arguments.number()?);
            let tie = field::Tie { first, second, coordination: coordination(arguments)? };
            field::team_field(&vec![member; count], shared_goal, &[tie])?.to_string()
        }
        "post" => {
            let to = arguments.word()?;
            let priority = match arguments.word()?.as_str() {
                "high" => Priority::High,
                "low" => Priority::Low,
                _ => Priority::Normal,
            };
            broker::send(&to, priority, &message(arguments)?).map(|()| String::new())?
        }
        "receive" => broker::receive(wait(arguments))?.map_or("none".into(), |mail| opened(&mail)),
        "call" => {
            let (to, timeout) = (arguments.word()?, wait(arguments));
            words(&broker::call(&to, &message(arguments)?, timeout)?)
        }
        "answer" => {
            let mail = broker::receive(PATIENCE_MILLIS)?;
            let mail = mail.ok_or_else(|| Fault::bad_step("nobody called"))?;
            broker::reply(mail.call.unwrap_or(u64::MAX), &message(arguments)?)?;
            opened(&mail)
        }
        "state" => {
            let (subject, predicate) = (arguments.word()?, arguments.word()?);
            let triple = knowledge::Triple { subject, predicate, object: arguments.rest() };
            knowledge::state(&triple)?.to_string()
        }
        "find" => find(arguments)?,
        "team" => {
            let members = scheduler::team()?.into_iter();
            members.map(|it| format!("{}:{}", it.agent, it.role)).collect::<Vec<_>>().join(" ")
        }
        "propose" => {
            let rest = arguments.verbatim();
            let tasks = rest.split(" ;; ").map(|task| proposal(&mut Arguments::new(task)));
            scheduler::propose(&tasks.collect::<Result<Vec<_>, _>>()?)?.join(" ")
        }
        _ => return Err(Fault::bad_step("no such step")),
    })
}

fn wait(arguments: &mut Arguments) -> u32 {
    arguments.number().unwrap_or(PATIENCE_MILLIS)
}

fn coordination(arguments: &mut Arguments) -> Result<field::Coordination, Fault> {
    let (dependency, conflict) = (arguments.number()?, arguments.number()?);
    Ok(field::Coordination { dependency, conflict, synergy: arguments.number()? })
}

fn message(arguments: &mut Arguments) -> Result<Message, Fault> {
    let (kind, first) = (arguments.word()?, arguments.word()?);
    Ok(match kind.as_str() {
        "request" => {
            let (role, description) = (arguments.word()?, arguments.rest());
            Message::TaskRequest(broker::TaskRequest { task: first, description, role })
        }
        "complete" => {
            let results = std::iter::from_fn(|| arguments.optional()).collect();
            Message::TaskComplete(broker::TaskComplete { task: first, results })
        }
        "met" => {
            let dependency = arguments.rest();
            Message::DependencyMet(broker::DependencyMet { task: first, dependency })
        }
        "want" | "grant" => {
            let wrap =
                if kind == "want" { Message::ResourceRequest } else { Message::ResourceGrant };
            wrap(Allocation { resource: first, amount: arguments.number()? })
        }
        "update" => {
            let field = arguments.number()?;
            Message::CoordinationUpdate(broker::CoordinationUpdate { target: first, field })
        }
        "error" => {
            let code = Arguments::new(&first).number()?;
            Message::Error(broker::Failure { code, description: arguments.rest() })
        }
        _ => return Err(Fault::bad_step("no such message")),
    })
}

fn words(message: &Message) -> String {
    let words = match message {
        Message::TaskRequest(it) => format!("request {} {} {}", it.task, it.role, it.description),
        Message::TaskComplete(it) => format!("complete {} {}", it.task, it.results.join(" ")),
        Message::DependencyMet(it) => format!("met {} {}", it.task, it.dependency),
        Message::ResourceRequest(it) => format!("want {} {}", it.resource, it.amount),
        Message::ResourceGrant(it) => format!("grant {} {}", it.resource, it.amount),
        Message::CoordinationUpdate(it) => format!("update {} {}", it.target, it.field),
        Message::Error(it) => format!("error {} {}", it.code, it.description),
    };
    words.trim_end().into()
}

fn opened(mail: &Envelope) -> String {
    format!("{}#{} {}", mail.sender, mail.seq, words(&mail.message))
}

fn find(arguments: &mut Arguments) -> Result<String, Fault> {
    let mut part = || arguments.optional().filter(|part| part != "*");
    let mut query =
        knowledge::Query { subject: part(), predicate: part(), object: part(), start: 0 };
    let mut found = Vec::new();
    loop {
        let page = knowledge::find(&query)?;
        found.extend(page.facts.into_iter().map(|knowledge::Fact { triple, sources, .. }| {
            let by: Vec<_> = sources.iter().map(|by| format!("{}@{}", by.agent, by.task)).collect();
            format!("{} {} {} ({})", triple.subject, triple.predicate, triple.object, by.join(" "))
        }));
        let Some(next) = page.next else { return Ok(found.join("; ")) };
        query.start = next;
    }
}

fn proposal(arguments: &mut Arguments) -> Result<scheduler::Proposal, Fault> {
    let (id, agent, needs) = (arguments.word()?, arguments.word()?, arguments.word()?);
    Ok(scheduler::Proposal {
        id,
        agent,
        needs: needs.split(',').filter(|need| *need != "-").map(Into::into).collect(),
        priority: 3,
        files: Vec::new(),
        impact: arguments.number()?,
        effort: 1 << 16,
        text: arguments.rest(),
    })
}
