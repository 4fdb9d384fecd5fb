//! Holds the promise that a plugin which was built for one release runs on every later one.

use std::{collections::BTreeMap, fs, path::Path};

use wasmtime::component::{Component, Linker, ResourceType};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::{Function, Resolve, Type, TypeDefKind, WorldId, WorldItem};

use super::*;
use crate::{
    hash::digest,
    registry::{
        Plugin,
        component::{MANIFEST_SECTION, append_section},
    },
};

/// The digest of each folder of `wit/`. Add a line for a new one, and never change a line.
const RELEASED: &[(&str, &str)] = &[
    ("0.1.0", "5d301d46ede19c621e13ca0325c818dfc7d2c1d6b2d600b967a4665d8b952ddf"),
    ("0.1.1", "95685555afd99c91f57169a4c18e1dca9e418c3ed96b48be384992325e0e767f"),
];

/// The files of a folder of `wit/`, by name.
fn files(version: &str) -> BTreeMap<String, String> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("wit").join(version).read_dir();
    let read = |entry: fs::DirEntry| {
        let text = fs::read_to_string(entry.path()).unwrap_or_default();
        (entry.file_name().into_string().unwrap(), text.replace("\r\n", "\n"))
    };
    entries.unwrap().flatten().map(read).collect()
}

/// A folder as one text. `world.wit` names the package, and so comes first.
fn source(version: &str) -> String {
    let mut files = files(version);
    files.remove("world.wit").into_iter().chain(files.into_values()).collect()
}

/// 0.1.0 as a later release might be: with one more function, and one more interface.
fn grown(version: &str) -> String {
    source("0.1.0")
        .replace("@0.1.0;", &format!("@{version};"))
        .replace("interface log {", "interface log { flush: func();")
        .replace("import log;", "import log; import extra;")
        + "interface extra { ping: func(); }"
}

fn parse(source: &str) -> (Resolve, WorldId) {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("agent.wit", source).unwrap();
    let world = resolve.select_world(&[package], Some("agent")).unwrap();
    (resolve, world)
}

/// A plugin that imports a function and a resource.
fn plugin(source: &str, version: &str) -> Vec<u8> {
    let module = format!(
        r#"(module
          (import "triumvir:agent/log@{version}" "note" (func (param i32 i32)))
          (import "triumvir:agent/model@{version}" "[resource-drop]conversation" (func (param i32)))
          (memory (export "memory") 1)
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) unreachable)
          (func (export "run") (param i32) (result i32) unreachable))"#
    );
    let (mut module, (resolve, world)) = (wat::parse_str(module).unwrap(), parse(source));
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    let mut component = ComponentEncoder::default().module(&module).unwrap().encode().unwrap();
    let manifest = b"name = 'a'\nversion = '1.0.0'\nroles = ['worker']";
    append_section(&mut component, MANIFEST_SECTION, manifest);
    component
}

#[test]
fn a_host_speaks_from_the_first_version_up_to_its_own() {
    let fix = |version| Some(check_version("a", version, "0.1.1").err()?.fix()?.to_owned());
    assert_eq!([fix("0.1.0"), fix("0.1.1")], [None, None]);
    for other in [
        "0.1.2",
        "0.1.10",
        "0.2.0",
        "1.0.0",
        "0.0.9",
        "0.1.1-rc.1",
        "0.1.1+mine",
        "0.1",
        "(unversioned)",
    ] {
        assert!(fix(other).unwrap().ends_with(&format!("a Triumvir that speaks {other}")));
    }
}

#[test]
fn our_checks_take_an_older_component_and_refuse_a_newer_one() {
    let (old, new) = (plugin(&source("0.1.0"), "0.1.0"), plugin(&grown("0.1.1"), "0.1.1"));
    let catalog = crate::capabilities::imports().catalog;
    for (bytes, version) in [(old, "0.1.0"), (new.clone(), "0.1.1")] {
        let plugin = Plugin::parse_for(catalog, "0.1.1", "a", bytes.into()).unwrap();
        assert_eq!(plugin.wit_version(), version);
        assert!(plugin.interfaces().unwrap().contains(&"log"));
    }
    let refusal = Plugin::parse_for(catalog, "0.1.0", "a", new.into()).unwrap_err().to_string();
    assert!(refusal.ends_with("triumvir:agent 0.1.1, and this Triumvir speaks 0.1.0"), "{refusal}");
}

#[test]
fn the_linker_resolves_an_older_component_to_a_newer_host() {
    let engine = wasmtime::Engine::default();
    let old = Component::from_binary(&engine, &plugin(&source("0.1.0"), "0.1.0")).unwrap();
    let instantiate = |host: &str| {
        let (mut linker, (resolve, world)) = (Linker::new(&engine), parse(&grown(host)));
        for (key, item) in &resolve.worlds[world].imports {
            let WorldItem::Interface { id, .. } = item else { continue };
            let mut instance = linker.instance(&resolve.name_world_key(key))?;
            for (name, id) in &resolve.interfaces[*id].types {
                if resolve.types[*id].kind == TypeDefKind::Resource {
                    instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?;
                }
            }
            for name in resolve.interfaces[*id].functions.keys() {
                instance.func_new(name, |_, _, _, _| Ok(()))?;
            }
        }
        let mut store = wasmtime::Store::new(&engine, ());
        let instance = linker.instantiate(&mut store, &old)?;
        wasmtime::Result::<_>::Ok(instance.get_func(&mut store, "run").is_some())
    };
    assert!(instantiate("0.1.1").unwrap());
    assert!(instantiate("0.2.0").is_err());
}

