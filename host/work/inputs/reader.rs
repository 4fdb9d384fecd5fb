//! The sealed process that turns one PDF into text.

use std::panic::{self, AssertUnwindSafe};

use pdf_extract::Document;

use super::{
    Contents, FILE_TEXT_BYTES, Reading,
    layout::{Page, Style},
};
use crate::{sandbox::Chore, text};

pub(super) const READER: Chore = Chore { name: "triumvir-pdf-reader", is_sealed: true };
/// A scan may still have a page number or a stamp as text.
const FEWEST_LETTERS_A_PAGE: usize = 20;

/// Reads a PDF and exits, if this process was started to.
pub fn read_pdf_if_asked() {
    READER.do_if_asked(|file| serde_json::to_vec(&read(file)).ok());
}

fn read(file: &[u8]) -> Reading {
    let pdf = Document::load_mem(file).map_err(|cause| {
        format!("it is damaged, or not a PDF: {}", text::short(&cause.to_string(), 200))
    })?;
    if pdf.is_encrypted() {
        return Err("it is encrypted; save a copy without the password".into());
    }
    let (mut pages, mut lost_pages, mut bytes) = (Vec::new(), Vec::new(), 0);
    for number in pdf.get_pages().into_keys() {
        let page = page(&pdf, number).unwrap_or_else(|| {
            lost_pages.push(number);
            Page::default()
        });
        bytes += page.bytes();
        if bytes > FILE_TEXT_BYTES {
            return Err(format!("it holds more than {} MiB of text", FILE_TEXT_BYTES >> 20));
        }
        pages.push(page);
    }
    let style = Style::of(&pages);
    let text = pages.iter().map(|page| style.text(page)).collect::<Vec<_>>().join("\u{c}");
    let letters = text.chars().filter(|c| c.is_alphabetic()).count();
    match pages.len() - lost_pages.len() {
        0 => Err("it is damaged: none of its pages can be read".into()),
        read if letters < read * FEWEST_LETTERS_A_PAGE => {
            Err("it has next to no text, as with a scan; add some with an OCR program".into())
        }
        _ => {
            // The metadata often holds no more than the name of a file.
            let title = title(&pdf).filter(|title| title.contains(' ') && !title.contains(".doc"));
            let title = title.or_else(|| style.title(&pages[0])).unwrap_or_default();
            Ok(Contents { text, title, lost_pages })
        }
    }
}

/// The parser panics at what it does not expect, and the other pages may be sound.
fn page(pdf: &Document, number: u32) -> Option<Page> {
    let mut page = Page::default();
    let read = || pdf_extract::output_doc_page(pdf, &mut page, number);
    panic::catch_unwind(AssertUnwindSafe(read)).ok()?.ok()?;
    Some(page)
}

fn title(pdf: &Document) -> Option<String> {
    let info = pdf.trailer.get_deref(b"Info", pdf).ok()?.as_dict().ok()?;
    let title = pdf_extract::decode_text_string(info.get_deref(b"Title", pdf).ok()?).ok()?;
    Some(text::short(&title, 300))
}
