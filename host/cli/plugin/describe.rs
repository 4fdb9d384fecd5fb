//! Plugins in plain words. Every text here was checked as printable when its manifest was read.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::registry::{Manifest, Permission, Plugin, Proposal};

pub fn identity(plugin: &Plugin, publisher: Option<&str>) -> String {
    let Manifest { name, version, description, .. } = &plugin.manifest;
    let publisher = publisher.unwrap_or("none (unsigned)");
    let about = if description.is_empty() { "(nothing)" } else { description };
    format!(
        "{name} {version}\n  says:      {about}\n  sha256:    {}\n  publisher: {publisher}\n",
        plugin.digest
    )
}

pub fn permissions(manifest: &Manifest) -> String {
    format!("It may:\n{}{}", items('-', &manifest.permissions()), warnings(manifest))
}

/// Its permissions, as far as the user allows them.
pub fn allowed(plugin: &Plugin) -> String {
    permissions(&plugin.allowed()) + &withheld(plugin)
}

fn withheld(plugin: &Plugin) -> String {
    match &plugin.withheld()[..] {
        [] => String::new(),
        list => format!(
            "It also asks for this, which you withhold in whole or in part:\n{}",
            items('x', list)
        ),
    }
}

/// What the user is asked to agree to.
pub fn proposal(proposal: &Proposal) -> String {
    let Proposal { plugin, source, publisher, previous, permissions: diff, known, .. } = proposal;
    let mut text = format!("{}  source:    {source}\n", identity(plugin, publisher.as_deref()));
    let Some(previous) = previous.as_ref().filter(|_| !known) else {
        return text + &allowed(plugin);
    };
    if diff.wider.is_empty() {
        let _ = writeln!(text, "It asks for nothing that {} did not.", previous.version);
    }
    for (heading, mark, list) in [
        (format!("New since {}, it may:", previous.version), '+', &diff.wider),
        ("It may no longer:".into(), '-', &diff.dropped),
        ("It may still:".into(), '=', &diff.kept),
    ] {
        if !list.is_empty() {
            let _ = write!(text, "{heading}\n{}", items(mark, list));
        }
    }
    text + &warnings(&plugin.allowed()) + &withheld(plugin)
}

fn items(mark: char, permissions: &[Permission]) -> String {
    permissions.iter().map(|permission| format!("  {mark} {permission}\n")).collect()
}

fn warnings(manifest: &Manifest) -> String {
    manifest.warnings().iter().map(|warning| format!("Warning: {warning}.\n")).collect()
}

/// The object `more`, with the manifest and the digest under `plugin`.
pub fn to_json(plugin: &Plugin, mut more: Value) -> Value {
    more["plugin"] = json!(plugin.manifest);
    more["plugin"]["sha256"] = json!(plugin.digest);
    more["warnings"] = json!(plugin.allowed().warnings());
    if !plugin.restriction.is_empty() {
        more["allowed"] = json!(plugin.allowed().capabilities);
    }
    more
}
