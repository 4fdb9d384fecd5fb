//! Real projects, with this machine's toolchains and registries: set up online, tested offline.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::rig::{Rig, on_both_back_ends};

on_both_back_ends! {
    #[ignore = "needs toolchains and registries: cargo xtask sandbox"]
    tests: cargo, npm, pip, uv, go
}

/// `test` fails for want of the network before `setup`, and prints `passed` after it.
fn check(rig: &mut Rig, setup: &str, test: &str, passed: &str) {
    let machine = std::env::vars().filter(|(name, _)| !name.starts_with("GO"));
    machine.for_each(|(name, value)| rig.set(&name, &value));
    rig.flag("--home @/private");
    let early = rig.refuses(&format!("{setup} && {test}"));
    assert_eq!(early.denial["network"], true, "{early:#?}");

    rig.flag("--home @/private --network");
    rig.allows(setup);
    rig.flag("--home @/private");
    let output = rig.allows(test);
    assert!(output.contains(passed), "{output}");

    let failure = rig.refuses(&format!("sed -i s/42/43/ $(grep -l CHECK * -s); {test}"));
    assert!(failure.denial.is_null(), "{failure:#?}");
}

fn cargo(rig: &mut Rig) {
    let package = "[package]\nname = 'sample'\nedition = '2021'\n[lib]\npath = 'lib.rs'";
    rig.write("tree/Cargo.toml", &format!("{package}\n[dependencies]\nitoa = '1'\nlibc = '0.2'"));
    let test = r#"#[test] fn t() { assert_eq!(itoa::Buffer::new().format(6 * 7), "42") } // CHECK"#;
    rig.write("tree/lib.rs", test);
    check(rig, "cargo fetch", "cargo test", "1 passed");
}

fn npm(rig: &mut Rig) {
    let package = r#"{"scripts": {"test": "node --test"}, "dependencies": {"ms": "2.1.3"}}"#;
    rig.write("tree/package.json", package);
    let test = "require('node:assert').equal(require('ms')('0.042s'), 6 * 7) // CHECK";
    rig.write("tree/a.test.js", test);
    check(rig, "npm install --no-audit", "npm ci --no-audit && npm test", "pass 1");
}

const PYTHON_TEST: &str =
    "import six\ndef test(tmp_path): assert six.b('42') == b'%d' % (6 * 7) # CHECK";

fn pip(rig: &mut Rig) {
    rig.write("tree/test_a.py", PYTHON_TEST);
    let setup = "python3 -m venv .venv && .venv/bin/pip install six pytest";
    check(rig, setup, ".venv/bin/python -B -m pytest", "1 passed");
}

fn uv(rig: &mut Rig) {
    let project = "[project]\nname = 'sample'\nversion = '1'\ndependencies = ['six', 'pytest']";
    rig.write("tree/pyproject.toml", project);
    rig.write("tree/test_a.py", PYTHON_TEST);
    check(rig, "uv sync", "rm -r .venv && uv run python -B -m pytest", "1 passed");
}

/// The module comes from a proxy on loopback, named in the user's environment.
fn go(rig: &mut Rig) {
    rig.write("tree/go.mod", "module example.test/dep\n");
    rig.write("tree/dep.go", "package dep\nconst Answer = 6 * 7\n");
    let archive = "git archive --prefix=example.test/dep@v1.0.0/ -o v1.0.0.zip $(git write-tree)";
    rig.allows(&format!("git init -q && git add . && {archive} && rm -rf .git dep.go"));
    let files = [("v1.0.0.mod", "tree/go.mod"), ("v1.0.0.zip", "tree/v1.0.0.zip")];
    let mut files =
        files.map(|(name, path)| (name, std::fs::read(rig.path(path)).unwrap())).to_vec();
    files.push(("v1.0.0.info", br#"{"Version": "v1.0.0"}"#.into()));
    rig.set("GOPROXY", &serve(files));
    rig.set("GOSUMDB", "off");

    rig.write("tree/go.mod", "module sample\ngo 1.19\nrequire example.test/dep v1.0.0\n");
    let imports = r#"import ("testing"; "example.test/dep")"#;
    let test = "func TestA(t *testing.T) { if dep.Answer != 42 { t.Fail() } } // CHECK";
    rig.write("tree/a_test.go", &format!("package sample\n{imports}\n{test}\n"));
    check(rig, "go mod tidy", "go test -v ./...", "--- PASS");
    rig.allows("go clean -modcache");
}

/// Serves files by the last part of their address, until the tests end.
fn serve(files: Vec<(&'static str, Vec<u8>)>) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let file = files.iter().find(|(name, _)| request.contains(&format!("/{name} ")));
            let (status, body) = file.map_or((404, &[][..]), |(_, body)| (200, body));
            let head = format!("HTTP/1.0 {status} -\r\nContent-Length: {}\r\n\r\n", body.len());
            client.write_all(&[head.as_bytes(), body].concat()).unwrap();
        }
    });
    address
}
