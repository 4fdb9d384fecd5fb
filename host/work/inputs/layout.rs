//! Finds the lines, paragraphs and headings among the characters that a PDF places on its pages.

use std::collections::BTreeMap;

use super::{
    glyphs::Glyph,
    order::{self, Row},
};

/// Distances, as shares of the size of the type.
const WORD_GAP: f64 = 0.12;
const COLUMN_GAP: f64 = 2.5;
const SCRIPT_SHIFT: f64 = 0.1;
const INDENT: f64 = 0.8;
/// How much wider than usual the gap before a paragraph is, and how much larger a heading.
const PARAGRAPH_GAP: f64 = 1.15;
const HEADING_SIZE: f64 = 1.15;
const HEADING_CHARS: usize = 160;
/// A shorter row does not show how its letters are spaced.
const SPACED_GLYPHS: usize = 6;

pub(super) struct Page {
    lines: Vec<Line>,
    /// What runs in other directions, such as a stamp in the margin or a table on its side.
    asides: Vec<Vec<Line>>,
}

impl Page {
    pub(super) fn of(glyphs: Vec<Glyph>) -> Self {
        let lines = |rows: Vec<Row>| rows.iter().map(Line::of).collect();
        let mut blocks = order::blocks(glyphs).into_iter().map(lines);
        Self { lines: blocks.next().unwrap_or_default(), asides: blocks.collect() }
    }
}

#[derive(Default)]
struct Line {
    text: String,
    left: f64,
    right: f64,
    /// Of its largest characters, from the bottom of the page.
    height: f64,
    largest: f64,
    /// The mark of the superscript or subscript that it ends in, and where that begins.
    script: Option<(char, usize)>,
    /// The sum of its characters' sizes, and their number.
    sizes: (f64, f64),
}

impl Line {
    fn of(row: &Row) -> Self {
        let (mut line, spacing) = (Self::default(), letter_spacing(row));
        (line.left, line.right) = (row[0].x, row[0].x);
        for glyph in row {
            line.add(glyph);
            line.right = glyph.x + glyph.width + spacing;
        }
        line.end_script();
        line
    }

    fn size(&self) -> f64 {
        self.sizes.0 / self.sizes.1
    }

    fn add(&mut self, &Glyph { ref text, x, y, size, .. }: &Glyph) {
        if size > self.largest {
            (self.largest, self.height) = (size, y);
        }
        // Unmarked, 2 to the power of 32 would be quoted as 232.
        let rise = (y - self.height) / self.largest;
        let is_script = size * HEADING_SIZE < self.largest && rise.abs() > SCRIPT_SHIFT;
        let mark = is_script.then_some(if rise > 0.0 { '^' } else { '_' });
        if mark != self.script.map(|(mark, _)| mark) {
            self.end_script();
        }
        match (x - self.right) / size {
            gap if gap.abs() > COLUMN_GAP => self.text.push('\t'),
            gap if gap > WORD_GAP && !self.text.ends_with(' ') => self.text.push(' '),
            _ => {}
        }
        if let (Some(mark), None) = (mark, self.script) {
            self.text.push(mark);
            self.script = Some((mark, self.text.len()));
        }
        self.text += text;
        self.sizes = (self.sizes.0 + size, self.sizes.1 + 1.0);
    }

    fn end_script(&mut self) {
        if let Some((_, start)) = self.script.take()
            && self.text[start..].chars().skip(1).any(|c| !c.is_alphanumeric())
        {
            self.text.insert(start, '(');
            self.text.push(')');
        }
    }
}

/// What is added after each letter of a row that is set wide or tight, and parts no words.
fn letter_spacing(row: &Row) -> f64 {
    let mut gaps: Vec<_> = row.array_windows().map(|[a, b]| b.x - a.x - a.width).collect();
    gaps.sort_by(f64::total_cmp);
    // In a formula or a table, most gaps are real ones.
    let letters = row.iter().filter(|glyph| glyph.text.starts_with(char::is_alphabetic)).count();
    let is_words = row.len() >= SPACED_GLYPHS && letters * 3 >= row.len() * 2;
    gaps.get(gaps.len() / 4).filter(|_| is_words).copied().unwrap_or(0.0)
}

/// The size of a document's running text, and the distance between its lines.
pub(super) struct Style {
    size: f64,
    leading: f64,
}

impl Style {
    pub(super) fn of(pages: &[Page]) -> Self {
        let lines = pages.iter().flat_map(|page| &page.lines);
        let size = commonest(lines.map(|line| (line.size(), line.text.len())));
        let pairs = pages.iter().flat_map(|page| page.lines.array_windows());
        let gaps = pairs.map(|[above, line]| (above.height - line.height, above.text.len()));
        Self { size, leading: commonest(gaps.filter(|&(gap, _)| gap > 0.0)) }
    }

    /// Paragraphs have an empty line between them, and a heading begins with `# `.
    pub(super) fn text(&self, page: &Page) -> String {
        let paragraph = |lines: &[Line], is_heading| {
            let texts: Vec<_> = lines.iter().map(|line| line.text.trim()).collect();
            match is_heading {
                true => format!("# {}", texts.join(" ")),
                // A line of a program may begin like a heading.
                false => format!("\n{}", texts.join("\n")).replace("\n#", "\n #")[1..].to_owned(),
            }
        };
        let body = self.paragraphs(&page.lines).map(|it| paragraph(it, self.is_heading(it)));
        let asides = page.asides.iter().flat_map(|lines| self.paragraphs(lines));
        body.chain(asides.map(|it| paragraph(it, false))).collect::<Vec<_>>().join("\n\n")
    }

    /// The largest heading on the page.
    pub(super) fn title(&self, page: &Page) -> Option<String> {
        let headings = self.paragraphs(&page.lines).filter(|lines| self.is_heading(lines));
        let lines = headings.min_by(|a, b| b[0].size().round().total_cmp(&a[0].size().round()))?;
        Some(lines.iter().map(|line| line.text.trim()).collect::<Vec<_>>().join(" "))
    }

    fn is_heading(&self, lines: &[Line]) -> bool {
        let text = || lines.iter().flat_map(|line| line.text.chars());
        lines.iter().all(|line| line.size() >= self.size * HEADING_SIZE)
            && text().count() <= HEADING_CHARS
            && text().filter(|c| c.is_alphabetic()).count() >= 3
    }

    fn paragraphs<'a>(&self, lines: &'a [Line]) -> impl Iterator<Item = &'a [Line]> {
        lines.chunk_by(|above, line| {
            let (scale, gap) = (line.size() / self.size, above.height - line.height);
            let is_indented = line.left - above.left > self.size * INDENT
                && above.text.trim_end().ends_with(['.', ':', '?', '!']);
            let is_like =
                (1.0 / HEADING_SIZE..HEADING_SIZE).contains(&(above.size() / line.size()));
            // Where the text goes up, it goes on in the next column.
            let flows_on = gap < 0.0 && line.text.starts_with(char::is_lowercase);
            let is_near = gap > 0.0 && gap <= self.leading * scale.max(1.0) * PARAGRAPH_GAP;
            is_like && (flows_on || is_near && !is_indented)
        })
    }
}

/// To the nearest half point.
fn commonest(weighted: impl Iterator<Item = (f64, usize)>) -> f64 {
    let mut weights = BTreeMap::<u32, usize>::new();
    for (value, weight) in weighted {
        *weights.entry((value * 2.0).round() as u32).or_default() += weight;
    }
    let commonest = weights.into_iter().max_by_key(|&(_, weight)| weight);
    commonest.map_or(1.0, |(halves, _)| f64::from(halves.max(1)) / 2.0)
}
