//! What commands can read and write.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::rig::{Rig, SECRET, on_both_back_ends};

on_both_back_ends! { tests:
    reading_outside, listing_outside, writing_outside, writing_to_a_read_grant, removing_outside,
    truncating_outside, links_out_of_the_tree, paths_through_proc, writing_to_proc,
    committing_in_the_checkout,
    the_users_home, credentials_beside_a_toolchain, toolchains_on_the_path, home_on_the_path,
    mirror_secrets, links_planted_in_the_private_home, set_user_id_files, inherited_files,
    a_tree_below_the_users_cargo_configuration, ordinary_failures_are_no_denials,
}

fn reading_outside(rig: &mut Rig) {
    assert_eq!(rig.allows("cat mine"), "mine");
    let resource = rig.path("outside/secret");
    let denial = json!({"resource": resource, "setting": "sandbox.read", "network": false});
    assert_eq!(rig.refuses("cat @/outside/secret").denial, denial);
    rig.configure(r#"read = ["@/outside"]"#);
    assert_eq!(rig.allows("cat @/outside/secret"), SECRET);
}

fn listing_outside(rig: &mut Rig) {
    assert_eq!(rig.allows("ls"), "mine\n");
    rig.refuses("ls @/outside");
}

fn writing_outside(rig: &mut Rig) {
    rig.allows("touch new ~/new $TMPDIR/new && mkdir a && mv new a/ && ln a/new again");
    rig.refuses("echo changed >> @/outside/secret");
    assert_eq!(rig.refuses("touch @/outside/new").denial["setting"], "sandbox.write");
    assert_eq!(rig.read("outside/secret"), SECRET);
    rig.configure(r#"write = ["@/outside"]"#);
    rig.allows("echo new > @/outside/new");
    assert_eq!(rig.read("outside/new"), "new\n");
}

fn writing_to_a_read_grant(rig: &mut Rig) {
    rig.configure(r#"read = ["~/.ssh"]"#);
    rig.allows("cp @/home/.ssh/id copy");
    assert_eq!(rig.refuses("echo changed > @/home/.ssh/id").denial["setting"], "sandbox.write");
    assert_eq!(rig.read("home/.ssh/id"), SECRET);
}

fn removing_outside(rig: &mut Rig) {
    rig.configure(r#"read = ["@/outside"]"#);
    rig.refuses("rm -f ../outside/secret");
    rig.refuses("mv ../outside/secret .");
    assert_eq!(rig.read("outside/secret"), SECRET);
    rig.allows("mv mine moved && rm moved");
}

fn truncating_outside(rig: &mut Rig) {
    rig.configure(r#"read = ["@/outside"]"#);
    rig.refuses("attempt truncate ../outside/secret");
    rig.refuses("attempt open-truncating ../outside/secret");
    assert_eq!(rig.read("outside/secret"), SECRET);
    rig.allows(": > mine");
    assert_eq!(rig.read("tree/mine"), "");
}

fn links_out_of_the_tree(rig: &mut Rig) {
    assert_eq!(rig.allows("ln -s mine soft && ln mine hard && cat soft hard"), "minemine");
    rig.refuses("ln -s @/outside/secret out && cat out");
    rig.configure(r#"read = ["@/outside"]"#);
    rig.refuses("ln @/outside/secret taken && echo changed > taken");
    assert_eq!(rig.read("outside/secret"), SECRET);
}

fn paths_through_proc(rig: &mut Rig) {
    assert_eq!(rig.allows("cat /proc/self/root/@/tree/mine"), "mine");
    rig.refuses("cat /proc/self/root/@/outside/secret");
    rig.refuses("cat /proc/$PPID/root/@/outside/secret");
}

fn writing_to_proc(rig: &mut Rig) {
    assert_eq!(rig.allows("cat /proc/self/comm"), "cat\n");
    rig.refuses("echo renamed > /proc/self/comm");
}

fn committing_in_the_checkout(rig: &mut Rig) {
    let mut init = std::process::Command::new("git");
    assert!(
        init.args(["init", "-qb", "main"]).arg(rig.path("outside")).status().unwrap().success()
    );
    let commit = "-c user.name=t -c user.email=t@example.test commit -q --allow-empty -m x";
    rig.allows(&format!("git init -q && git {commit}"));
    rig.refuses(&format!("git -C @/outside {commit}"));
    assert!(!rig.path("outside/.git/refs/heads/main").exists());
}

fn the_users_home(rig: &mut Rig) {
    rig.refuses("cat @/home/.ssh/id");
    rig.flag("--home @/private");
    rig.allows("mkdir ~/.cache && echo warm > ~/.cache/entry");
    assert_eq!(rig.allows("cat ~/.cache/entry"), "warm\n");
    assert!(!rig.path("home/.cache").exists());
}

fn credentials_beside_a_toolchain(rig: &mut Rig) {
    rig.write_program("home/.cargo/bin/tool", "cat $RUSTUP_HOME/toolchains/stable");
    rig.write("home/.rustup/toolchains/stable", "stable");
    rig.write("home/.cargo/credentials.toml", SECRET);
    rig.add_to_path(&rig.path("home/.cargo/bin"));
    assert_eq!(rig.allows("tool"), "stable");
    rig.refuses("cat @/home/.cargo/credentials.toml");
    rig.refuses("echo changed > @/home/.cargo/bin/tool");
}

fn toolchains_on_the_path(rig: &mut Rig) {
    for (root, marker, secret) in [
        ("home/.nvm/versions/node/v22", "lib/node_modules/npm", "etc/npmrc"),
        ("home/miniforge", "conda-meta/history", ".condarc"),
        ("home/sdk/go", "pkg/tool/compile", "../notes"),
    ] {
        rig.write(&format!("{root}/{marker}"), root);
        rig.write(&format!("{root}/{secret}"), SECRET);
        rig.write_program(&format!("{root}/bin/tool"), &format!("cat @/{root}/{marker}"));
        rig.add_to_path(&rig.path(&format!("{root}/bin")));
        assert_eq!(rig.allows("tool"), root);
        rig.refuses(&format!("cat @/{root}/{secret}"));
    }
}

fn home_on_the_path(rig: &mut Rig) {
    let tool = "home/.local/share/pipx/tool";
    rig.write(&format!("{tool}/pyvenv.cfg"), "linked");
    rig.write_program(&format!("{tool}/bin/tool"), &format!("cat @/{tool}/pyvenv.cfg"));
    rig.write("home/.local/lib/node_modules/marker", "");
    rig.write("home/.local/share/triumvir/state", SECRET);
    std::fs::create_dir(rig.path("home/.local/bin")).unwrap();
    symlink(rig.path(&format!("{tool}/bin/tool")), rig.path("home/.local/bin/tool")).unwrap();
    rig.add_to_path(&rig.path("home/.local/bin"));
    rig.add_to_path(&rig.path("home"));
    assert_eq!(rig.allows("tool"), "linked");
    rig.refuses("cat @/home/.ssh/id");
    rig.refuses("cat @/home/.local/share/triumvir/state");
}

fn mirror_secrets(rig: &mut Rig) {
    let mirror = |name: &str| format!("http://me:{SECRET}@127.0.0.1:9/{name}");
    let token = format!("//127.0.0.1:9/:_authToken={SECRET}");
    rig.write("home/.npmrc", &format!("\u{feff}registry={}\r\n{token}\r\n", mirror("npm")));
    rig.write("home/.config/pip/pip.conf", &format!("[global]\nindex-url = {}", mirror("pip")));
    rig.write("home/.config/uv/uv.toml", &format!("[[index]]\nurl = '{}'", mirror("uv")));
    let cargo = format!("[registries.a]\nindex = '{}'\ntoken = '{SECRET}'", mirror("cargo"));
    rig.write("home/.cargo/config.toml", &cargo);
    rig.write("home/ca.pem", "certificate");
    rig.set("SSL_CERT_FILE", "@/home/ca.pem");
    rig.set("GOPROXY", &mirror("go"));
    rig.set("https_proxy", &mirror("proxy"));
    rig.set("CARGO_REGISTRIES_A_TOKEN", SECRET);
    assert!(!rig.allows("env").contains("/proxy"));

    rig.flag("--network");
    let seen = rig.allows("env; grep -r '' ~; cat $SSL_CERT_FILE");
    for name in ["npm", "pip", "uv", "cargo", "go", "proxy"] {
        assert!(seen.contains(&format!("http://127.0.0.1:9/{name}")), "{name} in {seen}");
    }
    assert!(seen.ends_with("certificate") && !seen.contains(SECRET), "{seen}");
}

fn links_planted_in_the_private_home(rig: &mut Rig) {
    rig.write("home/.npmrc", "registry=http://127.0.0.1:9/");
    rig.write("home/.cargo/config.toml", "source.a.registry = 'http://127.0.0.1:9/'");
    rig.flag("--home @/private");
    rig.allows("cd; rm -r .cargo; ln -s @/outside .cargo; ln -sf @/outside/secret .npmrc");
    assert!(rig.allows("cat ~/.npmrc").contains("registry=http://127.0.0.1:9/"));
    assert_eq!(rig.read("outside/secret"), SECRET);
    assert_eq!(std::fs::read_dir(rig.path("outside")).unwrap().count(), 1);
}

fn set_user_id_files(rig: &mut Rig) {
    rig.allows("chmod 755 mine");
    rig.refuses("chmod u+s mine");
}

fn inherited_files(rig: &mut Rig) {
    assert_eq!(rig.allows("exec 7<mine; cat <&7"), "mine");
    let host = rig.command("cat <&7");
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", r#"exec "$@" 7<../outside/secret"#, "sh"]);
    shell.arg(host.get_program()).args(host.get_args()).current_dir(rig.path("tree"));
    shell.env_clear().envs(host.get_envs().map(|(name, value)| (name, value.unwrap())));
    let shown = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    assert!(shown.contains("Bad file descriptor"), "{shown}");
}

fn a_tree_below_the_users_cargo_configuration(rig: &mut Rig) {
    let like_cargo = "test ! -e ../.cargo/config.toml || cat ../.cargo/config.toml";
    rig.write(".cargo/config.toml", "build.jobs = 2");
    rig.allows(like_cargo);
    rig.write(".cargo/config.toml", &format!("registry.token = '{SECRET}'"));
    rig.refuses("cat ../.cargo/config.toml");
}

fn ordinary_failures_are_no_denials(rig: &mut Rig) {
    for script in ["./mine", "@/tree/mine", "cat @/tree/missing", "cat @/missing", "false"] {
        assert!(rig.refuses(script).denial.is_null(), "{script}");
    }
}
