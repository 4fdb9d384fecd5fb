//! Builds small guests from WAT, for what the probe cannot do.
//!
//! A guest's summary is all the text that the host handed it, and what it passed to `$say`.

use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::Scene;

const MANIFEST: &str = "name = 'handmade'\nversion = '1.0.0'\nroles = ['worker']
    capabilities = { read = ['src/**'], history = true }";

/// Installs the plugin `handmade`, which runs `body`. There, a quoted string stands for its address
/// and length, and `OUT` for a place where a call can put its result.
pub fn install(scene: &Scene, body: &str) {
    let mut data = String::new();
    let quoted = regex::Regex::new(r#""([^"]*)""#).unwrap();
    let body = quoted.replace_all(body, |found: &regex::Captures| {
        let address = 1024 + data.len();
        data += &found[1];
        format!("(i32.const {address}) (i32.const {})", found[1].len())
    });
    let body = body.replace("OUT", "(i32.const 256)");
    let source = include_str!("handmade.wat").replace("BODY", &body).replace("DATA", &data);
    let mut module = wat::parse_str(source).unwrap();

    let mut resolve = Resolve::default();
    resolve.push_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/wit/0.1.0")).unwrap();
    let package = resolve.push_str("handmade.wit", include_str!("handmade.wit")).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    let component = ComponentEncoder::default().module(&module).unwrap().encode().unwrap();
    scene.install(&component, MANIFEST);
}
