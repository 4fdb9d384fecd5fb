//! Applies the edits that a linter offers, as far as they fit the files and each other.

use std::{collections::BTreeMap, ops::Range};

use serde_json::Value;
use triumvir_sdk::Host;

#[derive(PartialEq)]
struct Edit<'a> {
    file: &'a str,
    span: Range<usize>,
    /// The part of `span` that really changes, and what it becomes.
    core: Range<usize>,
    replacement: &'a str,
}

/// `offers` holds a list of edits for each finding. Gives the positions of the findings mended.
pub fn apply(host: &impl Host, offers: &str) -> Result<Vec<usize>, String> {
    let offers: Vec<Vec<Value>> =
        serde_json::from_str(offers).map_err(|cause| format!("unreadable edits: {cause}"))?;
    let mut texts = BTreeMap::new();
    for file in offers.iter().flatten().filter_map(|edit| edit["file"].as_str()) {
        texts.entry(file).or_insert_with(|| String::from_utf8(host.read(file).ok()?).ok());
    }

    let (mut chosen, mut mended) = (Vec::<Edit>::new(), Vec::new());
    for (position, offer) in offers.iter().enumerate().filter(|(_, offer)| !offer.is_empty()) {
        let edits: Option<Vec<_>> = offer.iter().map(|edit| Edit::fit(edit, &texts)).collect();
        let Some(edits) = edits else { continue };
        let before = chosen.len();
        let all_fit = edits.into_iter().all(|edit| {
            let is_new = !chosen.contains(&edit);
            let fits = !is_new || chosen.iter().all(|other| edit.goes_with(other));
            chosen.extend(is_new.then_some(edit));
            fits
        });
        if all_fit { mended.push(position) } else { chosen.truncate(before) }
    }

    chosen.sort_by_key(|edit| (edit.file, edit.core.start, edit.core.end));
    for edits in chosen.chunk_by(|a, b| a.file == b.file) {
        let mut text = texts[edits[0].file].clone().unwrap_or_default();
        edits.iter().rev().for_each(|edit| text.replace_range(edit.core.clone(), edit.replacement));
        host.write(edits[0].file, text.as_bytes())?;
    }
    Ok(mended)
}

impl<'a> Edit<'a> {
    /// `None` if the file is no longer as the tool saw it there.
    fn fit(edit: &'a Value, texts: &BTreeMap<&str, Option<String>>) -> Option<Self> {
        let number = |name: &str| usize::try_from(edit[name].as_u64()?).ok();
        let (file, new) = (edit["file"].as_str()?, edit["replacement"].as_str()?);
        let (text, span) = (texts.get(file)?.as_ref()?, number("start")?..number("end")?);
        if !text.get(number("lines_start")?..)?.starts_with(edit["lines"].as_str()?) {
            return None;
        }
        let old = text.get(span.clone())?;
        let tail = shared(old.chars().rev(), new.chars().rev());
        let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);
        let head = shared(old.chars(), new.chars());
        Some(Self {
            file,
            core: span.start + head..span.end - tail,
            span,
            replacement: &new[head..],
        })
    }

    /// One edit may lie within another, in a part that the outer one only copies.
    fn goes_with(&self, other: &Self) -> bool {
        let apart = |a: &Range<usize>, b: &Range<usize>| a.end <= b.start || b.end <= a.start;
        self.file != other.file
            || (self.core != other.core
                && (apart(&self.span, &other.core) || apart(&self.core, &other.span)))
    }
}

/// The bytes that two texts have in common before they differ.
fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use triumvir_sdk::testing::Bench;

    use super::*;

    const LINE: &str = "return größe.len() == 0;\n";

    fn edit(old: &str, new: &str) -> Value {
        let start = LINE.find(old).unwrap();
        json!({"file": "a.rs", "start": start, "end": start + old.len(), "replacement": new,
            "lines_start": 0, "lines": LINE})
    }

    fn applied(text: &str, offers: &Value) -> (Vec<usize>, String) {
        let bench = Bench::new("read write").with_file("a.rs", text);
        (apply(&bench, &offers.to_string()).unwrap(), bench.file("a.rs").unwrap())
    }

    #[test]
    fn nested_edits_both_apply_and_a_rival_is_left_whole() {
        let offers = json!([
            [edit("return größe.len() == 0", "größe.len() == 0"), edit(";", "")],
            [],
            [edit("größe.len() == 0", "größe.is_empty()")],
            [edit("\n", " // small\n"), edit("größe.len() == 0", "size.len() == 0")],
            [edit(";", "")],
        ]);
        assert_eq!(applied(LINE, &offers), (vec![0, 2, 4], "größe.is_empty()\n".into()));
    }

    #[test]
    fn a_file_that_has_changed_is_left_alone() {
        let now = "return größe.len() == 1;\n";
        assert_eq!(applied(now, &json!([[edit("return ", "")]])), (vec![], now.into()));
    }
}