#[test]
fn released_folders_are_frozen() {
    let digest_of = |version: String| {
        let texts = files(&version).into_iter().map(|(name, text)| format!("{name}\0{text}\0"));
        (version, digest(texts.collect::<String>().as_bytes()))
    };
    let found: BTreeMap<_, _> = files("").into_keys().map(digest_of).collect();
    let pinned = RELEASED.iter().map(|&(version, digest)| (version.into(), digest.into()));
    assert_eq!(found, pinned.collect(), "copy the newest folder of wit/, and add to the copy");
}

#[test]
fn the_newest_folder_is_embedded_and_contains_every_released_one() {
    let embedded = WIT_FILES.iter().map(|&(name, text)| (name.into(), text.replace("\r\n", "\n")));
    assert_eq!(files(WIT_VERSION), embedded.collect());
    for (version, _) in RELEASED {
        check_version("a", version, WIT_VERSION).unwrap();
        let linkable = semver::VersionReq::parse(version).unwrap();
        assert!(linkable.matches(&WIT_VERSION.parse().unwrap()), "{version}");
        assert!(source(version).contains(&format!("package triumvir:agent@{version};")));
        assert_eq!(lost(&source(version), &source(WIT_VERSION)), [""; 0], "since {version}");
    }
}

#[test]
fn a_release_may_add_and_may_not_change() {
    let (old, new) = (source("0.1.0"), grown("0.1.1"));
    assert_eq!(lost(&old, &new), [""; 0]);
    for (from, to, broken) in [
        ("note: func(text: string)", "note: func(text: u32)", "log.note"),
        ("record report {", "record report { more: u8,", "types.report"),
        ("variant error {", "variant error { more,", "types.error"),
        ("import http;", "", "http.request"),
        ("export run:", "export more: func(); export run:", "exports"),
    ] {
        let lost = lost(&old, &new.replace(from, to));
        assert!(lost.iter().any(|name| name == broken), "{to}: {lost:?}");
    }
}

/// The types and functions of `old` that `new` lacks, or has in another shape.
fn lost(old: &str, new: &str) -> Vec<String> {
    let new = shapes(new);
    let changed = shapes(old).into_iter().filter(|(name, shape)| new.get(name) != Some(shape));
    changed.map(|(name, _)| name).collect()
}

/// The exports are one entry, because an older plugin would lack a new one.
fn shapes(source: &str) -> BTreeMap<String, String> {
    let (resolve, world) = parse(source);
    let signature = |function: &Function| {
        let parameters = function.params.iter().map(|it| (&it.name, shape(&resolve, it.ty)));
        let result = function.result.map(|it| shape(&resolve, it));
        format!("{:?} -> {result:?}", Vec::from_iter(parameters))
    };
    let exports = resolve.worlds[world].exports.iter().map(|(key, item)| match item {
        WorldItem::Function(function) => format!("{}{}", function.name, signature(function)),
        _ => resolve.name_world_key(key),
    });
    let mut shapes = BTreeMap::from([("exports".to_owned(), exports.collect())]);
    for item in resolve.worlds[world].imports.values() {
        let WorldItem::Interface { id, .. } = item else { continue };
        let interface = &resolve.interfaces[*id];
        let types = interface.types.iter().map(|(name, id)| (name, shape(&resolve, Type::Id(*id))));
        let functions = interface.functions.iter().map(|(name, it)| (name, signature(it)));
        let prefix = interface.name.as_deref().unwrap();
        shapes.extend(types.chain(functions).map(|(name, it)| (format!("{prefix}.{name}"), it)));
    }
    shapes
}

/// A type spelled out in full, without its comments.
fn shape(resolve: &Resolve, ty: Type) -> String {
    use wit_parser::Handle::{Borrow, Own};
    let Type::Id(id) = ty else { return format!("{ty:?}") };
    let definition = &resolve.types[id];
    let parts: Vec<(&str, Option<Type>)> = match &definition.kind {
        TypeDefKind::Type(other) => return shape(resolve, *other),
        TypeDefKind::Record(it) => it.fields.iter().map(|it| (&*it.name, Some(it.ty))).collect(),
        TypeDefKind::Variant(it) => it.cases.iter().map(|it| (&*it.name, it.ty)).collect(),
        TypeDefKind::Enum(it) => it.cases.iter().map(|it| (&*it.name, None)).collect(),
        TypeDefKind::Flags(it) => it.flags.iter().map(|it| (&*it.name, None)).collect(),
        TypeDefKind::Tuple(it) => it.types.iter().map(|it| ("", Some(*it))).collect(),
        TypeDefKind::Option(it) | TypeDefKind::List(it) => vec![("", Some(*it))],
        TypeDefKind::Result(it) => vec![("ok", it.ok), ("err", it.err)],
        TypeDefKind::Handle(Own(it) | Borrow(it)) => vec![("", Some(Type::Id(*it)))],
        TypeDefKind::Resource => vec![(definition.name.as_deref().unwrap(), None)],
        other => panic!("teach this test about {}", other.as_str()),
    };
    let part = |(name, ty): (&str, Option<Type>)| {
        format!("{name}: {}, ", ty.map(|ty| shape(resolve, ty)).unwrap_or_default())
    };
    format!("{}({})", definition.kind.as_str(), parts.into_iter().map(part).collect::<String>())
}
