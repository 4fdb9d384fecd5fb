//! Sound PDFs are read, however they are made.

use super::{
    pdf::{Pdf, lines, paragraph, stream},
    *,
};
use crate::world::assert_has;

fn sentence(name: &str) -> String {
    format!(
        "Cache eviction on the {name} trace is efficient and keeps the pages that were read most often."
    )
}

fn hex(line: &str, code: impl Fn(u8) -> String) -> String {
    format!("<{}> Tj T*", line.bytes().map(code).collect::<String>())
}

fn after(commands: &str, text: &str) -> Pdf {
    Pdf::of(&[&format!("{commands}\n{}", paragraph(text))])
}

fn shown(text: &str, show: impl Fn(&str) -> String) -> Pdf {
    Pdf::of(&[&lines(text, show)])
}

/// Each line of `text` at a height of its own, with the commands that `show` makes of that.
fn placed(text: &str, show: impl Fn(usize, &str) -> String) -> Vec<String> {
    let lines = textwrap::wrap(text, 45).into_iter().enumerate();
    lines.map(|(at, line)| format!("BT /F 10 Tf {} ET\n", show(500 - 12 * at, &line))).collect()
}

type Maker = fn(&str) -> Pdf;

const KINDS: [(&str, Maker); 24] = [
    ("image", |text| Pdf {
        resources: "/XObject << /I 4 0 R >>".into(),
        objects: vec![stream("/Subtype /Image /Width 4 /Height 1", " m l")],
        ..after("/I Do", text)
    }),
    ("inline", |text| after("q BI /W 4 /H 1 /BPC 8 /CS /G ID ((<[ EI Q", text)),
    ("colours", |text| Pdf {
        resources: "/ColorSpace << /C [/Indexed /DeviceRGB 1 <000000ff0000>] >>".into(),
        ..after("/C cs 1 sc /Pattern CS /P SCN /S sh 0 0 0 1 k", text)
    }),
    ("landscape", |text| Pdf { page: "/Rotate 90".into(), ..after("0 1 -1 0 612 0 cm", text) }),
    ("inverted", |text| Pdf { page: "/Rotate 180".into(), ..after("-1 0 0 -1 612 792 cm", text) }),
    ("slanted", |text| after(".866 .5 -.5 .866 300 0 cm", text)),
    ("stamped", |text| after("BT /F 20 Tf 0 1 -1 0 30 200 Tm (A stamp in the margin) Tj ET", text)),
    ("apostrophe", |text| shown(text, |line| format!("({line}) '"))),
    ("quote", |text| shown(text, |line| format!("1 0.1 ({line}) \""))),
    ("kerned", |text| {
        shown(text, |it| format!("[({})] TJ T*", it.replace(' ', ")-280(").replace('e', ")25(e")))
    }),
    ("spaced", |text| after("2 Tc 80 Tz", text)),
    ("invisible", |text| after("3 Tr", text)),
    ("form", |text| {
        Pdf::of(&["/X Do"]).with_forms(&["/X Do", &paragraph(text).replace("/F", "/G")])
    }),
    ("streams", |text| Pdf {
        pages: vec![paragraph(text).split_inclusive(')').map(Into::into).collect()],
        ..Pdf::of(&[])
    }),
    ("differences", |text| Pdf {
        font: "/Type1 /BaseFont /Times-Roman /Encoding << /Differences [1 /f_f_i /uni0065] >>"
            .into(),
        ..shown(text, |it| format!("({}) '", it.replace("ffi", "\\001").replace('e', "\\002")))
    }),
    ("respelled", |text| {
        let ligature = ") Tj /Span << /ActualText (ffi) >> BDC (#) Tj EMC (";
        shown(text, |line| format!("({}) Tj T*", line.replace("ffi", ligature)))
    }),
    ("composite", |text| Pdf {
        font: "/Type0 /BaseFont /Any /Encoding /Identity-H /ToUnicode 4 0 R \
               /DescendantFonts [<< /Subtype /CIDFontType2 /BaseFont /Any /DW 500 >>]"
            .into(),
        objects: vec![stream(
            "",
            "1 begincodespacerange <0000> <FFFF> endcodespacerange 1 beginbfrange <0120> <017E> <0020> endbfrange",
        )],
        ..shown(text, |line| hex(line, |byte| format!("01{byte:02X}")))
    }),
    ("japanese", |text| Pdf {
        font: "/Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [<< \
               /Subtype /CIDFontType0 /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) >> >>]"
            .into(),
        ..shown(text, |line| hex(line, |byte| format!("00{byte:02X}")))
    }),
    ("bitmap", |text| Pdf {
        font: format!(
            "/Type3 /FontMatrix [1 0 0 1 0 0] /FirstChar 0 /LastChar 127 /Widths [{}] /CharProcs << >> \
             /Encoding << /Differences [14 /a14 97 /a97] >>",
            "42 ".repeat(128)
        ),
        ..Pdf::of(&[&paragraph(text).replace("10 Tf", ".12 Tf").replace("ffi", "\\016")])
    }),
    ("unembedded", |text| Pdf { font: "/TrueType /BaseFont /Calibri".into(), ..after("", text) }),
    ("bold", |text| {
        let twice = |y, line: &str| format!("72 {y} Td ({line}) Tj .3 0 Td ({line}) Tj");
        Pdf::of(&[&placed(text, twice).concat()])
    }),
    ("upward", |text| {
        let lines = placed(text, |y, line| format!("72 {y} Td ({line}) Tj"));
        Pdf::of(&[&lines.into_iter().rev().collect::<String>()])
    }),
    ("columns", |text| {
        let other = "and so the other column goes on and on";
        Pdf::of(&[
            &placed(text, |y, it| format!("72 {y} Td ({other}) Tj 250 0 Td ({it}) Tj")).concat()
        ])
    }),
    ("updated", |_| after("", &sentence("outdated"))),
];

/// Appends a new version of the first page's commands.
fn update(file: Vec<u8>, commands: &str) -> Vec<u8> {
    let old = String::from_utf8(file).unwrap();
    let object = format!("4 0 obj\n{}\nendobj\n", stream("", commands));
    let (at, table, earlier) = (old.len(), old.len() + object.len(), old.find("xref").unwrap());
    format!(
        "{old}{object}xref\n4 1\n{at:010} 00000 n \ntrailer\n<< /Size 6 /Root 1 0 R /Prev {earlier} >>\n\
         startxref\n{table}\n%%EOF\n"
    )
    .into()
}

#[test]
fn every_kind_of_sound_pdf_is_quoted_word_for_word() {
    let world = World::new();
    for (name, make) in KINDS {
        let (text, file) = (sentence(name), make(&sentence(name)).bytes());
        let file = if name == "updated" { update(file, &paragraph(&text)) } else { file };
        world.write(&format!("papers/{name}.pdf"), file);
    }
    world.run("research 'cache eviction' --iter r --offline --papers papers").exits(0);
    let report = written(&world, "report.md");
    for (name, _) in KINDS {
        assert_has(&report, &format!("(page 1)\n  > {}\n", sentence(name)));
    }
    assert!(!report.contains("was not read"), "{report}");
}
