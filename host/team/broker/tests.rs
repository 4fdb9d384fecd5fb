//! What the reference vectors leave out: limits, dead letters and direct calls.

use proptest::{collection::vec, prelude::*, sample::select};

use super::*;
use crate::team::seeded;

fn note(text: impl ToString) -> Message {
    Message::Error { code: 0, description: text.to_string() }
}

fn small_broker() -> Broker {
    let mut broker = Broker::new(Capacity { messages: 2, bytes: 50, dead_letters: 1 });
    ["a", "b", "c"].iter().for_each(|agent| broker.register(agent).unwrap());
    broker
}

#[test]
fn a_refusal_changes_nothing() {
    let mut broker = small_broker();
    broker.send("a", "b", Priority::Low, note(1)).unwrap();
    assert_eq!(broker.deliver(), ["b"]);
    broker.send("a", "b", Priority::Low, note(2)).unwrap();
    broker.send("a", "c", Priority::Low, note(3)).unwrap();
    let before = broker.clone();
    assert_eq!(broker.register("b"), Err(Refusal::Duplicate("b".into())));
    let mut send = |from, to, message| broker.send(from, to, Priority::High, message).unwrap_err();
    assert_eq!(send("c", "b", note(4)), Refusal::Full("b".into()));
    assert_eq!(send("a", "c", note(4)), Refusal::Full("a".into()));
    assert_eq!(send("z", "a", note(4)), Refusal::Unknown("z".into()));
    let empties = Message::TaskComplete { task: String::new(), results: vec![String::new(); 3] };
    assert_eq!(send("c", "a", empties), Refusal::TooLarge { bytes: 73, limit: 50 });
    assert_eq!(broker.call("c", "z", note(4), 9), Err(Refusal::Unknown("z".into())));
    assert_eq!(broker, before);
}

#[test]
fn undeliverable_mail_is_kept_with_its_cause() {
    let mut broker = small_broker();
    let dead = |broker: &Broker| {
        let (letters, total) = broker.dead_letters();
        (letters.iter().map(|letter| letter.cause).collect::<Vec<_>>(), total)
    };
    broker.send("a", "nobody", Priority::Normal, note(1)).unwrap();
    assert!(broker.deliver().is_empty());
    assert_eq!(dead(&broker), (vec![Undelivered::UnknownRecipient], 1));
    broker.send("a", "b", Priority::Normal, note(2)).unwrap();
    broker.send("b", "a", Priority::Normal, note("last words")).unwrap();
    broker.leave("b");
    assert_eq!(dead(&broker), (vec![Undelivered::RecipientLeft], 2));
    assert_eq!(broker.receive("a").unwrap().unwrap().message, note("last words"));
}

#[test]
fn only_the_callee_answers_and_only_once() {
    let mut broker = small_broker();
    broker.call("a", "b", note("?"), 9).unwrap();
    assert_eq!(broker.call("a", "c", note("?"), 9), Err(Refusal::AlreadyCalling("a".into())));
    let call = broker.receive("b").unwrap().unwrap().call.unwrap();
    assert_eq!(broker.reply("c", call, note("forged")), Err(Refusal::NoSuchCall(call)));
    let end = CallEnd { caller: "a".into(), reply: Ok(note("!")) };
    assert_eq!(broker.reply("b", call, note("!")), Ok(end));
    assert_eq!(broker.reply("b", call, note("!")), Err(Refusal::NoSuchCall(call)));
}

#[test]
fn a_circular_wait_is_refused_with_its_path_until_a_call_ends() {
    let mut broker = small_broker();
    let circle =
        |path: &[&str]| Err(Refusal::CircularWait(path.iter().map(|&id| id.into()).collect()));
    let end = |caller: &str, cause| CallEnd { caller: caller.into(), reply: Err(cause) };
    assert_eq!(broker.call("a", "a", note(0), 9), circle(&["a", "a"]));
    broker.call("a", "b", note(1), 10).unwrap();
    broker.call("b", "c", note(2), 20).unwrap();
    assert_eq!(broker.call("c", "a", note(3), 30), circle(&["c", "a", "b", "c"]));

    assert_eq!(broker.expire(9), []);
    assert_eq!(broker.expire(10), [end("a", Undelivered::TimedOut)]);
    assert_eq!(broker.receive("b"), Ok(None));
    broker.call("c", "a", note(3), 30).unwrap();
    let ended = [end("b", Undelivered::RecipientLeft), end("c", Undelivered::CallerLeft)];
    assert_eq!(broker.leave("c"), ended);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_message_is_lost_or_doubled_and_every_call_ends(
        steps in vec((0..9u8, "[a-d]", "[a-d]", select(&[Priority::High, Priority::Low][..])), 0..80),
    ) {
        let mut broker = small_broker();
        broker.capacity.dead_letters = usize::MAX;
        let (mut accepted, mut seen, mut waiting) = (Vec::new(), Vec::new(), 0);
        for (now, (step, agent, other, priority)) in (0..).zip(steps) {
            match step {
                0..3 => accepted.extend(broker.send(&agent, &other, priority, note(now)).map(|()| now)),
                3 if broker.call(&agent, &other, note(now), now + 9).is_ok() => {
                    accepted.push(now);
                    waiting += 1;
                }
                4 | 5 => if let Ok(Some(envelope)) = broker.receive(&agent) {
                    let reply = envelope.call.map(|call| broker.reply(&agent, call, note("")));
                    waiting -= reply.into_iter().flatten().count();
                    seen.push(envelope.message);
                },
                6 => drop(broker.deliver()),
                7 => waiting -= broker.leave(&agent).len(),
                _ => drop(broker.register(&agent)),
            }
            waiting -= broker.expire(now).len();
            prop_assert!(broker.mailboxes.values().all(|mailbox| mailbox.inbox.len() <= 2));
        }
        let stored = serde_json::to_string(&broker).unwrap();
        prop_assert_eq!(&serde_json::from_str::<Broker>(&stored).unwrap(), &broker);

        let ended: usize = ["a", "b", "c", "d"].iter().map(|agent| broker.leave(agent).len()).sum();
        prop_assert_eq!(ended, waiting);
        seen.extend(broker.dead_letters.into_iter().map(|letter| letter.envelope.message));
        prop_assert_eq!(seen.len(), accepted.len());
        prop_assert!(accepted.iter().all(|number| seen.contains(&note(number))));
    }
}
