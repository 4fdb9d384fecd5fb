//! The facts that an iteration's agents share. Each is a claim, kept with who made it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::events::{Fact, Provenance, Query, Triple};

/// A statement is one agent's word for one fact, in one task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    pub statements: usize,
    /// So that no agent can crowd the others out.
    pub statements_per_agent: usize,
    pub bytes_per_fact: usize,
}

impl Default for Quota {
    fn default() -> Self {
        Self { statements: 10_000, statements_per_agent: 2_000, bytes_per_fact: 4_096 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    #[error("a fact needs a subject, a predicate and an object")]
    Incomplete,
    #[error("the fact has {bytes} bytes, and the limit is {limit}")]
    TooLarge { bytes: usize, limit: usize },
    #[error("this agent has made its {0} statements")]
    AgentQuota(usize),
    #[error("the knowledge graph is full, at {0} statements")]
    Full(usize),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Knowledge {
    quota: Quota,
    facts: Vec<Fact>,
    /// By agent.
    statements: BTreeMap<String, usize>,
}

impl Knowledge {
    #[cfg(test)]
    pub fn new(quota: Quota) -> Self {
        Self { quota, ..Self::default() }
    }

    /// Adds a fact, or a source to a known one, and returns its id. An agent that repeats itself
    /// within a task, as a retry does, changes nothing.
    pub fn state(&mut self, triple: Triple, source: Provenance) -> Result<usize, Rejection> {
        let parts = [&triple.subject, &triple.predicate, &triple.object];
        if parts.iter().any(|part| part.trim().is_empty()) {
            return Err(Rejection::Incomplete);
        }
        let (bytes, limit) = (parts.iter().map(|part| part.len()).sum(), self.quota.bytes_per_fact);
        if bytes > limit {
            return Err(Rejection::TooLarge { bytes, limit });
        }
        let known = self.facts.iter().position(|fact| fact.triple == triple);
        let same = |other: &Provenance| other.agent == source.agent && other.task == source.task;
        if let Some(id) = known.filter(|&id| self.facts[id].sources.iter().any(same)) {
            return Ok(id);
        }
        if *self.statements.get(&source.agent).unwrap_or(&0) >= self.quota.statements_per_agent {
            return Err(Rejection::AgentQuota(self.quota.statements_per_agent));
        }
        if self.statements.values().sum::<usize>() >= self.quota.statements {
            return Err(Rejection::Full(self.quota.statements));
        }
        let id = known.unwrap_or(self.facts.len());
        if known.is_none() {
            self.facts.push(Fact { id, triple, sources: Vec::new() });
        }
        *self.statements.entry(source.agent.clone()).or_default() += 1;
        self.facts[id].sources.push(source);
        Ok(id)
    }

    pub fn get(&self, id: usize) -> Option<&Fact> {
        self.facts.get(id)
    }

    /// Oldest first.
    pub fn find<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = &'a Fact> {
        let fits =
            |wanted: &Option<String>, part: &str| wanted.as_ref().is_none_or(|it| it == part);
        self.facts.iter().skip(query.start).filter(move |Fact { triple, .. }| {
            fits(&query.subject, &triple.subject)
                && fits(&query.predicate, &triple.predicate)
                && fits(&query.object, &triple.object)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(graph: &mut Knowledge, agent: &str, object: &str) -> Result<usize, Rejection> {
        let triple = Triple { subject: "x".into(), predicate: "is".into(), object: object.into() };
        graph.state(triple, Provenance { agent: agent.into(), task: "1".into(), dispatch: 0 })
    }

    #[test]
    fn a_fact_is_kept_once_with_all_its_sources() {
        let mut graph = Knowledge::default();
        for (agent, object, id) in
            [("a", "red", 0), ("b", "big", 1), ("b", "red", 0), ("a", "red", 0)]
        {
            assert_eq!(state(&mut graph, agent, object), Ok(id));
        }
        let sources = |query: Query| -> Vec<String> {
            let agents = |fact: &Fact| fact.sources.iter().map(|by| by.agent.as_str()).collect();
            graph.find(&query).map(agents).collect()
        };
        assert_eq!(sources(Query { subject: Some("x".into()), ..<_>::default() }), ["ab", "b"]);
        assert_eq!(sources(Query { object: Some("red".into()), ..<_>::default() }), ["ab"]);
        assert_eq!(sources(Query { start: 1, ..<_>::default() }), ["b"]);
        assert!(sources(Query { predicate: Some("has".into()), ..<_>::default() }).is_empty());
    }

    #[test]
    fn each_quota_refuses_and_changes_nothing() {
        let quota = Quota { statements: 2, statements_per_agent: 1, bytes_per_fact: 6 };
        let mut graph = Knowledge::new(quota);
        state(&mut graph, "a", "red").unwrap();
        assert_eq!(state(&mut graph, "a", "big"), Err(Rejection::AgentQuota(1)));
        state(&mut graph, "b", "big").unwrap();
        let before = graph.clone();
        assert_eq!(state(&mut graph, "c", "red"), Err(Rejection::Full(2)));
        assert_eq!(state(&mut graph, "c", "huge"), Err(Rejection::TooLarge { bytes: 7, limit: 6 }));
        assert_eq!(state(&mut graph, "c", " "), Err(Rejection::Incomplete));
        assert_eq!(state(&mut graph, "a", "red"), Ok(0));
        assert_eq!(graph, before);
    }
}
