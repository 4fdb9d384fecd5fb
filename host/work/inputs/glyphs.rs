//! Follows a PDF page's commands to learn where each letter is. Only those about text are looked
//! at, so no picture, colour or drawing can get in the way.

use std::rc::Rc;

use hayro_font::{
    hayro_syntax::{
        content::UntypedIter,
        object::{self, Dict, Name, Object, Stream},
        page::{Page, Resources},
        xref::XRef,
    },
    kurbo::{Affine, Point, Vec2},
};

use super::{
    FILE_TEXT_BYTES,
    font::{Font, Fonts},
};

const DEEPEST_FORM: usize = 32;
/// Put after the commands, since the parser stops without a word at what it cannot read.
const END: &[u8] = b"EndOfCommands";
/// The directions of writing are told apart by this many degrees.
const TURN: f64 = 15.0;

/// In points, on the page as it is when turned so that the glyph stands upright.
pub(super) struct Glyph {
    pub text: Rc<str>,
    /// How far the page is turned, in steps of [`TURN`].
    pub turn: i32,
    pub x: f64,
    /// From the bottom.
    pub y: f64,
    pub width: f64,
    pub size: f64,
}

#[derive(Default)]
pub(super) struct Drawn {
    /// In the order in which they are drawn.
    pub glyphs: Vec<Glyph>,
    /// Of their text. Past [`FILE_TEXT_BYTES`], the page is given up.
    pub bytes: usize,
    /// Some of its text may be missing.
    pub is_damaged: bool,
}

pub(super) fn draw<'a>(page: &Page<'a>, fonts: &mut Fonts<'a>) -> Drawn {
    let mut pen = Pen { objects: page.xref(), fonts, drawn: Drawn::default(), forms: Vec::new() };
    let streams = match page.raw().get::<Object>("Contents") {
        Some(Object::Array(parts)) => {
            let mut streams: Vec<_> = parts.filter_iter::<Stream>().map(Some).collect();
            streams.resize(parts.raw_iter().count(), None);
            streams
        }
        Some(Object::Stream(stream)) => vec![Some(stream)],
        _ => Vec::from_iter(page.raw().get_ref("Contents").map(|_| None)),
    };
    pen.follow(&streams, page.resources(), State::default());
    pen.drawn
}

/// The part of the graphics state that bears on text.
#[derive(Clone, Default)]
struct State<'a> {
    to_page: Affine,
    font: Option<Rc<Font<'a>>>,
    size: f64,
    letter_spacing: f64,
    word_spacing: f64,
    /// The horizontal scale, less 1.
    stretch: f64,
    leading: f64,
    rise: f64,
    /// Where the line begins, and where the next glyph goes.
    line: Affine,
    text: Affine,
}

impl State<'_> {
    fn begin_line(&mut self, line: Affine) {
        (self.line, self.text) = (line, line);
    }

    fn next_line(&mut self, x: f64, y: f64) {
        self.begin_line(self.line * Affine::translate((x, y)));
    }

    /// One unit in the direction of the font's advances.
    fn step(&self) -> Vec2 {
        match self.font.as_ref().is_some_and(|font| font.is_vertical()) {
            true => Vec2::new(0.0, 1.0),
            false => Vec2::new(1.0 + self.stretch, 0.0),
        }
    }

    fn advance(&mut self, distance: f64) {
        self.text *= Affine::translate(self.step() * distance);
    }
}

struct Pen<'f, 'a> {
    objects: &'a XRef,
    fonts: &'f mut Fonts<'a>,
    drawn: Drawn,
    /// Those that are being drawn, one within the other.
    forms: Vec<object::ObjectIdentifier>,
}

