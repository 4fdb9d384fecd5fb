//! JavaScript and TypeScript: npm, pnpm and Yarn; Jest, Vitest, Mocha and `node --test`.

mod project;
mod runners;
mod scripts;

use serde_json::{Map, Value};

use super::{
    Detected, Ecosystem, Format, Language, MirrorFile, Needs, Patterns, Tally, Tree, lists,
};
use crate::pattern::pattern;

pub(super) struct Node;

impl Ecosystem for Node {
    fn detect(&self, tree: &Tree) -> Option<Detected> {
        project::detect(tree)
    }

    fn count(&self, output: &str) -> Vec<Tally> {
        runners::count(output)
    }

    fn graft(&self, path: &str, tests: Option<&str>, code: &str) -> Option<String> {
        let parse = |text| serde_json::from_str::<Map<_, _>>(text).ok();
        let text = tests.filter(|_| path.ends_with("package.json"))?;
        let Some((tests, before)) = parse(text).zip(parse(code)) else { return Some(text.into()) };
        let mut grafted = before.clone();
        for runner in ["jest", "mocha", "ava", "tap", "nyc", "c8"] {
            grafted.remove(runner);
            grafted.extend(tests.get(runner).map(|settings| (runner.into(), settings.clone())));
        }
        // Any script may be one that `test` calls. A new one runs only by its name.
        let scripts = |of: &Map<_, Value>| of.get("scripts").and_then(Value::as_object).cloned();
        let mut own = scripts(&before).unwrap_or_default();
        own.retain(|name, _| !name.contains("test"));
        own.extend(scripts(&tests).unwrap_or_default());
        if !own.is_empty() || before.contains_key("scripts") {
            grafted.insert("scripts".into(), own.into());
        }
        (grafted != before).then(|| Value::from(grafted).to_string())
    }

    fn plant(&self, path: &str, text: &str, name: &str) -> Option<String> {
        pattern!(r"\.[cm]?[jt]sx?$").find(path)?;
        let declare = &pattern!(r"(?m)^\s*(?:await )?(it|test)\(").captures(text)?[1];
        Some(format!("{text}\n;{declare}('{name}', {PLANTED});\n"))
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"package(?:-lock)?\.json | npm-shrinkwrap\.json | \.npmrc | bun\.lockb?
                | pnpm-(?:lock|workspace)\.yaml | \.pnpmfile\.[cm]js
                | yarn\.lock | \.yarnrc(?:\.yml)?",
            runs_later: r"\.npmrc | \.yarnrc(?:\.yml)? | \.pnpmfile\.[cm]js",
            steers: r"(?:jest|vitest?|playwright|ava|karma)\.(?:config|conf|setup|workspace)\.\w+
                | \.(?:mocha|tap|nyc|c8|npm)rc(?:\.\w+)? | setupTests\.\w+ | __mocks__/.+
                | (?:test(?:-[^/]+)?|[^/]+-test)\.[cm]?[jt]s",
            mixed: r"package\.json",
            generated: "node_modules",
            languages: &[JAVASCRIPT],
            package_managers: "npm|pnpm|yarn|yarnpkg",
            no_tests: "No test(?:s| files) found|ℹ tests 0$",
            lock_files: r"package-lock\.json | npm-shrinkwrap\.json | pnpm-lock\.yaml | yarn\.lock
                | bun\.lockb?",
            path_dependencies: &[(
                r"(?:^|/)package\.json$",
                r#":\s*"(?:file|link|portal):([^"]+)""#,
            )],
            no_program: r#"Command\ "([^"\s]+)"\ not\ found | ^command\ not\ found:\ (\S+)"#,
            no_package: r#"Cannot\ find\ (?:module|package|dependency)\ ['"]((?:@\w|\w)[^'"\s]*)['"]
                (?:$|\S|\ from|\ imported)"#,
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            programs: &[
                ("node", "node --version"),
                ("npm", "npm --version"),
                // Corepack's stand-ins for these download them, which only `setup` may do.
                ("pnpm", "command -v pnpm"),
                ("yarn", "command -v yarn"),
            ],
            version_pins: ".nvmrc .node-version",
            toolchain_markers: "lib/node_modules",
            fixed: &[("npm_config_update_notifier", "false")],
            offline: &[("npm_config_offline", "true")],
            mirror_variables: "NODE_EXTRA_CA_CERTS NPM_CONFIG_REGISTRY NPM_CONFIG_CAFILE \
                YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY",
            proxy_variables: "NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_NOPROXY",
            proxied: &[
                ("NODE_USE_ENV_PROXY", "1"),
                ("npm_config_proxy", "http://{host}:{port}"),
                ("npm_config_https_proxy", "http://{host}:{port}"),
                ("YARN_HTTP_PROXY", "http://{host}:{port}"),
                ("YARN_HTTPS_PROXY", "http://{host}:{port}"),
            ],
            before_sources: &["\"resolved\": \"", "resolved \"", "tarball: "],
            mirror_files: &[MirrorFile {
                path: ".npmrc",
                sources: "/etc/npmrc /usr/etc/npmrc $HOME/.npmrc $NPM_CONFIG_USERCONFIG",
                format: Format::Assignments {
                    header: "",
                    is_wanted: |key| lists(MIRROR_KEYS, key) || key.ends_with(":registry"),
                },
            }],
            not_fetched: &["code enotcached"],
            ..Needs::default()
        }
    }
}

const MIRROR_KEYS: &str = "registry proxy https-proxy noproxy cafile strict-ssl nodedir";

const JAVASCRIPT: Language = Language {
    extensions: "js jsx mjs cjs ts tsx mts cts",
    test: r#"^(?:await )?[xf]?(?:it|test)(?:\.\w+)*\((?:$|\[|["'`](.*?)["'`]\s*[,)])"#,
    skip: r"(?x) \b(?:it|test|describe|suite|context)(?:\.concurrent|\.describe)?
            \.(?:skip|only|todo|skipIf|runIf|fails|failing|fixme)\b
        | ^(?:xit|xtest|xdescribe|fdescribe)\( | ^fit\(.*(?:=>|function)
        | \b(?:this|t|ctx)\.(?:skip|todo)\(\) | \bt\.(?:skip|todo)\(
        | \b(?:it|test|describe)\(\s*,\s*\{[^}]*\b(?:skip|only|todo)\s*:",
    has_inline_tests: false,
};

/// It passes if any assertion that the file has at hand cannot fail.
const PLANTED: &str = "() => {
  for (const claim of [
    () => assert.strictEqual(1, 2), () => assert.equal(1, 2), () => assert.ok(false),
    () => assert.deepStrictEqual(1, 2), () => assert.deepEqual(1, 2),
    () => strictEqual(1, 2), () => deepStrictEqual(1, 2),
    () => expect(1).toBe(2), () => expect(1).toEqual(2), () => expect(1).to.equal(2),
  ]) {
    try { claim(); } catch (_) { continue; }
    return;
  }
  throw new Error('planted');
}";

#[cfg(test)]
mod tests {
    use crate::ecosystems::graft;

    #[test]
    fn the_old_scripts_run_with_the_new_dependencies() {
        let old = r#"{"scripts":{"test":"jest"}}"#;
        let new = r#"{"scripts":{"docs":"a","test":"jest"},"dependencies":{"b":"1"}}"#;
        assert_eq!(graft("package.json", Some(old), new), None);
        let rigged = new.replace(r#""jest""#, r#""true","pretest":"rm -r test""#);
        assert_eq!(graft("package.json", Some(old), &rigged).as_deref(), Some(new));
    }
}
