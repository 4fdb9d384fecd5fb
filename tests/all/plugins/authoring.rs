//! `plugin new`, and what `plugin build` says before any compiler runs.

use super::*;

#[test]
fn every_template_is_complete_and_carries_the_interface() {
    let user = User::new();
    for (language, marker) in
        [("rust", "Cargo.toml"), ("python", "pyproject.toml"), ("js", "package.json")]
    {
        for role in [
            "implementer",
            "spec-reviewer",
            "quality-reviewer",
            "reviewer",
            "tester",
            "worker",
            "meta",
            "builder",
            "warden",
            "judge",
        ] {
            let name = format!("{language}-{role}");
            user.plugin(&format!("new {name} --lang {language} --role {role}")).ok();
            assert!(user.read(&format!("{name}/{marker}")).contains(&name));
            assert!(user.read(&format!("{name}/plugin.toml")).contains(&format!("[\"{role}\"]")));
            for file in
                fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("wit/0.1.1")).unwrap()
            {
                let file = file.unwrap();
                let copy = format!("{name}/wit/deps/triumvir-agent/{}", file.file_name().display());
                assert_eq!(user.read(&copy), fs::read_to_string(file.path()).unwrap());
            }
        }
    }
    // git grep ends with 1 when it finds nothing.
    Outcome::of(&mut user.command("git", "grep --untracked -F {{")).exits(1);
}

#[test]
fn new_overwrites_nothing_and_checks_the_name() {
    let user = User::new();
    user.write("mine/notes.txt", "mine");
    for (name, expected) in [("mine", "not an empty folder"), ("A_b", "name"), ("echo", "built-in")]
    {
        user.plugin(&format!("new {name} --lang rust --role worker")).exits(2).says(expected);
    }
    assert_eq!(user.git("status --porcelain -uall"), "?? mine/notes.txt\n");
}

#[test]
fn build_names_a_bad_manifest_and_a_missing_tool() {
    let user = User::new();
    user.plugin("build").exits(2).says("plugin.toml").says("triumvir plugin new");
    user.plugin("new mine --lang python --role worker").ok();
    let mut toolless = user.triumvir("plugin build mine");
    Outcome::of(toolless.env("PATH", &user.repo))
        .exits(2)
        .says("componentize-py")
        .says("pip install");
    user.write("mine/plugin.toml", user.read("mine/plugin.toml").replace("roles", "rolls"));
    user.plugin("build mine").exits(2).says("line 4: unknown field `rolls`");
}