impl<'a> Pen<'_, 'a> {
    /// A command may begin in one stream and end in the next.
    fn follow(
        &mut self,
        streams: &[Option<Stream>],
        resources: &Resources<'a>,
        mut now: State<'a>,
    ) {
        let mut commands = Vec::new();
        for stream in streams {
            let part = stream.as_ref().and_then(|stream| {
                // An empty stream that is compressed has a few bytes too.
                let part = stream.decoded_data().ok()?;
                (!part.is_empty() || stream.raw_data().len() < 32).then_some(part)
            });
            self.drawn.is_damaged |= part.is_none();
            commands.extend_from_slice(&part.unwrap_or_default());
            commands.push(b'\n');
        }
        commands.extend(END);

        let (mut commands, mut saved, mut marks) = (UntypedIter::new(&commands), vec![], vec![]);
        while let Some(command) = commands.next().filter(|_| self.drawn.bytes <= FILE_TEXT_BYTES) {
            let operands: Vec<_> = command.operands().collect();
            match (&**command.operator, &operands[..]) {
                (END, _) => return,
                (b"q", _) => saved.push(now.clone()),
                (b"Q", _) => now = saved.pop().unwrap_or(now),
                (b"Do", [.., Object::Name(name)]) => self.form(name, resources, &now),
                (b"Tf", [.., Object::Name(name), Object::Number(size)]) => {
                    let font = resources.get_font(name).and_then(|font| self.fonts.get(&font));
                    (now.font, now.size) = (font, size.as_f64());
                }
                (b"gs", [.., Object::Name(name)]) => {
                    let settings = resources.get_ext_g_state(name);
                    if let Some((font, size)) = settings.and_then(|it| it.get::<(Dict, _)>("Font"))
                    {
                        (now.font, now.size) = (self.fonts.get(&font), size);
                    }
                }
                (b"BMC" | b"BDC", _) => {
                    marks.push((self.drawn.glyphs.len(), actual_text(&operands, resources)));
                }
                (b"EMC", _) => {
                    if let Some((first, Some(text))) = marks.pop() {
                        self.respell(first, &text);
                    }
                }
                (operator, _) if !operator.is_ascii() => self.drawn.is_damaged = true,
                (operator, _) => self.write(operator, &operands, &mut now),
            }
        }
        self.drawn.is_damaged = true;
    }

    /// The commands that need no resources.
    fn write(&mut self, operator: &[u8], operands: &[&Object], now: &mut State) {
        let numbers = operands.iter().filter_map(|operand| match operand {
            Object::Number(number) => Some(number.as_f64()),
            _ => None,
        });
        match (operator, &numbers.collect::<Vec<_>>()[..]) {
            (b"cm", &[.., a, b, c, d, e, f]) => now.to_page *= Affine::new([a, b, c, d, e, f]),
            (b"Tm", &[.., a, b, c, d, e, f]) => now.begin_line(Affine::new([a, b, c, d, e, f])),
            (b"BT", _) => now.begin_line(Affine::IDENTITY),
            (b"Td", &[.., x, y]) => now.next_line(x, y),
            (b"TD", &[.., x, y]) => {
                now.leading = -y;
                now.next_line(x, y);
            }
            (b"T*" | b"'", _) => now.next_line(0.0, -now.leading),
            (b"\"", &[.., words, letters]) => {
                (now.word_spacing, now.letter_spacing) = (words, letters);
                now.next_line(0.0, -now.leading);
            }
            (b"Tc", &[.., spacing]) => now.letter_spacing = spacing,
            (b"Tw", &[.., spacing]) => now.word_spacing = spacing,
            (b"Tz", &[.., percent]) => now.stretch = percent / 100.0 - 1.0,
            (b"TL", &[.., leading]) => now.leading = leading,
            (b"Ts", &[.., rise]) => now.rise = rise,
            _ => {}
        }
        match (operator, operands) {
            (b"Tj" | b"'" | b"\"", [.., Object::String(text)]) => self.show(text.as_bytes(), now),
            (b"TJ", [.., Object::Array(parts)]) => {
                for part in parts.iter::<Object>() {
                    match part {
                        Object::String(text) => self.show(text.as_bytes(), now),
                        Object::Number(kern) => now.advance(-kern.as_f64() / 1e3 * now.size),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    fn show(&mut self, bytes: &[u8], now: &mut State) {
        let Some(font) = now.font.clone() else {
            self.drawn.is_damaged |= !bytes.is_empty();
            return;
        };
        let to_page = now.to_page * now.text;
        let on_page = |way: Vec2| to_page * way.to_point() - to_page * Point::ZERO;
        let along = on_page(now.step() * if font.is_vertical() { -now.size } else { now.size });
        let turn = (along.atan2().to_degrees() / TURN).round();
        let upright = Affine::rotate(-(turn * TURN).to_radians());
        let turn = (turn as i32).rem_euclid((360.0 / TURN) as i32);
        // Across the line, so that neither slant nor stretch counts.
        let across = if font.is_vertical() { Vec2::new(1.0, 0.0) } else { Vec2::new(0.0, 1.0) };
        let size = on_page(across * now.size).cross(along.normalize()).abs() * font.scale;
        for character in font.characters(bytes) {
            let Point { x, y } = upright * now.to_page * now.text * Point::new(0.0, now.rise);
            let width = character.advance.abs() * along.length();
            if size.is_normal()
                && (x + y + width).is_finite()
                && self.drawn.bytes <= FILE_TEXT_BYTES
            {
                self.drawn.bytes += character.text.len().max(1);
                self.drawn.glyphs.push(Glyph { text: character.text, turn, x, y, width, size });
            }
            let space = if character.is_space { now.word_spacing } else { 0.0 };
            now.advance(character.advance * now.size + now.letter_spacing + space);
        }
    }

    fn form(&mut self, name: &Name, outer: &Resources<'a>, now: &State<'a>) {
        // Looked up afresh, since the parser hides an object that it has passed on the way here.
        let Some(id) = outer.x_objects.get_ref(name) else { return };
        let Some(form) = self.objects.get::<Stream>(id.into()) else {
            self.drawn.is_damaged = true;
            return;
        };
        if form.dict().get::<Name>("Subtype").is_none_or(|it| *it != *b"Form") {
            return;
        }
        if self.forms.len() == DEEPEST_FORM || self.forms.contains(&form.obj_id()) {
            self.drawn.is_damaged = true;
            return;
        }
        let own = form.dict().get("Resources").map(Resources::new);
        let matrix = form.dict().get("Matrix").map_or(Affine::IDENTITY, Affine::new);
        let within = State { to_page: now.to_page * matrix, ..now.clone() };
        self.forms.push(form.obj_id());
        self.follow(&[Some(form)], own.as_ref().unwrap_or(outer), within);
        self.forms.pop();
    }

    /// The glyphs from the `first` on stand for `text`, as a ligature does for its letters.
    fn respell(&mut self, first: usize, text: &str) {
        let Some([first, rest @ ..]) = self.drawn.glyphs.get_mut(first..) else { return };
        first.text = text.replace(char::is_control, " ").into();
        rest.iter_mut().for_each(|glyph| glyph.text = "".into());
        self.drawn.bytes += text.len();
    }
}

fn actual_text(operands: &[&Object], resources: &Resources) -> Option<String> {
    let text = |properties: &Dict| {
        properties.get::<object::String>("ActualText").map(|it| text_of(it.as_bytes()))
    };
    match operands {
        [_, Object::Dict(properties)] => text(properties),
        [_, Object::Name(name)] => text(&resources.properties.get(name)?),
        _ => None,
    }
}

/// A string that is not drawn, such as a title.
pub(super) fn text_of(bytes: &[u8]) -> String {
    /// Where PDFDocEncoding is not Latin-1, from 128 on.
    const OWN: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
    let letter = |&byte: &u8| {
        byte.checked_sub(128).and_then(|at| OWN.chars().nth(at.into())).unwrap_or(byte.into())
    };
    match bytes {
        [0xfe, 0xff, rest @ ..] => {
            let units: Vec<_> =
                rest.as_chunks().0.iter().map(|&it| u16::from_be_bytes(it)).collect();
            String::from_utf16_lossy(&units)
        }
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8_lossy(rest).into(),
        _ => bytes.iter().map(letter).collect(),
    }
}
