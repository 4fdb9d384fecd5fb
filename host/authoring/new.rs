//! Makes a self-contained project from the templates.

use std::{fs, path::Path};

use super::{Language, MANIFEST_FILE, world};
use crate::{
    error::{Doing, Error, Result},
    events::Role,
    registry::{Catalog, Manifest, WIT_FILES, WIT_VERSION, check_name},
};

macro_rules! template {
    ($($part:literal),+) => {
        include_str!(concat!("templates/", $($part),+))
    };
}

/// The agent's own file in a language: one for reviewers, one for the roles that write, and one more.
macro_rules! agent {
    ($role:expr, $folder:literal, $extension:literal) => {
        match $role {
            Role::Implementer | Role::Tester | Role::Builder => {
                template!($folder, "/author.", $extension)
            }
            Role::SpecReviewer
            | Role::QualityReviewer
            | Role::CombinedReviewer
            | Role::Reviewer => {
                template!($folder, "/reviewer.", $extension)
            }
            Role::Worker | Role::Meta | Role::Warden | Role::Judge => {
                template!($folder, "/worker.", $extension)
            }
        }
    };
}

/// A file's path in the project, and its template.
type File = (&'static str, &'static str);

struct Layout {
    main: File,
    /// Left out for the roles that do not review.
    review: File,
    rest: &'static [File],
    check: &'static str,
}

fn layout(language: Language, role: Role) -> Layout {
    match language {
        Language::Rust => Layout {
            main: ("src/agent.rs", agent!(role, "rust", "rs")),
            review: ("src/review.rs", template!("rust/review.rs")),
            rest: &[
                (".gitignore", template!("rust/gitignore")),
                ("Cargo.toml", template!("rust/Cargo.toml.in")),
                ("src/carrier.rs", template!("rust/carrier.rs")),
                ("src/chat.rs", template!("rust/chat.rs")),
                ("src/lib.rs", template!("rust/lib.rs.in")),
            ],
            check: "cargo fmt --check && cargo clippy -- -D warnings",
        },
        Language::Python => Layout {
            main: ("src/app.py", agent!(role, "python", "py")),
            review: ("src/review.py", template!("python/review.py")),
            rest: &[
                (".gitignore", template!("python/gitignore")),
                ("pyproject.toml", template!("python/pyproject.toml.in")),
                ("requirements.txt", template!("python/requirements.txt")),
                ("src/chat.py", template!("python/chat.py")),
                ("src/shim.py", template!("python/shim.py")),
            ],
            check: ".venv/bin/ruff format --check && .venv/bin/ruff check && .venv/bin/mypy",
        },
        Language::Js => Layout {
            main: ("src/main.js", agent!(role, "js", "js")),
            review: ("src/review.js", template!("js/review.js")),
            rest: &[
                (".gitignore", template!("js/gitignore")),
                ("biome.json", template!("js/biome.json.in")),
                ("package.json", template!("js/package.json.in")),
                ("rolldown.config.js", template!("js/rolldown.config.js")),
                ("src/agent.js", template!("js/agent.js")),
                ("src/chat.js", template!("js/chat.js")),
                ("tsconfig.json", template!("js/tsconfig.json")),
            ],
            check: "npm run check",
        },
    }
}

fn manifest_template(role: Role) -> &'static str {
    match role {
        Role::Implementer | Role::Builder => template!("roles/implementer.toml"),
        Role::SpecReviewer => template!("roles/spec-reviewer.toml"),
        Role::QualityReviewer => template!("roles/quality-reviewer.toml"),
        Role::CombinedReviewer | Role::Reviewer => template!("roles/reviewer.toml"),
        Role::Tester => template!("roles/tester.toml"),
        Role::Worker | Role::Meta | Role::Warden | Role::Judge => template!("roles/worker.toml"),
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

    let Layout { main, review, rest, check } = layout(language, role);
    let fill = |template: &str| {
        let values = [
            ("{{name}}", &*name),
            ("{{role}}", role.name()),
            ("{{wit}}", WIT_VERSION),
            ("{{main}}", main.0),
            ("{{setup}}", language.setup()),
            ("{{check}}", check),
            ("{{mod review}}\n", if role.reviews() { "mod review;\n" } else { "" }),
        ];
        values.iter().fold(template.to_owned(), |text, (gap, value)| text.replace(gap, value))
    };
    let manifest =
        Manifest::parse(catalog, &fill(manifest_template(role))).doing("read the template")?;
    manifest.vet()?;

    let world = world::derive(&manifest.capabilities, WIT_VERSION);
    let mut files = vec![
        main,
        (MANIFEST_FILE, manifest_template(role)),
        ("README.md", template!("README.md")),
        (world::FILE, &world),
    ];
    files.extend(rest.iter().copied().chain(role.reviews().then_some(review)));
    let files = files.into_iter().map(|(path, template)| (folder.join(path), template));
    let wit = WIT_FILES.iter().map(|&(name, text)| (folder.join(world::PACKAGE).join(name), text));
    for (path, template) in files.chain(wit) {
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, fill(template)))
            .doing(format_args!("write {}", path.display()))?;
    }
    Ok(manifest)
}
