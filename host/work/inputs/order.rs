//! Puts a page's glyphs into rows, in the order in which they are read. That is nearly always the
//! order in which they are drawn, so it is changed only on clear signs.

use std::collections::BTreeMap;

use super::glyphs::Glyph;

/// Distances, as shares of the size of the type.
const NEW_ROW: f64 = 0.6;
const OVERPRINT: f64 = 0.08;
const GUTTER: f64 = 1.2;
const NEXT_ROW: f64 = 2.0;
/// Columns of running text have this many rows of this many glyphs side by side. A table has not.
const COLUMN_ROWS: usize = 2;
const COLUMN_GLYPHS: usize = 24;
const MOST_GUTTERS: usize = 3;
/// How far back the glyph is looked for that another is printed over.
const OVERPRINT_GLYPHS: usize = 200;

/// It is never empty.
pub(super) type Row = Vec<Glyph>;

/// The rows of each direction of writing, that with the most text first.
pub(super) fn blocks(glyphs: Vec<Glyph>) -> Vec<Vec<Row>> {
    let mut turns = BTreeMap::<_, Vec<_>>::new();
    glyphs.into_iter().for_each(|glyph| turns.entry(glyph.turn).or_default().push(glyph));
    let mut turns: Vec<_> = turns.into_values().collect();
    turns.sort_by_key(|glyphs| std::cmp::Reverse(glyphs.len()));
    turns.into_iter().map(|glyphs| downwards(columns(rows(glyphs), MOST_GUTTERS))).collect()
}

fn rows(glyphs: Vec<Glyph>) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    // Of the row's last glyph of full size, since the rows of a scanned page slope.
    let (mut height, mut size) = (0.0, 0.0);
    for glyph in glyphs {
        let goes_on = (glyph.y - height).abs() <= glyph.size.max(size) * NEW_ROW;
        if !goes_on || glyph.size >= size * 0.9 {
            (height, size) = (glyph.y, glyph.size);
        }
        match rows.last_mut().filter(|_| goes_on) {
            Some(row) if is_overprint(row, &glyph) => {}
            Some(row) => row.push(glyph),
            None => rows.push(vec![glyph]),
        }
    }
    rows.retain(|row| row.iter().any(|glyph| !glyph.text.trim().is_empty()));
    rows
}

/// Some programs make text bold by drawing it twice.
fn is_overprint(row: &Row, glyph: &Glyph) -> bool {
    let near = (glyph.size * OVERPRINT).min(glyph.width / 2.0);
    let is_same = |it: &Glyph| (it.x - glyph.x).abs() < near && it.text == glyph.text;
    let mut earlier = row.iter().rev().take(OVERPRINT_GLYPHS);
    row.last().is_some_and(|last| glyph.x < last.x + near) && earlier.any(is_same)
}

/// Where a column begins to the right of another.
fn gutters(row: &Row) -> impl Iterator<Item = f64> {
    let is_gutter = |at: &usize| {
        let (left, right) = (&row[at - 1], &row[*at]);
        right.x - left.x - left.width > right.size * GUTTER
    };
    (COLUMN_GLYPHS..row.len().saturating_sub(COLUMN_GLYPHS)).filter(is_gutter).map(|at| row[at].x)
}

/// Parts the columns that were drawn a row at a time across the page.
fn columns(rows: Vec<Row>, most_gutters: usize) -> Vec<Row> {
    let mut starts = BTreeMap::<i64, usize>::new();
    rows.iter().flat_map(gutters).for_each(|x| *starts.entry(x.round() as i64).or_default() += 1);
    let start = starts.into_iter().max_by_key(|&(_, count)| count);
    let Some((start, _)) = start.filter(|&(_, count)| count >= COLUMN_ROWS && most_gutters > 0)
    else {
        return rows;
    };
    let edge = start as f64 - 1.0;
    let (mut all, mut left, mut right) = (Vec::new(), Vec::new(), Vec::new());
    let mut close = |left: &mut Vec<Row>, right: &mut Vec<Row>, across: Option<Row>| {
        for column in [left, right] {
            column.retain(|row| !row.is_empty());
            all.extend(columns(std::mem::take(column), most_gutters - 1));
        }
        all.extend(across);
    };
    for row in rows {
        let is_in_gutter = |it: &Glyph| it.x < edge && it.x + it.width > edge - it.size / 2.0;
        if row.iter().any(is_in_gutter) {
            close(&mut left, &mut right, Some(row));
        } else {
            let (before, after) = row.into_iter().partition(|glyph| glyph.x < edge);
            left.push(before);
            right.push(after);
        }
    }
    close(&mut left, &mut right, None);
    all
}

/// Turns over the paragraphs that were drawn from their last row up.
fn downwards(mut rows: Vec<Row>) -> Vec<Row> {
    let goes_up = |below: &Row, above: &Row| {
        let (from, to) = (&below[0], &above[0]);
        above.len() >= COLUMN_GLYPHS
            && (0.0..to.size * NEXT_ROW).contains(&(to.y - from.y))
            && (to.x - from.x).abs() < to.size * NEXT_ROW
    };
    rows.chunk_by_mut(goes_up).for_each(<[Row]>::reverse);
    rows
}
