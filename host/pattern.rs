//! Regular expressions that are compiled once, where they are used.

/// The `&'static Regex` for a pattern that is fixed in the source.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}

pub(crate) use pattern;
