//! Build and check steps that need more than `cargo test`.

fn main() {}
