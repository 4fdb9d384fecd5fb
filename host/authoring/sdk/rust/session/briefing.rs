//! Turns the carrier and its documents into a system prompt and a first message.

use super::Room;
use crate::{
    Carrier, Document, Error, Host,
    text::{clip, enclose, gist},
};

/// The bytes that the documents which may be shortened share. The two budgets are apart, so that
/// the system prompt is the same for every task and a provider can cache it.
const SYSTEM_BUDGET: usize = 64_000;
const OPENING_BUDGET: usize = 48_000;

/// The kind of a document that is only named, for the model to read if it needs to.
pub const REFERENCE: &str = "reference";

/// The kind of the document that lists the skills.
pub const SKILLS: &str = "skills";

pub(super) struct Briefing<'a> {
    carrier: &'a Carrier,
    documents: Vec<(&'a Document, String)>,
}

impl<'a> Briefing<'a> {
    pub fn load(host: &impl Host, carrier: &'a Carrier) -> Result<Self, Error> {
        let load = |document: &'a Document| Ok((document, host.document(&document.name)?));
        let shown = carrier.documents.iter().filter(|document| document.kind != REFERENCE);
        let mut documents = shown.map(load).collect::<Result<Vec<_>, Error>>()?;
        documents.sort_by_key(|(document, _)| rank(&document.kind));
        Ok(Self { carrier, documents })
    }

    pub fn system(&self, prompt: &str, room: Room) -> String {
        let documents = self.inline(true, room.of(SYSTEM_BUDGET), room);
        format!("{}\n\n{}\n{documents}", prompt.trim_end(), include_str!("setting.md"))
    }

    pub fn opening(&self, room: Room) -> String {
        let carrier = self.carrier;
        let mut opening = String::new();
        let mut fact = |name: &str, value: &str| {
            if !value.trim().is_empty() {
                opening += &format!("{name}: {}\n", clip(value.trim(), room.of(32_000)));
            }
        };
        fact("Task", &carrier.task_id);
        fact("Subject", &carrier.task_subject);
        fact("Mode", &carrier.mode);
        fact("Where it stands", &carrier.scene_set);
        fact("So far", &carrier.cross_task_context);
        for extra in &carrier.extras {
            fact(&extra.name, &extra.value);
        }
        for Document { name, about, .. } in
            carrier.documents.iter().filter(|it| it.kind == REFERENCE)
        {
            fact("To read with `read_document` if you need it", &format!("`{name}`. {about}"));
        }
        opening + "\n" + &self.inline(false, room.of(OPENING_BUDGET), room)
    }

    fn inline(&self, stable: bool, budget: usize, room: Room) -> String {
        let chosen = || self.documents.iter().filter(|(d, _)| is_stable(&d.kind) == stable);
        let elastic = chosen().filter(|(document, _)| !stays_whole(&document.kind, room));
        let share = fair_share(elastic.map(|(_, text)| text.len()).collect(), budget);
        let mut inlined = String::new();
        for (document, text) in chosen() {
            let (name, about) = (gist(&document.name, 300), gist(&document.about, 300));
            inlined += &format!("## {}: `{name}`\n{about}\n", heading(&document.kind));
            if stays_whole(&document.kind, room) || text.len() <= share {
                inlined += &enclose("document", text);
            } else {
                inlined += &enclose("document", &clip(text, share));
                let lines = text.lines().count();
                inlined += &format!("Shortened. `read_document` has all {lines} lines.\n");
            }
            inlined.push('\n');
        }
        inlined
    }
}

/// What changes least comes first, so that requests share as long a prefix as they can.
fn rank(kind: &str) -> u8 {
    match kind {
        "instructions" => 0,
        "standing" | SKILLS => 1,
        "preamble" => 2,
        "task" => 4,
        "answer" => 5,
        "tests" => 6,
        "repair" => 7,
        _ => 3,
    }
}

/// Whether a document is the same for every task, and so belongs in the system prompt.
fn is_stable(kind: &str) -> bool {
    rank(kind) <= rank("preamble")
}

fn stays_whole(kind: &str, room: Room) -> bool {
    match kind {
        "task" | "instructions" | "answer" => true,
        // It gives way only once shrinking all the rest has failed.
        "repair" => room.misfits < 2,
        _ => false,
    }
}

fn heading(kind: &str) -> &'static str {
    match kind {
        "instructions" => "The user's instructions for your role, which you follow",
        "standing" => "The project's standing guidance",
        SKILLS => "Skills",
        "preamble" => "The plan's preamble, which binds every task",
        "task" => "The task",
        "answer" => "A person's answer, which settles the question that was raised",
        "tests" => "The host's own test run",
        "repair" => "Why the last attempt was rejected",
        "result" => "The result of an earlier task",
        _ => "Background",
    }
}

/// The largest size to which cutting the longer texts brings the total within `budget`.
fn fair_share(mut sizes: Vec<usize>, mut budget: usize) -> usize {
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let share = budget / (sizes.len() - index);
        if size > share {
            return share;
        }
        budget -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::fair_share;

    #[test]
    fn short_documents_leave_their_share_to_long_ones() {
        assert_eq!(fair_share(vec![5_000, 10, 9_000], 1_010), 500);
        assert_eq!(fair_share(vec![10, 20], 30), usize::MAX);
    }
}
