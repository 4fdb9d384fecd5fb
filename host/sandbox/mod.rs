//! Native commands, confined by the operating system.
