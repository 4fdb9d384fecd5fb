//! The two back ends, and the system call filter that both use.

pub mod bubblewrap;
pub mod landlock;
pub mod ports;
mod seccomp;
