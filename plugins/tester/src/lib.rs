//! Adds end-to-end tests for what an iteration shipped.

mod role;

triumvir_sdk::export_agent!(role::run);
