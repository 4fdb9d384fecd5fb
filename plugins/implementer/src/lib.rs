//! The coding agent: carries out one task with a model, a shell and file tools.

mod role;

triumvir_sdk::export_agent!(role::run);
