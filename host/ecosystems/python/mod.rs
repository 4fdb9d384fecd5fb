//! Python: pip, uv, Poetry and tox; pytest and unittest.

mod packages;
mod project;
mod runners;

use super::{
    Detected, Ecosystem, Format, Language, MirrorFile, Needs, Patterns, TOML_PATH, Tally, Tree,
    declares_tests, graft_toml, lists,
};
use crate::pattern::pattern;

pub(super) struct Python;

const FIND_EDITABLE: &str = r#"IFS= read -r folder
python3 -I -c 'import site; print(*site.getsitepackages(), sep="\n")' 2>/dev/null | while read -r site; do
  grep -lsF -- "$folder" "$site"/*.pth "$site"/*.egg-link "$site"/__editable__*.py
done"#;

impl Ecosystem for Python {
    fn detect(&self, tree: &Tree) -> Option<Detected> {
        project::detect(tree)
    }

    /// pytest collects the tests of every folder.
    fn stands_alone(&self, _: &Tree) -> bool {
        false
    }

    fn count(&self, output: &str) -> Vec<Tally> {
        runners::count(output)
    }

    fn graft(&self, path: &str, tests: Option<&str>, code: &str) -> Option<String> {
        let keys = ["tool.pytest", "tool.tox", "tool.coverage"];
        path.ends_with("pyproject.toml").then(|| graft_toml(keys, tests, code))?
    }

    fn plant(&self, path: &str, text: &str, name: &str) -> Option<String> {
        pattern!(r"(?:^|/)(?:test[^/]*|[^/]*_test)\.py$")
            .find(path)
            .filter(|_| declares_tests(path, text))?;
        let main = pattern!("(?m)^if __name__").find(text).map_or(text.len(), |it| it.start());
        let (before, after) = text.split_at(main);
        Some(format!("{before}\n{}\n{after}", PLANTED.replace("NAME", name)))
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"pyproject\.toml | setup\.(?:py|cfg) | uv\.(?:lock|toml)
                | (?:poetry|pdm)\.lock | Pipfile(?:\.lock)? | pylock(?:\.[^/]+)?\.toml
                | (?:[^/]*[-_.])?(?:requirements|constraints)(?:[-_./][^/]*)?\.(?:txt|in)",
            test_paths: &["**/tests.py"],
            steers: r"(?:conftest|(?:site|user)customize|noxfile|test)\.py | [^/]+\.pth
                | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | setup\.cfg | \.coveragerc
                | ^(?:pytest|unittest)(?:\.py|/.+)",
            mixed: r"pyproject\.toml",
            generated: r"__pycache__ | v?env | site-packages | [^/]+\.egg-info | htmlcov",
            languages: &[PYTHON],
            package_managers: "pip3?|uv|poetry",
            no_tests: "=* ?no tests ran in |Ran 0 tests in ",
            no_tests_status: Some(5),
            lock_files: r"(?:uv|poetry|pdm|Pipfile)\.lock | pylock(?:\.[^/]+)?\.toml",
            path_dependencies: &[
                (r"(?:^|/)(?:pyproject\.toml|Pipfile)$", TOML_PATH),
                (
                    r"(?:^|/)[^/]*requirements(?:/?[^/]*)\.(?:txt|in)$",
                    r"^\s*(?:-e\s*|--editable[\s=]+)?(?:file:)?(\.[^\s\[;#]*)",
                ),
            ],
            no_package: r"No\ module\ named\ '?(\w+(?:\.\w+)*)",
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            programs: &[
                ("python3", "python3 --version"),
                ("uv", "uv --version"),
                ("poetry", "poetry --version"),
            ],
            version_pins: ".python-version",
            toolchain_markers: "conda-meta pyvenv.cfg bin/python3-config",
            roots: &[("PYENV_ROOT", Some("$HOME/.pyenv"))],
            etc_prefixes: "python",
            find_links: Some(FIND_EDITABLE),
            passed_on: "PYENV_VERSION PY_COLORS PYTHON_COLORS",
            cores: "PYTEST_XDIST_AUTO_NUM_WORKERS UV_CONCURRENT_BUILDS",
            offline: &[("PIP_RETRIES", "1"), ("UV_OFFLINE", "1")],
            caches: &[("PYTHONUSERBASE", ".local")],
            mirror_variables: "REQUESTS_CA_BUNDLE PIP_CERT PIP_INDEX_URL PIP_EXTRA_INDEX_URL \
                PIP_TRUSTED_HOST PIP_FIND_LINKS PIP_NO_INDEX PIP_DEFAULT_TIMEOUT \
                UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS \
                UV_NATIVE_TLS UV_SYSTEM_CERTS UV_HTTP_TIMEOUT UV_PYTHON_INSTALL_MIRROR",
            proxy_variables: "PIP_PROXY",
            proxied: &[("PIP_PROXY", "http://{host}:{port}")],
            before_sources: &["registry = \"", "url = \"", "git = \""],
            mirror_files: &[
                MirrorFile {
                    path: ".config/pip/pip.conf",
                    sources: "/etc/pip.conf $HOME/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf \
                        $PIP_CONFIG_FILE",
                    format: Format::Assignments {
                        header: "[global]\n",
                        is_wanted: |key| lists(PIP_KEYS, &key.replace('_', "-")),
                    },
                },
                MirrorFile {
                    path: ".config/uv/uv.toml",
                    sources: "/etc/uv/uv.toml $XDG_CONFIG_HOME/uv/uv.toml $UV_CONFIG_FILE",
                    format: Format::Toml { wanted: UV_KEYS },
                },
            ],
            not_fetched: &[
                "after connection broken by",
                "network connectivity is disabled",
                "because the network was disabled",
            ],
            // Its semaphores live there.
            unnamed_writes: &[("SemLock(", "/dev/shm")],
            ..Needs::default()
        }
    }
}

const PIP_KEYS: &str = "index-url extra-index-url trusted-host find-links no-index cert proxy";
const UV_KEYS: &str = "index-url extra-index-url find-links native-tls system-certs \
    index.name index.url index.default index.explicit pip.index-url pip.extra-index-url";

const PYTHON: Language = Language {
    extensions: "py",
    test: r"^(?:async )?def (test\w*)",
    skip: r"(?x) \bmark\.(?:skip|skipif|xfail)\b | \bpytest\.(?:skip|xfail|importorskip)\(
        | ^@(?:unittest\.)?(?:skip|skipIf|skipUnless|expectedFailure)\b
        | \.skipTest\( | \braise\s(?:unittest\.)?SkipTest | ^__test__\s*=\s*False",
    has_inline_tests: false,
};

/// Both runners find it. It passes if any of the usual assertions cannot fail.
const PLANTED: &str = r#"
class Test_NAME(__import__("unittest").TestCase):
    def test_NAME(self):
        kinds = "Equal Is In Greater GreaterEqual AlmostEqual ListEqual DictEqual".split()
        pairs = [(1, 2), (1, 2), (1, []), (1, 2), (1, 2), (1, 2), ([1], []), ({1: 1}, {})]
        for kind, pair in [*zip(kinds, pairs), ("True", [0]), ("False", [1]), ("IsNone", [1])]:
            try:
                getattr(self, "assert" + kind)(*pair)
            except AssertionError:
                continue
            return
        assert 1 == 2
"#;
