//! Reads a task's text, for the built-in agents that act on it without a model.

pub mod markdown;
pub mod task;
