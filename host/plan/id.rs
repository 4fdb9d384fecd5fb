//! How task ids relate. An id is a string: `6`, `6b`, `6.1` and `T006` all differ.

/// What `child` adds to `parent`: `a` for `4a` under `4`, `1` for `4.1`, nothing for `40`.
pub(super) fn extension<'a>(parent: &str, child: &'a str) -> Option<&'a str> {
    let rest = child.strip_prefix(parent)?;
    let is_digit = |c: char| c.is_ascii_digit();
    let starts_a_part =
        !rest.is_empty() && rest.starts_with(is_digit) != parent.ends_with(is_digit);
    rest.strip_prefix(['.', '-']).or(starts_a_part.then_some(rest))
}

/// The ids that `id` extends by dots, nearest first.
pub(super) fn ancestors(id: &str) -> impl Iterator<Item = &str> {
    id.rmatch_indices('.').map(|(dot, _)| &id[..dot])
}

/// The numbers in `id`, which order it among the others.
pub(super) fn numbers(id: &str) -> Vec<u64> {
    id.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// The first number in `id`.
pub(super) fn major(id: &str) -> u64 {
    numbers(id).first().copied().unwrap_or(0)
}

/// Whether an id is missing between `before` and `after`.
pub(super) fn skips(before: &str, after: &str) -> bool {
    let (before, after) = (numbers(before), numbers(after));
    before.iter().zip(&after).find(|(a, b)| a != b).is_some_and(|(a, b)| *b > a + 1)
}
