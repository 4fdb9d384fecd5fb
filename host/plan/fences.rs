//! Which lines are fenced code: by CommonMark, and as the author probably meant it.
//!
//! Authors put a three-backtick block inside another. CommonMark then swaps inside and outside,
//! which hides real tasks and exposes examples.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::lines::{Kind, Line};

pub(super) fn as_commonmark(lines: &[Line]) -> Vec<Kind> {
    let mut text = String::new();
    let mut starts = Vec::with_capacity(lines.len());
    for line in lines {
        starts.push(text.len());
        text.push_str(line.text);
        text.push('\n');
    }
    let mut kinds = vec![Kind::Prose; lines.len()];
    for (event, bytes) in Parser::new(&text).into_offset_iter() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) = event {
            let first = starts.partition_point(|&start| start <= bytes.start).saturating_sub(1);
            let end = starts.partition_point(|&start| start < bytes.end);
            kinds[first..end].fill(kind_of_block(&lines[first..end]));
        }
    }
    kinds
}

/// Finds the least surprising way to pair the fences up, letting them nest.
pub(super) fn as_meant(lines: &[Line]) -> Vec<Kind> {
    /// How many pairings are followed at once, which keeps the search linear.
    const BEAM: usize = 8;
    const UNCLOSED: u32 = 8;

    // The blocks of all pairings, as (first line, last line, the same pairing's block before it).
    let mut blocks: Vec<(usize, usize, Option<usize>)> = Vec::new();
    let mut pairings = vec![Pairing::default()];
    for fence in (0..lines.len()).filter_map(|index| Fence::at(lines, index)) {
        let mut next = Vec::new();
        for pairing in &pairings {
            for (depth, surprise) in pairing.moves(&fence).into_iter().flatten() {
                let outer = pairing.outer.unwrap_or(fence);
                let mut last_block = pairing.last_block;
                if depth == 0 {
                    blocks.push((outer.index, fence.index, last_block));
                    last_block = Some(blocks.len() - 1);
                }
                let (outer, surprise) = ((depth > 0).then_some(outer), pairing.surprise + surprise);
                next.push(Pairing { outer, depth, surprise, last_block });
            }
        }
        next.sort_by_key(|pairing| (pairing.state(), pairing.surprise));
        next.dedup_by_key(|pairing| pairing.state());
        next.sort_by_key(|pairing| pairing.surprise);
        next.truncate(BEAM);
        pairings = next;
    }

    let best = pairings.into_iter().min_by_key(|p| p.surprise + p.depth * UNCLOSED);
    let best = best.unwrap_or_default();
    let mut kinds = vec![Kind::Prose; lines.len()];
    if let Some(outer) = best.outer {
        kinds[outer.index..].fill(Kind::Unbalanced);
    }
    let mut block = best.last_block;
    while let Some((first, last, before)) = block.map(|index| blocks[index]) {
        kinds[first..=last].fill(kind_of_block(&lines[first..=last]));
        block = before;
    }
    kinds
}

fn kind_of_block(block: &[Line]) -> Kind {
    let mut fences = (0..block.len()).filter_map(|index| Fence::at(block, index));
    let Some(outer) = fences.next() else { return Kind::Code };
    let is_balanced = fences.filter(|fence| fence.rivals(&outer)).count() % 2 == 1;
    if is_balanced { Kind::Code } else { Kind::Unbalanced }
}

#[derive(Clone, Copy, Default)]
struct Pairing {
    outer: Option<Fence>,
    depth: u32,
    surprise: u32,
    last_block: Option<usize>,
}

impl Pairing {
    fn state(&self) -> (u32, Option<(char, usize, bool)>) {
        (self.depth, self.outer.map(|outer| (outer.mark, outer.length, outer.is_markdown)))
    }

    /// The depths that `fence` can lead to, and how surprising each would be.
    fn moves(&self, fence: &Fence) -> [Option<(u32, u32)>; 2] {
        let depth = self.depth;
        let Some(outer) = self.outer else {
            return [Some((1, if fence.looks_closing { 2 } else { 0 })), None];
        };
        if !fence.rivals(&outer) {
            return [Some((depth, 0)), None];
        }
        if fence.has_language {
            return [Some((depth + 1, 0)), Some((depth, 4))];
        }
        let closing = if fence.looks_opening { 2 } else { 0 };
        let nesting = match (outer.is_markdown, fence.looks_opening) {
            (true, true) => 1,
            (true, false) | (false, true) => 3,
            (false, false) => 5,
        };
        [Some((depth - 1, closing)), Some((depth + 1, nesting))]
    }
}

#[derive(Clone, Copy)]
struct Fence {
    index: usize,
    column: usize,
    mark: char,
    length: usize,
    has_language: bool,
    is_markdown: bool,
    looks_opening: bool,
    looks_closing: bool,
}

impl Fence {
    fn at(lines: &[Line], index: usize) -> Option<Self> {
        let line = lines[index];
        let indented = line.text.trim_start();
        let text = indented.strip_prefix("- ").unwrap_or(indented);
        let mark = text.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let info = text.trim_start_matches(mark);
        let length = text.len() - info.len();
        if length < 3 || info.contains(mark) {
            return None;
        }
        let language = info.trim();
        let before = index.checked_sub(1).map_or("", |before| lines[before].text.trim());
        let after = lines.get(index + 1).map_or("", |after| after.text.trim());
        let is_introduced = before.is_empty() || before.ends_with([':', '：']);
        let is_followed = !after.is_empty() && after != "```";
        Some(Self {
            index,
            column: line.indent() + indented.len() - text.len(),
            mark,
            length,
            has_language: !language.is_empty(),
            is_markdown: ["markdown", "md", "mdx"].iter().any(|m| language.eq_ignore_ascii_case(m)),
            looks_opening: is_introduced && is_followed,
            looks_closing: language.is_empty() && !is_introduced && !is_followed,
        })
    }

    /// Whether it could be taken for the end of `outer`, its language aside.
    fn rivals(&self, outer: &Self) -> bool {
        self.mark == outer.mark && self.length >= outer.length && self.column < outer.column + 4
    }
}
