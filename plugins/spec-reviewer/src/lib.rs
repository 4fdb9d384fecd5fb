//! Checks that a change does what its task asks, no less and no more.

mod role;

triumvir_sdk::export_agent!(role::run);
