//! The outermost sections of a component: what it imports and exports, and what is embedded in it.

use std::ops::Range;

use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Chunk, ComponentExternalKind, ComponentTypeRef, Parser, Payload};

use super::text::printable;

pub(super) const MANIFEST_SECTION: &str = "triumvir-manifest";

#[derive(Default)]
pub(super) struct Outline<'a> {
    /// Everything imported but types, which give no authority.
    pub imports: Vec<&'a str>,
    pub functions: Vec<&'a str>,
    pub custom: Vec<Section<'a>>,
}

pub(super) struct Section<'a> {
    pub name: &'a str,
    pub data: &'a [u8],
    /// Where the whole section lies in the file.
    pub range: Range<usize>,
}

impl<'a> Outline<'a> {
    /// Steps over nested modules and components, so the cost does not grow with the code.
    pub fn read(bytes: &'a [u8]) -> Result<Self, String> {
        let damaged = |error: wasmparser::BinaryReaderError| printable(&error.to_string());
        let mut outline = Self::default();
        let mut parser = Parser::new(0);
        let mut at = 0;
        loop {
            let rest = bytes.get(at..).ok_or("unexpected end-of-file")?;
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true).map_err(damaged)?
            else {
                return Err("unexpected end-of-file".into());
            };
            at += consumed;
            match payload {
                Payload::ModuleSection { unchecked_range, .. }
                | Payload::ComponentSection { unchecked_range, .. } => at = unchecked_range.end,
                Payload::ComponentImportSection(imports) => {
                    for import in imports {
                        let import = import.map_err(damaged)?;
                        if !matches!(import.ty, ComponentTypeRef::Type(_)) {
                            outline.imports.push(import.name.name);
                        }
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        let export = export.map_err(damaged)?;
                        if export.kind == ComponentExternalKind::Func {
                            outline.functions.push(export.name.name);
                        }
                    }
                }
                Payload::CustomSection(section) => {
                    let (name, data) = (section.name(), section.data());
                    outline.custom.push(Section { name, data, range: at - consumed..at });
                }
                Payload::End(_) => return Ok(outline),
                _ => {}
            }
        }
    }

    pub fn sections(&self, name: &str) -> Vec<&Section<'a>> {
        self.custom.iter().filter(|section| section.name == name).collect()
    }
}

pub(super) fn append_section(component: &mut Vec<u8>, name: &str, data: &[u8]) {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(component);
}
