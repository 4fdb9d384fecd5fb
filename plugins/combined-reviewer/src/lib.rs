//! Gives the spec reviewer's verdict and the quality reviewer's, for the calls of one.

#[path = "../../quality-reviewer/src/role.rs"]
mod quality_reviewer;
mod role;
#[cfg_attr(not(test), expect(dead_code, reason = "its own entry point is not used here"))]
#[path = "../../spec-reviewer/src/role.rs"]
mod spec_reviewer;

triumvir_sdk::export_agent!(role::run);
