//! Says which letters a PDF's font draws for the bytes of a string, and how wide they are.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
};

use hayro_cmap::BfString;
use hayro_font::{
    CMapResolverFn, CharCode, FontCache, FontGlyph, FontQuery, FontResolverFn, OutlineGlyph,
    UNITS_PER_EM, hayro_syntax::object::Dict,
};
use skrifa::{FontRef, MetadataProvider};

/// The usual width of a small letter, as a share of the size of the type.
const LETTER_WIDTH: f64 = 0.5;

/// A document's fonts, each loaded once.
#[derive(Default)]
pub(super) struct Fonts<'a> {
    programs: FontCache<'a>,
    loaded: BTreeMap<&'a [u8], Option<Rc<Font<'a>>>>,
}

impl<'a> Fonts<'a> {
    pub(super) fn get(&mut self, dictionary: &Dict<'a>) -> Option<Rc<Font<'a>>> {
        let load = || {
            // A font that the file only names is stood in for, which gives its widths.
            let stand_in: FontResolverFn = Arc::new(|query| match query {
                FontQuery::Standard(font) => Some(font.get_font_data()),
                FontQuery::Fallback(font) => Some(font.pick_standard_font().get_font_data()),
            });
            let encodings: CMapResolverFn = Arc::new(hayro_cmap::load_embedded);
            self.programs.font(dictionary, &stand_in, &encodings).map(Font::new).map(Rc::new)
        };
        self.loaded.entry(dictionary.data()).or_insert_with(load).clone()
    }
}

pub(super) struct Font<'a> {
    font: hayro_font::Font<'a>,
    /// How large its letters are at size 1. A Type 3 font may draw them at any scale.
    pub scale: f64,
    known: RefCell<BTreeMap<(u32, u8), Character>>,
    by_glyph: OnceCell<BTreeMap<u32, char>>,
}

#[derive(Clone)]
pub(super) struct Character {
    /// U+FFFD if the font does not say.
    pub text: Rc<str>,
    /// At size 1. It is negative for writing that runs down the page.
    pub advance: f64,
    /// The spacing of words applies to it.
    pub is_space: bool,
}

impl<'a> Font<'a> {
    fn new(font: hayro_font::Font<'a>) -> Self {
        let code = |value| CharCode { value, len: 1 };
        let mean_width = |codes: std::ops::RangeInclusive<u32>| {
            let widths = codes.map(|it| font.code_advance(code(it)).x.abs()).filter(|it| *it > 0.0);
            let (sum, count) = widths.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
            (count > 0.0).then(|| sum / count / f64::from(UNITS_PER_EM))
        };
        let is_drawn = matches!(font.glyph(Default::default(), code(0)), FontGlyph::Type3(_));
        let width = is_drawn.then(|| mean_width(97..=122).or_else(|| mean_width(0..=255)));
        let scale = width.flatten().map(|width| width / LETTER_WIDTH);
        let scale = scale.filter(|scale| !(0.4..2.5).contains(scale)).unwrap_or(1.0);
        Self { font, scale, known: RefCell::default(), by_glyph: OnceCell::new() }
    }

    pub(super) fn is_vertical(&self) -> bool {
        !self.font.is_horizontal()
    }

    pub(super) fn characters(&self, bytes: &[u8]) -> impl Iterator<Item = Character> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let code = (at < bytes.len()).then(|| self.font.read_code(bytes, at))?;
            at += usize::from(code.len.max(1));
            let mut known = self.known.borrow_mut();
            Some(known.entry((code.value, code.len)).or_insert_with(|| self.decode(code)).clone())
        })
    }

    fn decode(&self, code: CharCode) -> Character {
        let spell = |text| match text {
            BfString::Char(letter) => letter.to_string(),
            BfString::String(letters) => letters,
        };
        let byte = u8::try_from(code.value).ok().filter(|_| code.len == 1);
        let ascii = byte.filter(|byte| (b' '..=b'~').contains(byte)).map(char::from);
        let text = match self.font.glyph(self.font.map_code(code), code) {
            FontGlyph::Outline(glyph) => (glyph.as_unicode().map(spell))
                .or_else(|| ascii.or_else(|| self.in_program(&glyph)).map(Into::into)),
            FontGlyph::Type3(glyph) => (glyph.as_unicode().map(spell))
                .or_else(|| ascii.map(Into::into))
                .or_else(|| tex_ligature(byte?).map(Into::into)),
        };
        let clean = |c: char| match c {
            _ if c.is_whitespace() => ' ',
            _ if c.is_control() => '\u{fffd}',
            _ => c,
        };
        let text: String = text.as_deref().unwrap_or("\u{fffd}").chars().map(clean).collect();
        let advance = self.font.code_advance(code) / f64::from(UNITS_PER_EM);
        let advance = if self.is_vertical() { advance.y } else { advance.x };
        Character { text: text.into(), advance, is_space: byte == Some(b' ') }
    }

    /// The letter for which the embedded font's own table gives this glyph.
    fn in_program(&self, glyph: &OutlineGlyph) -> Option<char> {
        let invert = || {
            let program = glyph.font_data()?.data;
            let table = FontRef::from_index((*program).as_ref(), 0).ok()?.charmap();
            let mut letters = BTreeMap::new();
            for (letter, glyph) in table.mappings().filter(|(_, glyph)| glyph.to_u32() != 0) {
                letters.entry(glyph.to_u32()).or_insert(char::from_u32(letter)?);
            }
            Some(letters)
        };
        let letters = self.by_glyph.get_or_init(|| invert().unwrap_or_default());
        letters.get(&glyph.glyph_id().to_u32()).copied()
    }
}

/// TeX's bitmap fonts name no glyph, but keep to its encodings OT1 and T1.
fn tex_ligature(code: u8) -> Option<&'static str> {
    let at = usize::from(code.checked_sub(if code < 27 { 11 } else { 27 })?);
    ["ff", "fi", "fl", "ffi", "ffl"].get(at).copied()
}
