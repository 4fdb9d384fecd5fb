//! What Lake's files say of where modules are, and of how they are compiled.

use std::path::PathBuf;

use serde::Deserialize;
use toml::Value;

use super::header::Name;

/// A `lakefile.toml`, or what Lake translates a `lakefile.lean` to.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lakefile {
    #[serde(flatten)]
    pub settings: Settings,
    pub packages_dir: Option<PathBuf>,
    #[serde(default)]
    pub require: Vec<Requirement>,
    #[serde(default, rename = "lean_lib")]
    pub libraries: Vec<LeanLib>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub src_dir: PathBuf,
    lean_options: Option<Value>,
    more_lean_args: Vec<String>,
    weak_lean_args: Vec<String>,
}

#[derive(Deserialize)]
pub struct LeanLib {
    name: String,
    roots: Option<Vec<String>>,
    globs: Option<Value>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// A lakefile's `require`, or the manifest's entry for it.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Requirement {
    name: String,
    #[serde(alias = "dir")]
    pub path: Option<PathBuf>,
    pub rev: Option<String>,
    pub sub_dir: Option<PathBuf>,
}

/// `lake-manifest.json`
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    pub packages_dir: Option<PathBuf>,
    pub packages: Vec<Requirement>,
}

impl Requirement {
    pub fn name(&self) -> String {
        self.name.replace(['«', '»'], "")
    }
}

impl LeanLib {
    /// Its modules are these, and those under them.
    pub fn roots(&self) -> Vec<Name> {
        let roots = self.roots.as_deref().unwrap_or(std::slice::from_ref(&self.name));
        let globs = self.globs.iter().flat_map(|globs| match globs {
            Value::Array(globs) => globs.as_slice(),
            glob => std::slice::from_ref(glob),
        });
        let globs = globs.filter_map(Value::as_str).map(|it| it.trim_end_matches(['+', '*']));
        roots.iter().map(String::as_str).chain(globs).filter_map(Name::parse).collect()
    }
}

impl Settings {
    /// Lean's options and its stack's size. Other arguments could load code, or name files.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        match &self.lean_options {
            Some(Value::Array(pairs)) => {
                for pair in pairs {
                    let [name, value] = [("name", 0), ("value", 1)]
                        .map(|(key, index)| pair.get(key).or(pair.get(index)));
                    if let Some((name, value)) = name.and_then(Value::as_str).zip(value) {
                        define(name, value, &mut arguments);
                    }
                }
            }
            Some(table) => define("", table, &mut arguments),
            None => {}
        }
        let mut more = self.weak_lean_args.iter().chain(&self.more_lean_args);
        while let Some(argument) = more.next() {
            if argument == "-D" {
                arguments.extend(more.next().map(|option| format!("-D{option}")));
            } else if argument.starts_with("-D") || argument.starts_with("--tstack=") {
                arguments.push(argument.clone());
            }
        }
        arguments
    }
}

fn define(name: &str, value: &Value, arguments: &mut Vec<String>) {
    match value {
        Value::Table(table) => {
            for (key, value) in table {
                define(format!("{name}.{key}").trim_start_matches('.'), value, arguments);
            }
        }
        Value::String(text) => arguments.push(format!("-D{name}={text}")),
        other => arguments.push(format!("-D{name}={other}")),
    }
}

/// Whether Lean's `version` is the one that a `lean-toolchain` asks for. A channel, such as
/// `stable`, asks for none in particular.
pub fn is_toolchain(toolchain: &str, version: &str) -> bool {
    let wanted = toolchain.rsplit(':').next().unwrap_or_default().trim_start_matches('v');
    wanted == version
        || version.ends_with(&format!("-{wanted}"))
        || !wanted.contains(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_in_each_form_and_no_other_argument_passes() {
        for (toml, arguments) in [
            ("[leanOptions]\npp.unicode.fun = true\nx = 'a'", "-Dpp.unicode.fun=true -Dx=a"),
            ("leanOptions = [{name = 'a.b', value = 3}, ['c', false]]", "-Da.b=3 -Dc=false"),
            ("moreLeanArgs = ['-D', 'a=1', '--plugin=x.so', '-Db=2', '--run']", "-Da=1 -Db=2"),
        ] {
            let lakefile: Lakefile = toml::from_str(toml).unwrap();
            assert_eq!(lakefile.settings.arguments().join(" "), arguments);
        }
    }

    #[test]
    fn a_toolchain_fits_only_its_own_version() {
        for (toolchain, version, fits) in [
            ("leanprover/lean4:v4.33.0", "4.33.0", true),
            ("leanprover/lean4:4.33.0", "4.33.0", true),
            ("leanprover/lean4:v4.33.0-rc2", "4.33.0", false),
            ("leanprover/lean4:v4.3.0", "4.33.0", false),
            ("leanprover/lean4:nightly-2026-08-01", "4.34.0-nightly-2026-08-01", true),
            ("leanprover/lean4:stable", "4.33.0", true),
        ] {
            assert_eq!(is_toolchain(toolchain, version), fits, "{toolchain}");
        }
    }
}
