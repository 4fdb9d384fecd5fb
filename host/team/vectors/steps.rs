//! The reference model's step simulation, in which load stands in for progress.

use serde_json::{Value, json};

use super::{list, read, role, roster, text};
use crate::{
    events::Q16,
    team::assign::{Activity, Agent, Roster},
};

struct Simulation<'a> {
    tasks: &'a [Value],
    roster: Roster,
    completed: Vec<String>,
    /// The load that taking a task adds, that a step adds, and at which the task ends.
    pace: [Q16; 3],
}

/// The model's constants were meant as raw bits, and it reads them as whole numbers.
pub(super) fn as_raw(bits: u64) -> Q16 {
    Q16::from_raw(bits.try_into().unwrap())
}

impl<'a> Simulation<'a> {
    fn new(input: &'a Value, constant: fn(u64) -> Q16) -> Self {
        let pace = [19660, 6553, 58982].map(constant);
        Self { tasks: list(&input["tasks"]), roster: roster(input), completed: Vec::new(), pace }
    }

    fn is_completed(&self, id: &Value) -> bool {
        self.completed.iter().any(|done| done == id)
    }

    fn working(&self) -> impl Iterator<Item = &Agent> {
        self.roster.agents().iter().filter(|agent| agent.activity == Activity::Working)
    }

    /// Returns each task that started, with its agent.
    fn assign(&mut self, one_owner: bool) -> Vec<(&'a str, String)> {
        let mut started = Vec::new();
        for task in self.tasks {
            let id = text(&task["id"]);
            let owned = one_owner && self.working().any(|agent| agent.task.as_deref() == Some(id));
            let unblocked = list(&task["deps"]).iter().all(|need| self.is_completed(need));
            let ready = unblocked && !owned && !self.is_completed(&task["id"]);
            if let Some(choice) = self.roster.choose(role(&task["type"]), &[]).filter(|_| ready) {
                let agent = self.roster.get(&choice.chosen.agent).unwrap().clone();
                let (load, task) = (agent.load + self.pace[0], Some(id.into()));
                self.roster.put(Agent { activity: Activity::Working, load, task, ..agent });
                started.push((id, choice.chosen.agent));
            }
        }
        started
    }

    /// Returns the tasks that ended.
    fn work(&mut self, afterwards: Activity) -> Vec<String> {
        let mut ended = Vec::new();
        for mut agent in self.working().cloned().collect::<Vec<_>>() {
            if agent.load >= self.pace[2] {
                ended.extend(agent.task.clone());
                agent.finished.splice(0..0, agent.task.take());
                (agent.load, agent.activity) = (Q16::ZERO, afterwards);
            } else {
                agent.load = agent.load + self.pace[1];
            }
            self.roster.put(agent);
        }
        ended
    }
}

/// Agents are never released, a task may be done twice, and completion compares lengths.
pub(super) fn unrepaired(input: &Value, constant: fn(u64) -> Q16) -> Value {
    let mut run = Simulation::new(input, constant);
    let mut steps = 0;
    while steps < read::<u64>(&input["max_steps"]) && run.completed.len() != run.tasks.len() {
        run.assign(false);
        run.work(Activity::Completed);
        run.completed = run.roster.agents().iter().flat_map(|it| it.finished.clone()).collect();
        steps += 1;
    }
    json!({"steps": steps, "completed": run.completed})
}

pub(super) fn repaired(input: &Value) -> Value {
    let mut run = Simulation::new(input, as_raw);
    let (mut steps, mut starts) = (0, Vec::new());
    let outcome = loop {
        if run.tasks.iter().all(|task| run.is_completed(&task["id"])) {
            break "finished";
        }
        if steps >= read::<u64>(&input["max_steps"]) {
            break "step_limit";
        }
        let started = run.assign(true);
        if run.working().next().is_none() {
            break "stuck";
        }
        steps += 1;
        starts.extend(started.iter().map(|(task, agent)| json!([steps, task, agent])));
        let ended = run.work(Activity::Idle);
        run.completed.extend(ended);
    };
    json!({"steps": steps, "completed": run.completed, "outcome": outcome, "starts": starts})
}
