//! Makes a self-contained project from the templates.

use std::path::Path;

use super::{File, Kit, Language, MANIFEST_FILE, embed, supplies, world};
use crate::{
    error::{Doing, Error, Result},
    events::Role,
    registry::{Catalog, Manifest, WIT_VERSION, check_name},
};

/// The agent and its fixtures: one for reviewers, one for the roles that write, and one more.
fn agent(kit: &Kit, role: Role) -> (&'static str, &'static [File]) {
    match role {
        Role::Implementer | Role::Tester | Role::Builder => {
            (kit.author, embed!("fixtures/", "templates/fixtures/", ["writes/fixture.toml"]))
        }
        Role::SpecReviewer | Role::QualityReviewer | Role::CombinedReviewer | Role::Reviewer => (
            kit.reviewer,
            embed!(
                "fixtures/",
                "templates/fixtures/",
                [
                    "by-rule/fixture.toml",
                    "by-rule/after/greet.sh",
                    "by-model/fixture.toml",
                    "by-model/after/greet.sh",
                ]
            ),
        ),
        Role::Worker | Role::Meta | Role::Warden | Role::Judge => (
            kit.worker,
            embed!(
                "fixtures/",
                "templates/fixtures/",
                ["answers/fixture.toml", "answers/after/greet.sh"]
            ),
        ),
    }
}

fn manifest_template(role: Role) -> &'static str {
    match role {
        Role::Implementer | Role::Builder => include_str!("templates/roles/implementer.toml"),
        Role::SpecReviewer => include_str!("templates/roles/spec-reviewer.toml"),
        Role::QualityReviewer => include_str!("templates/roles/quality-reviewer.toml"),
        Role::CombinedReviewer | Role::Reviewer => include_str!("templates/roles/reviewer.toml"),
        Role::Tester => include_str!("templates/roles/tester.toml"),
        Role::Worker | Role::Meta | Role::Warden | Role::Judge => {
            include_str!("templates/roles/worker.toml")
        }
    }
}

/// Creates the project `folder`, which must be absent or empty. The plugin takes the folder's name.
pub fn create(catalog: Catalog, folder: &Path, language: Language, role: Role) -> Result<Manifest> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let bad_name = |cause| Error::input(cause, "choose another name for the plugin's folder");
    check_name(&name).map_err(bad_name)?;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::input(
            format!("{} exists and is not an empty folder", folder.display()),
            "choose another name, or move it aside",
        ));
    }

    let kit = language.kit();
    let (accept, reject) = match role {
        Role::SpecReviewer => ("compliant", "non-compliant"),
        _ => ("approved", "changes-requested"),
    };
    let fill = |template: &str| {
        let values = [
            ("{{name}}", &*name),
            ("{{role}}", role.name()),
            ("{{wit}}", WIT_VERSION),
            ("{{main}}", kit.main),
            ("{{setup}}", kit.setup),
            ("{{check}}", kit.check),
            ("{{accept}}", accept),
            ("{{reject}}", reject),
        ];
        values.iter().fold(template.to_owned(), |text, (gap, value)| text.replace(gap, value))
    };
    let manifest =
        Manifest::parse(catalog, &fill(manifest_template(role))).doing("read the template")?;
    manifest.vet()?;

    let (main, fixtures) = agent(kit, role);
    let own = [
        (kit.main, main),
        (MANIFEST_FILE, manifest_template(role)),
        ("README.md", include_str!("templates/README.md")),
    ];
    for (path, template) in own.iter().chain(kit.files).chain(fixtures) {
        supplies::put(&folder.join(path), &fill(template))?;
    }
    supplies::write(folder, kit)?;
    world::write(folder, &manifest.capabilities)?;
    Ok(manifest)
}
