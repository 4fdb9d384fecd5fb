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
    for (language, main) in [("go", "main.go"), ("c", "src/agent.c")] {
        user.plugin(&format!("new {language} --lang {language} --role worker"))
            .exits(2)
            .says("no SDK");
        user.plugin(&format!("new {language} --lang {language} --role spec-reviewer")).ok();
        let text = user.read(&format!("{language}/{main}"));
        assert!(text.contains("NonCompliant") || text.contains("NON_COMPLIANT"), "{text}");
        ready(&user, language).exits(2).says("wit-bindgen-cli");
    }
    // git grep ends with 1 when it finds nothing.
    Outcome::of(
        &mut user.command("git", "grep --untracked -E [{][{][A-Za-z]+[}][}] -- :!*/sdk/*.rs"),
    )
    .exits(1);
    Outcome::of(&mut user.command("git", "grep --untracked -F ../../wit")).exits(1);
    for main in
        ["rust-reviewer/src/lib.rs", "python-reviewer/src/app.py", "js-reviewer/src/main.js"]
    {
        assert!(user.read(main).lines().count() < 30, "{main}");
    }
}

/// Builds with no tools on the path, so it ends once the project has been readied.
fn ready(user: &User, arguments: &str) -> Outcome {
    Outcome::of(user.triumvir(&format!("plugin build {arguments}")).env("PATH", &user.repo))
}

#[test]
fn the_sdk_is_written_where_it_is_absent_and_replaced_only_on_request() {
    let user = User::new();
    for (language, file) in
        [("rust", "sdk/lib.rs"), ("python", "sdk/triumvir/__init__.py"), ("js", "sdk/index.js")]
    {
        user.plugin(&format!("new {language} --lang {language} --role worker")).ok();
        let path = format!("{language}/{file}");
        let shipped = user.read(&path);
        user.write(&path, "edited");
        ready(&user, language).exits(2).says("cannot run");
        assert_eq!(user.read(&path), "edited");
        ready(&user, &format!("{language} --refresh")).exits(2).says("cannot run");
        assert_eq!(user.read(&path), shipped);

        for absent in [&["sdk"][..], &["sdk", "wit"]] {
            let folder = user.repo.join(language);
            absent.iter().for_each(|name| fs::remove_dir_all(folder.join(name)).unwrap());
            ready(&user, language).exits(2).says("cannot run");
            assert_eq!(user.read(&path), shipped);
            assert!(user.read(&format!("{language}/wit/world.wit")).contains("agent/model@"));
        }
    }
}

#[test]
fn a_project_from_before_the_sdk_gets_none_and_keeps_a_folder_of_that_name() {
    let user = User::new();
    user.plugin("new old --lang python --role worker").ok();
    fs::remove_dir_all(user.repo.join("old/sdk")).unwrap();
    user.write("old/pyproject.toml", "[project]\nname = 'old'\n");
    ready(&user, "old").exits(2).says("cannot run");
    assert!(!user.repo.join("old/sdk").exists());

    user.write("old/sdk/README.md", "Mine.\n");
    ready(&user, "old --refresh").exits(2).says("is not Triumvir's SDK");
    assert_eq!(user.read("old/sdk/README.md"), "Mine.\n");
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
    ready(&user, "mine").exits(2).says("componentize-py").says("pip install");
    user.write("mine/plugin.toml", user.read("mine/plugin.toml").replace("roles", "rolls"));
    user.plugin("build mine").exits(2).says("line 4: unknown field `rolls`");
}
