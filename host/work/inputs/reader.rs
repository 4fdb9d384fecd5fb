//! The sealed process that turns one PDF into text.

use std::panic::{self, AssertUnwindSafe};

use hayro_font::hayro_syntax::{LoadPdfError, Pdf, object::Dict};

use super::{
    Contents, FILE_TEXT_BYTES, Reading,
    font::Fonts,
    glyphs::{self, Drawn},
    layout::{Page, Style},
};
use crate::{sandbox::Chore, text};

pub(super) const READER: Chore = Chore { name: "triumvir-pdf-reader", is_sealed: true };
/// A scan may still have a page number or a stamp as text.
const FEWEST_LETTERS: usize = 20;

/// Reads a PDF and exits, if this process was started to.
pub fn read_pdf_if_asked() {
    READER.do_if_asked(|file| serde_json::to_vec(&read(file)).ok());
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Damaged,
    /// Its fonts do not say which letters their glyphs are.
    Unspelled,
    Blank,
}

fn read(file: &[u8]) -> Reading {
    let pdf = open(file)?;
    let (mut pages, mut flaws, mut bytes) = (Vec::new(), Vec::new(), 0);
    let mut fonts = Fonts::default();
    for page in pdf.pages().iter() {
        // If the parser panics, the other pages may still be sound.
        let drawn = panic::catch_unwind(AssertUnwindSafe(|| glyphs::draw(page, &mut fonts)));
        let drawn = drawn.unwrap_or(Drawn { is_damaged: true, ..Drawn::default() });
        bytes += drawn.bytes;
        if bytes > FILE_TEXT_BYTES {
            return Err(format!("it holds more than {} MiB of text", FILE_TEXT_BYTES >> 20));
        }
        flaws.push((flaw(&drawn), count(&drawn, char::is_alphabetic) >= FEWEST_LETTERS));
        pages.push(Page::of(drawn.glyphs));
    }
    let with = |wanted| {
        let numbered = flaws.iter().zip(1_usize..).filter(|((flaw, _), _)| *flaw == Some(wanted));
        numbered.map(|(_, number)| number.to_string()).collect::<Vec<_>>()
    };
    let [damaged, unspelled, blank] = [Flaw::Damaged, Flaw::Unspelled, Flaw::Blank].map(with);
    if flaws.iter().all(|&(flaw, has_text)| !has_text || flaw == Some(Flaw::Unspelled)) {
        return Err(match () {
            () if !unspelled.is_empty() => {
                "its fonts do not say which letters they draw; add text with an OCR program"
            }
            () if damaged.len() >= blank.len() => "it is damaged: none of its pages can be read",
            () => "it has next to no text, as with a scan; add some with an OCR program",
        }
        .into());
    }
    // A few are figures, or left empty.
    let blank = if blank.len() * 2 > pages.len() { blank } else { Vec::new() };
    let gaps = [
        ("are damaged", damaged),
        ("have fonts that do not say which letters they draw", unspelled),
        ("have no text, as with a scan", blank),
    ];
    let gaps = gaps.into_iter().filter(|(_, pages)| !pages.is_empty());
    let gaps =
        gaps.map(|(how, all)| format!("these pages {how}: {}", text::short(&all.join(", "), 200)));
    let missing = promised_pages(&pdf).and_then(|all| all.checked_sub(pages.len()));
    let missing = missing.filter(|&missing| missing > 0).map(|missing| {
        format!(
            "it is damaged and lacks {}, so later ones are misnumbered",
            text::count(missing, "page")
        )
    });

    let style = Style::of(&pages);
    let text = pages.iter().map(|page| style.text(page)).collect::<Vec<_>>().join("\u{c}");
    let title = pdf.metadata().title.as_deref().map(|it| text::short(&glyphs::text_of(it), 300));
    // The metadata often holds no more than the name of a file.
    let title = title.filter(|title| title.trim().contains(' ') && !title.contains(".doc"));
    let title = title.or_else(|| style.title(&pages[0])).unwrap_or_default();
    Ok(Contents { text, title, gaps: gaps.chain(missing).collect() })
}

fn open(file: &[u8]) -> Result<Pdf, &'static str> {
    let last = |word: &str| file.windows(word.len()).rposition(|it| it == word.as_bytes());
    // The parser would make do with the pages that are left, and say nothing.
    if last("endobj") > last("startxref").or_else(|| last("trailer")) {
        return Err("it is damaged: its end is missing; fetch it again");
    }
    Pdf::new(file.to_vec()).map_err(|cause| match cause {
        LoadPdfError::Decryption(_) => "it is encrypted; save a copy without the password",
        LoadPdfError::Invalid => "it is damaged, or not a PDF",
    })
}

fn promised_pages(pdf: &Pdf) -> Option<usize> {
    pdf.xref().get::<Dict>(pdf.xref().root_id())?.get::<Dict>("Pages")?.get("Count")
}

fn count(page: &Drawn, counts: fn(char) -> bool) -> usize {
    page.glyphs.iter().map(|glyph| glyph.text.matches(counts).count()).sum()
}

fn flaw(page: &Drawn) -> Option<Flaw> {
    let letters = count(page, char::is_alphabetic);
    match () {
        () if page.is_damaged => Some(Flaw::Damaged),
        () if count(page, |c| c == '\u{fffd}') > letters.max(FEWEST_LETTERS) => {
            Some(Flaw::Unspelled)
        }
        () => (letters < FEWEST_LETTERS).then_some(Flaw::Blank),
    }
}
