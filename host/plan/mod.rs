//! Markdown plans, read into task graphs.
