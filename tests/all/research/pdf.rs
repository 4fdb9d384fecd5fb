//! Writes small PDFs.

pub const HELVETICA: &str = "/Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding";

/// Its pages inherit their resources, in which `/F` is the font.
pub struct Pdf {
    /// Each page's content streams.
    pub pages: Vec<Vec<String>>,
    /// More entries for each page, and for the resources.
    pub page: String,
    pub resources: String,
    /// The font's entries, from its subtype on.
    pub font: String,
    /// Numbered from 4.
    pub objects: Vec<String>,
}

impl Pdf {
    pub fn of(pages: &[&str]) -> Self {
        let pages = pages.iter().map(|&page| vec![page.into()]).collect();
        let (page, resources, objects) = Default::default();
        Self { pages, page, resources, font: HELVETICA.into(), objects }
    }

    /// Each page may draw the form `/X`, and each of the `forms` the next one as `/X`, or itself.
    pub fn with_forms(self, forms: &[&str]) -> Self {
        let form = |(at, commands): (usize, &&str)| {
            let next = 4 + (at + 1).min(forms.len() - 1);
            let resources = format!("/XObject << /X {next} 0 R >> /Font << /G 3 0 R >>");
            stream(
                &format!("/Subtype /Form /BBox [0 0 612 792] /Resources << {resources} >>"),
                commands,
            )
        };
        let objects = forms.iter().enumerate().map(form).collect();
        Self { resources: "/XObject << /X 4 0 R >>".into(), objects, ..self }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Self { page, resources, font, .. } = self;
        let font = format!("<< /Type /Font /Subtype {font} >>");
        let mut all = vec!["<< /Type /Catalog /Pages 2 0 R >>".into(), String::new(), font];
        all.extend(self.objects.clone());
        let mut add = |object| {
            all.push(object);
            format!("{} 0 R ", all.len())
        };
        let mut kids = String::new();
        for streams in &self.pages {
            let contents: String = streams.iter().map(|it| add(stream("", it))).collect();
            kids += &add(format!("<< /Type /Page /Parent 2 0 R /Contents [{contents}] {page} >>"));
        }
        all[1] = format!(
            "<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 612 792] \
             /Resources << /Font << /F 3 0 R >> {resources} >> >>",
            self.pages.len()
        );
        let size = all.len() + 1;
        let (mut file, mut table) = ("%PDF-1.5\n".to_owned(), format!("xref\n0 {size}\n"));
        table += "0000000000 65535 f \n";
        for (object, number) in all.iter().zip(1..) {
            table += &format!("{:010} 00000 n \n", file.len());
            file += &format!("{number} 0 obj\n{object}\nendobj\n");
        }
        let end =
            format!("trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len());
        (file + &table + &end).into()
    }
}

pub fn stream(entries: &str, data: &str) -> String {
    format!("<< {entries} /Length {} >>\nstream\n{data}\nendstream", data.len())
}

/// The commands for a paragraph, in which `show` gives those for one line.
pub fn lines(text: &str, show: impl Fn(&str) -> String) -> String {
    let lines: Vec<_> = textwrap::wrap(text, 45).iter().map(|line| show(line)).collect();
    format!("BT /F 10 Tf 12 TL 72 500 Td\n{}\nET\n", lines.join("\n"))
}

pub fn paragraph(text: &str) -> String {
    lines(text, |line| format!("({line}) Tj T*"))
}

/// A page that is all picture.
pub fn scan() -> Vec<u8> {
    Pdf::of(&["612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"]).bytes()
}
