//! Makes a self-contained project from the templates.

use std::path::Path;

use super::{Agents, File, Kit, Language, MANIFEST_FILE, embed, supplies, world};
use crate::{
    error::{Doing, Error, Result},
    events::Role,
    registry::{Catalog, Manifest, WIT_VERSION, check_name},
};

/// The manifest, the agent and its fixtures. A language without an SDK has them only for reviewers.
fn template(kit: &Kit, role: Role) -> Option<(&'static str, &'static str, Vec<File>)> {
    macro_rules! fixtures {
        ($($name:literal),+) => { Vec::from(*embed!("fixtures/", "templates/fixtures/", [$($name),+])) };
    }
    let by_rule = fixtures!("by-rule/fixture.toml", "by-rule/after/greet.sh");
    let gives_verdicts = role.reviews() || matches!(role, Role::Warden | Role::Judge);
    let (agent, fixtures) = match (&kit.agents, role) {
        (Agents::Rules(agent), _) => {
            let fixtures = [by_rule, fixtures!("by-file/fixture.toml", "by-file/after/notes.txt")];
            let manifest = include_str!("templates/roles/rules.toml");
            return role.reviews().then(|| (manifest, *agent, fixtures.concat()));
        }
        (Agents::OnSdk { author, .. }, Role::Implementer | Role::Tester | Role::Builder) => {
            (author, fixtures!("writes/fixture.toml"))
        }
        (Agents::OnSdk { reviewer, .. }, _) if gives_verdicts => (
            reviewer,
            [by_rule, fixtures!("by-model/fixture.toml", "by-model/after/greet.sh")].concat(),
        ),
        (Agents::OnSdk { worker, .. }, _) => {
            (worker, fixtures!("answers/fixture.toml", "answers/after/greet.sh"))
        }
    };
    Some((manifest_template(role), agent, fixtures))
}

fn manifest_template(role: Role) -> &'static str {
    match role {
        Role::Implementer | Role::Builder => include_str!("templates/roles/implementer.toml"),
        Role::SpecReviewer => include_str!("templates/roles/spec-reviewer.toml"),
        Role::QualityReviewer => include_str!("templates/roles/quality-reviewer.toml"),
        Role::CombinedReviewer | Role::Reviewer | Role::Warden | Role::Judge => {
            include_str!("templates/roles/reviewer.toml")
        }
        Role::Tester => include_str!("templates/roles/tester.toml"),
        Role::Worker | Role::Meta => {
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
    let (manifest_text, main, fixtures) = template(kit, role).ok_or_else(|| {
        Error::input(
            format!("this language has no SDK, and so no template for the {role} role"),
            "start from `--role reviewer` and change `roles` in plugin.toml, or choose rust, python or js",
        )
    })?;
    let sdk_row =
        "| `sdk/` | the model loop and its tools; `triumvir plugin build --refresh` renews it |\n";
    let (accept, reject) = match role {
        Role::SpecReviewer | Role::Warden => ("compliant", "non-compliant"),
        _ => ("approved", "changes-requested"),
    };
    let upper = |status: &str| status.to_uppercase().replace('-', "_");
    let camel =
        |status: &str| String::from_iter(status.split('-').map(|it| upper(&it[..1]) + &it[1..]));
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
            ("{{Accept}}", &camel(accept)),
            ("{{Reject}}", &camel(reject)),
            ("{{ACCEPT}}", &upper(accept)),
            ("{{REJECT}}", &upper(reject)),
            ("{{needs}}", kit.needs),
            ("{{sdk}}\n", if kit.sdk.is_empty() { "" } else { sdk_row }),
            // In a file of ours, git would take it for a conflict.
            ("{{marker}}", "<<<<<<<"),
        ];
        values.iter().fold(template.to_owned(), |text, (gap, value)| text.replace(gap, value))
    };
    let manifest = Manifest::parse(catalog, &fill(manifest_text)).doing("read the template")?;
    manifest.vet()?;

    let own = [
        (kit.main, main),
        (MANIFEST_FILE, manifest_text),
        ("README.md", include_str!("templates/README.md")),
    ];
    for (path, template) in own.iter().chain(kit.files).chain(&fixtures) {
        supplies::put(&folder.join(path), &fill(template))?;
    }
    supplies::write(folder, kit)?;
    world::write(folder, &manifest.capabilities)?;
    Ok(manifest)
}
