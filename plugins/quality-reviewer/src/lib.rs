//! Checks that a change is correct, safe and maintainable. It also fills further review stages.

mod role;

triumvir_sdk::export_agent!(role::run);
