//! The two back ends, the system call filter that both use, and the seal for work that needs nothing.

pub mod bubblewrap;
pub mod landlock;
pub mod ports;
pub mod seal;
mod seccomp;
