//! The `triumvir` binary.

fn main() -> std::process::ExitCode {
    triumvir::main()
}
