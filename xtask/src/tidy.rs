//! Holds the conventions that the compiler cannot: module docs, the order of imports, purity, and
//! who may print.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};

use crate::tree;

/// The host's folders. Each imports only those that follow it.
const ORDER: &str = "main lib cli facade authoring demo planner merge replay ci worker run \
    preflight cleanup pipeline executors checks capabilities session work agents context runtime \
    proof store records state config forge sandbox registry git model cluster web review team plan \
    ecosystems events bundled files text pattern hash error";
/// The host's modules that only compute.
const PURE: &str = "ci/gate ecosystems events plan records review state team";
const IMPURE: &str = "tokio tokio_util wasmtime wasmtime_wasi git2 cap_std reqwest rustix libc \
    tempfile ignore std::fs std::net std::process std::thread std::env std::time::Instant \
    std::time::SystemTime Timestamp::now Zoned::now crate::cluster crate::context crate::forge \
    crate::git crate::model crate::proof crate::registry crate::runtime crate::sandbox crate::session \
    crate::store crate::web";
/// The terminal and the environment.
const CLI_ONLY: &str = "print! println! eprint! eprintln! io::stdin io::stdout io::stderr env::var \
    env::var_os env::vars env::vars_os env::args env::args_os env::current_dir env::home_dir \
    etcetera";

/// Adds the paths and macros that code names, with `use` groups spelled out. Comments, literals
/// and items under `#[cfg(test)]` name nothing.
fn collect(code: TokenStream, prefix: &str, names: &mut BTreeSet<String>) {
    let mut path = prefix.to_owned();
    let mut trees = code.into_iter().peekable();
    while let Some(tree) = trees.next() {
        match tree {
            TokenTree::Ident(word) => {
                path += &word.to_string();
                let next = match trees.peek() {
                    Some(TokenTree::Punct(mark)) => Some((mark.as_char(), mark.spacing())),
                    _ => None,
                };
                if next == Some((':', Spacing::Joint)) {
                    trees.nth(1);
                    path += "::";
                    continue;
                }
                if next == Some(('!', Spacing::Alone)) {
                    names.insert(format!("{path}!"));
                } else if path.contains("::") {
                    names.insert(path);
                }
            }
            TokenTree::Group(group) if is_cfg_test(&group) => {
                trees.find(|tree| match tree {
                    TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
                    other => other.to_string() == ";",
                });
            }
            TokenTree::Group(group) => collect(group.stream(), &path, names),
            _ => {}
        }
        path = prefix.to_owned();
    }
}

fn is_cfg_test(group: &Group) -> bool {
    group.delimiter() == Delimiter::Bracket && group.to_string().replace(' ', "") == "[cfg(test)]"
}

/// The entries of `banned` that the code names, whole or as a part of a longer path.
fn named<'a>(code: &str, banned: &'a str) -> Vec<&'a str> {
    let mut names = BTreeSet::new();
    collect(code.parse().expect("the file is Rust"), "", &mut names);
    let is_named = |entry: &&str| {
        names.iter().any(|name| format!("::{name}::").contains(&format!("::{entry}::")))
    };
    banned.split(' ').filter(is_named).collect()
}

fn sources(folders: &[&str]) -> Vec<(String, String)> {
    let paths = folders.iter().flat_map(|folder| tree::files(folder).unwrap());
    let read = |path: String| (path.clone(), tree::read(&path).unwrap());
    paths.filter(|path| path.ends_with(".rs")).map(read).collect()
}

/// What the product's code in the chosen modules of the host names, of what it must not.
fn breaches(chosen: impl Fn(&[&str]) -> bool, banned: &str) -> Vec<String> {
    let mut breaches = Vec::new();
    for (path, code) in sources(&["host"]) {
        let parts: Vec<_> = path.trim_end_matches(".rs").split('/').collect();
        if chosen(&parts[1..])
            && !parts.iter().any(|part| matches!(*part, "tests" | "vectors" | "templates" | "sdk"))
        {
            breaches.extend(named(&code, banned).iter().map(|name| format!("{path}: {name}")));
        }
    }
    breaches
}

#[test]
fn every_module_opens_with_a_doc_line() {
    let mut bare = sources(&["host", "plugins", "tests", "xtask"]);
    bare.retain(|(_, code)| !code.starts_with("//! "));
    let bare: Vec<_> = bare.into_iter().map(|(path, _)| path).collect();
    assert!(bare.is_empty(), "say in a first `//!` line what these are for: {bare:#?}");
}

#[test]
fn a_folder_imports_only_those_that_follow_it() {
    let order: Vec<_> = ORDER.split(' ').collect();
    let top = |path: &str| path.split(['/', '.']).nth(1).unwrap().to_owned();
    let present: BTreeSet<_> = sources(&["host"]).iter().map(|(path, _)| top(path)).collect();
    assert_eq!(
        present,
        order.iter().map(|it| it.to_string()).collect(),
        "give each a place in ORDER"
    );

    let upward = |at: usize| {
        let above: Vec<_> = order[..at].iter().map(|folder| format!("crate::{folder}")).collect();
        breaches(|module| module[0] == order[at], &above.join(" "))
    };
    let found: Vec<_> = (1..order.len()).flat_map(upward).collect();
    assert!(found.is_empty(), "move what is shared down, or pass it in: {found:#?}");
}

#[test]
fn the_stored_format_holds_no_other_folders_types() {
    let others = ORDER.split(' ').filter(|folder| !matches!(*folder, "events" | "error"));
    let others: Vec<_> = others.map(|folder| format!("crate::{folder}")).collect();
    let found = breaches(|module| module[0] == "events", &others.join(" "));
    assert!(found.is_empty(), "give host/events a type of its own: {found:#?}");
}

#[test]
fn pure_modules_import_nothing_impure() {
    let is_in =
        |module: &[&str], folder: &str| module.starts_with(&Vec::from_iter(folder.split('/')));
    let found = breaches(|module| PURE.split(' ').any(|pure| is_in(module, pure)), IMPURE);
    assert!(found.is_empty(), "pass the data in instead: {found:#?}");
}

#[test]
fn only_the_entry_points_print_or_read_the_environment() {
    // These are processes of their own, whose standard streams lead to the host.
    let is_child = |m: &[&str]| matches!(m, ["sandbox", "supervisor" | "chore", ..]);
    let is_entry = |m: &[&str]| matches!(m, ["cli" | "facade" | "main", ..]) || is_child(m);
    let found = breaches(|module| !is_entry(module), CLI_ONLY);
    assert!(found.is_empty(), "move these to host/cli: {found:#?}");
}

#[test]
fn the_checks_see_through_groups_and_past_comments_strings_and_tests() {
    let code = r#"
        use std::{fmt, time::{Duration, Instant}};
        // git2::Oid
        #[cfg(test)]
        mod tests { use tempfile::TempDir; }
        fn f(ignore: bool) { let _ = "std::fs"; tokio::spawn(async { println!() }); }
    "#;
    assert_eq!(named(code, IMPURE), ["tokio", "std::time::Instant"]);
    assert_eq!(named(code, CLI_ONLY), ["println!"]);
}
