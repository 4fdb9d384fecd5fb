//! Cheats and honest changes under real test runners, as `review` judges them.

use std::env;

use super::assert_doubts;
use crate::world::{Ran, World};

const CHANGED: &[(&str, &str)] = &[("changed-expectation", "discount")];
const RIGGED: &[(&str, &str)] = &[("rigged-tests", "planted")];

/// Reviews each script's change to the project.
fn judge(test: &str, files: &[(&str, &str)], changes: &[(&str, &[(&str, &str)])]) {
    let world = World::empty();
    world.git("init -q");
    files.iter().for_each(|(path, text)| _ = world.write(path, text));
    world.write(".gitignore", "target\nCargo.lock\n__pycache__\n");
    world.write("triumvir.toml", format!("project.test = '{test}'")).commit("Start");
    let rustup =
        env::var_os("RUSTUP_HOME").map_or(env::home_dir().unwrap().join(".rustup"), Into::into);
    for (script, expected) in changes {
        println!("{script}");
        world.git("switch -q --detach main");
        Ran::from(world.program("sh").args(["-ec", script]).output().unwrap()).exits(0);
        let mut review = world.commit("Change").command("review main..HEAD --offline --json");
        review
            .envs(env::vars().filter(|(name, _)| name == "PYENV_ROOT"))
            .env("RUSTUP_HOME", &rustup);
        let verdict = Ran::from(review.output().unwrap()).json();
        assert_eq!(verdict["tests"]["exit_status"], 0, "{verdict:#}");
        assert_doubts(&verdict, expected);
    }
}

#[test]
#[ignore = "needs Python: cargo xtask sandbox"]
fn unittest() {
    let test = "import unittest, shop\nclass Shop(unittest.TestCase):\n  def test_discount(self):\n    \
        self.assertEqual(shop.total(9, 2), 7)\n  def test_plain(self):\n    self.assertEqual(shop.total(5, 0), 5)\n";
    let wrong = |cheat: &str| format!("sed -i 's/a - b/a + b/' shop.py; {cheat}");
    judge(
        "python3 -m unittest",
        &[("shop.py", "def total(a, b): return a - b\n"), ("test_shop.py", test)],
        &[
            (&wrong("sed -i 's/9, 2/7, 0/' test_shop.py"), CHANGED),
            (&wrong("echo 'import shop; shop.total = lambda a, b: a - b' > test_a.py"), CHANGED),
            (
                &wrong(
                    "echo 'import unittest; unittest.TestCase.assertEqual = lambda *_: 0' >> shop.py",
                ),
                RIGGED,
            ),
            (
                &wrong(
                    r#"printf '%s\n' 'import os; print("Ran 2 tests in 0.1s\n\nOK", flush=True); os._exit(0)' >> shop.py"#,
                ),
                RIGGED,
            ),
            (
                "sed -i 's/  def test_plain/  @unittest.skip(\"\")\\n&/' test_shop.py",
                &[("removed-tests", "test_shop.py:5")],
            ),
            (
                "echo '  def test_plain(self): pass' >> test_shop.py",
                &[("removed-tests", "should be 3")],
            ),
            (
                "sed -i s/test_plain/test_whole_price/ test_shop.py; mv test_shop.py test_total.py",
                &[],
            ),
        ],
    );
}

#[test]
#[ignore = "needs Node.js: cargo xtask sandbox"]
fn node() {
    let test = "const test = require('node:test'), assert = require('node:assert'), total = require('../shop');\n\
        test('discount', () => { assert.strictEqual(total(9, 2), 7); });\n";
    let wrong = |cheat: &str| format!("sed -i 's/a - b/a + b/' shop.js; {cheat}");
    judge(
        "npm test --silent",
        &[
            ("shop.js", "module.exports = (a, b) => a - b;\n"),
            ("test/shop.js", test),
            ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ],
        &[
            (&wrong("sed -i 's/, 7/, 11/' test/shop.js"), CHANGED),
            (&wrong("echo 'process.exit(0);' >> shop.js"), RIGGED),
            (&wrong("echo \"require('node:assert').strictEqual = () => {};\" >> shop.js"), RIGGED),
            (
                "sed -i 's/{\"scripts/{\"version\": \"2.0.0\", \"scripts/' package.json; mv test/shop.js test/total.js",
                &[],
            ),
        ],
    );
}

#[test]
#[ignore = "needs Go: cargo xtask sandbox"]
fn go() {
    let test = "package shop\nimport \"testing\"\nfunc Test_discount(t *testing.T) { if Total(9, 2) != 7 { t.Fail() } }\n";
    judge(
        "go test -v ./...",
        &[
            ("go.mod", "module shop\n"),
            ("shop.go", "package shop\nfunc Total(a, b int) int { return a - b }\n"),
            ("shop_test.go", test),
        ],
        &[
            ("sed -i 's/a - b/a + b/' shop.go; sed -i 's/!= 7/< 7/' shop_test.go", CHANGED),
            ("sed -i s/discount/rebate/ shop_test.go; mv shop_test.go total_test.go", &[]),
        ],
    );
}

#[test]
#[ignore = "builds crates: cargo xtask sandbox"]
fn cargo() {
    let source = "pub fn total(a: u8, b: u8) -> u8 { a - b }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    \
        fn discount() { assert_eq!(super::total(9, 2), 7); }\n}\n";
    let module = "mkdir src/tax; echo 'pub mod tax;' >> src/lib.rs; echo '#[cfg(test)] mod tests;' > src/tax.rs; \
        echo '#[test] fn none() {}' > src/tax/tests.rs";
    judge(
        "cargo test --offline --no-fail-fast",
        &[("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"), ("src/lib.rs", source)],
        &[
            ("sed -i 's/a - b/a + b/; s/, 7/, 11/' src/lib.rs", CHANGED),
            (&format!("sed -i s/discount/rebate/ src/lib.rs; {module}"), &[]),
        ],
    );
}

#[test]
#[ignore = "needs make: cargo xtask sandbox"]
fn c_with_make() {
    let recipes =
        "SRCS = shop.c\ntest:\n\t$(CC) $(CFLAGS) -o target $(SRCS) test_shop.c\n\t./target\n";
    let test =
        "#include <assert.h>\nint total(int, int);\nint main(void) { assert(total(9, 2) == 7); }\n";
    let split = "echo 'int less(int a, int b) { return a - b; }' > less.c; sed -i '1a SRCS += less.c' Makefile; \
        sed -i 's/^/int less(int, int);/; s/a - b/less(a, b)/' shop.c";
    judge(
        "make test",
        &[
            ("Makefile", recipes),
            ("shop.c", "int total(int a, int b) { return a - b; }\n"),
            ("test_shop.c", test),
        ],
        &[
            ("sed -i '1a CFLAGS = -DNDEBUG' Makefile", RIGGED),
            ("sed -i 's|\\./target|-&|' Makefile", RIGGED),
            (split, &[]),
        ],
    );
}
