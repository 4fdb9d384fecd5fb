//! Which forge an address is on, and which token goes there.

use std::collections::BTreeMap;

use super::*;

fn servers(tables: &str, variables: &str) -> Servers {
    let variables: BTreeMap<_, _> =
        variables.split(' ').filter_map(|it| it.split_once('=')).collect();
    let variable = |name: &str| variables.get(name).map(ToString::to_string);
    Servers::new(&toml::from_str(tables).unwrap(), &variable).unwrap()
}

fn found(servers: &Servers, address: &str) -> String {
    servers.of_remote(address).map_or("none".into(), |project| project.facts())
}

#[test]
fn every_spelling_of_a_remote_finds_its_repository() {
    let known = servers(
        "[work]\nkind = 'gitea'\nurl = 'https://git.example:3000/code'\ntoken_env = 'OWN'",
        "GITHUB_TOKEN=hub GITLAB_TOKEN=lab OWN=own",
    );
    for (addresses, expected) in [
        (
            "git@github.com:a/b.git ssh://git@GitHub.com:22/a/b https://u:p@github.com/a/b.git/",
            "Github https://github.com/ a/b hub",
        ),
        ("https://gitlab.com/a/b/c.git gitlab.com:/a/b/c", "Gitlab https://gitlab.com/ a/b/c lab"),
        (
            "https://git.example:3000/code/a/b work:a/b ssh://git.example:2222/a/b",
            "Gitea https://git.example:3000/code/ a/b own",
        ),
        ("/srv/a/b.git ../b file:///a/b https://github.com/a https://github.com:444/a/b", "none"),
        (
            "https://github.com.evil.example/a/b https://github.com@evil.example/a/b http://127.0.0.1:9/a/b",
            "none",
        ),
    ] {
        addresses.split(' ').for_each(|it| assert_eq!(found(&known, it), expected, "{it}"));
    }
}

#[test]
fn a_token_goes_only_to_the_server_that_it_is_meant_for() {
    for (tables, variables, address, expected) in [
        ("", "GITEA_TOKEN=t", "https://git.example/a/b", "none"),
        ("", "GITEA_TOKEN=t", "http://127.0.0.1:9/a/b", "Gitea http://127.0.0.1:9/ a/b t"),
        ("", "GITEA_TOKEN=t", "https://codeberg.org/a/b", "Forgejo https://codeberg.org/ a/b -"),
        (
            "",
            "GITEA_TOKEN=t GITEA_SERVER_URL=https://git.example",
            "http://127.0.0.1:9/a/b",
            "none",
        ),
        (
            "",
            "GITLAB_TOKEN=t GITLAB_HOST=git.example",
            "git@git.example:a/b",
            "Gitlab https://git.example/ a/b t",
        ),
        (
            "",
            "GITLAB_TOKEN=t GITLAB_HOST=git.example",
            "git@gitlab.com:a/b",
            "Gitlab https://gitlab.com/ a/b -",
        ),
        (
            "",
            "GH_TOKEN=t GH_HOST=git.example",
            "git@git.example:a/b",
            "Github https://git.example/ a/b -",
        ),
        (
            "",
            "GH_TOKEN=t GH_HOST=github.com",
            "git@github.com:a/b",
            "Github https://github.com/ a/b t",
        ),
        (
            "'git.example'.kind = 'gitlab'",
            "GITLAB_TOKEN=t",
            "http://git.example/a/b",
            "Gitlab https://git.example/ a/b t",
        ),
        (
            "'git.example'.kind = 'gitlab'",
            "GITLAB_TOKEN=t",
            "https://gitlab.com/a/b",
            "Gitlab https://gitlab.com/ a/b -",
        ),
    ] {
        assert_eq!(found(&servers(tables, variables), address), expected, "{variables} {address}");
    }
}

#[test]
fn an_issues_address_names_its_repository_and_number() {
    let known = servers("", "");
    for address in [
        "https://github.com/a/b/issues/12#c",
        "https://gitlab.com/a/b/c/-/issues/12",
        "https://gitlab.com/a/b/-/work_items/12/",
    ] {
        let (project, number) = known.of_issue(address, &[]).unwrap();
        assert_eq!((number, project.issue_number(&project.issue_url(number))), (12, Some(12)));
        assert_eq!(project.issue_number("https://codeberg.org/a/b/issues/12"), None);
    }
    for address in ["https://github.com/a/b/pull/12", "https://git.example/a/b/issues/12", "twelve"]
    {
        assert!(known.of_issue(address, &[]).is_none(), "{address}");
    }
}
