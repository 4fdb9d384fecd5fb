//! A team as a system of subagents: their lifecycle, their coverage, and the worth of a proposal.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{
    assign::{Activity, Agent},
    domain::{AgentType, Domain},
};
use crate::events::Q16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifecycle {
    Pending,
    Running,
    Completed,
    Failed,
}

impl Lifecycle {
    #[cfg(test)]
    pub fn may_become(self, next: Self) -> bool {
        matches!(
            (self, next),
            (Self::Pending, Self::Running) | (Self::Running, Self::Completed | Self::Failed)
        )
    }
}

impl From<Activity> for Lifecycle {
    fn from(activity: Activity) -> Self {
        match activity {
            Activity::Idle | Activity::Waiting => Self::Pending,
            Activity::Working => Self::Running,
            Activity::Completed => Self::Completed,
            Activity::Failed => Self::Failed,
        }
    }
}

/// How proposed work is weighed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scoring {
    pub impact_weight: Q16,
    pub effort_weight: Q16,
    pub threshold: Q16,
}

impl Scoring {
    pub const USUAL: Self = Self {
        impact_weight: Q16::from_decimal(0.6),
        effort_weight: Q16::from_decimal(0.4),
        threshold: Q16::from_decimal(0.1),
    };

    pub fn score(self, impact: Q16, effort: Q16) -> Q16 {
        impact * self.impact_weight + (Q16::ONE - effort) * self.effort_weight
    }

    pub fn keeps(self, score: Q16) -> bool {
        score >= self.threshold
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subagent {
    pub id: String,
    pub domain: Option<Domain>,
    pub expertise: Q16,
    pub lifecycle: Lifecycle,
    pub task: Option<String>,
    pub finished: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub subagents: Vec<Subagent>,
    /// The share of agents that have completed and not been released.
    pub agent_coverage: Q16,
    /// The share of tasks that some agent has finished.
    pub task_coverage: Q16,
    /// Every agent is idle or has completed.
    pub settled: bool,
    /// Ordered pairs of subagents, each with itself too.
    pub cross_domain_pairs: u64,
    /// The model defines this as 0 and the next as 1. They measure nothing, so are not for display.
    pub theorem_coverage: Q16,
    pub hybridization: Q16,
}

impl Summary {
    pub fn of(agents: &[Agent], tasks: usize) -> Self {
        let subagent = |agent: &Agent| Subagent {
            id: agent.id.clone(),
            domain: AgentType::of(&agent.role).map(AgentType::domain),
            expertise: (Q16::ONE - agent.load).within_unit(),
            lifecycle: agent.activity.into(),
            task: agent.task.clone(),
            finished: agent.finished.clone(),
        };
        let count = |activity| agents.iter().filter(|it| it.activity == activity).count() as u64;
        let finished: HashSet<_> = agents.iter().flat_map(|agent| &agent.finished).collect();
        let team = agents.len() as u64;
        Self {
            subagents: agents.iter().map(subagent).collect(),
            agent_coverage: Q16::ratio(count(Activity::Completed), team),
            task_coverage: Q16::ratio(finished.len() as u64, tasks as u64).within_unit(),
            settled: count(Activity::Idle) + count(Activity::Completed) == team,
            cross_domain_pairs: team.saturating_mul(team),
            theorem_coverage: Q16::ZERO,
            hybridization: Q16::ONE,
        }
    }
}
