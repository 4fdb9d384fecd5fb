//! A real Gitea on loopback.

use std::{
    cell::Cell,
    collections::HashMap,
    fs,
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Forge, eager};
use crate::world::{Ran, World, wait_for};

const PASSWORD: &str = "dummy-pass-1";
const NOBODY: u32 = 65_534;
const REPOSITORY: &str = "/repos/owner/kettle";

pub struct Gitea {
    world: World,
    server: Child,
    _folder: TempDir,
    address: String,
    tokens: HashMap<&'static str, String>,
    /// How many pull requests the test has opened by hand.
    opened: Cell<usize>,
}

impl Gitea {
    /// `author` may write and is no administrator, so the forge tells them little of others.
    pub fn start() -> Self {
        let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (home, port) = (folder.path(), address.port());
        let settings = format!(
            "WORK_PATH = {}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n[api]\nMAX_RESPONSE_ITEMS = 2\n[database]\nDB_TYPE = sqlite3\n\
             [security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n",
            home.display()
        );
        fs::write(home.join("app.ini"), settings).unwrap();
        let gitea = |words: &str| {
            let mut command = Command::new("gitea");
            command.current_dir(home).env("HOME", home).env("USER", "gitea");
            command.arg("-c").arg(home.join("app.ini")).args(words.split(' '));
            // It refuses to run as root.
            if rustix::process::getuid().is_root() {
                [home, &home.join("app.ini")]
                    .iter()
                    .for_each(|it| chown(it, Some(NOBODY), Some(NOBODY)).unwrap());
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let run =
            |words: &str| Ran::from(gitea(words).output().unwrap()).exits(0).out.trim().to_owned();
        run("migrate");
        let tokens = ["owner", "author", "reader", "stranger"].map(|user| {
            run(&format!(
                "admin user create --username {user} --password {PASSWORD} --email {user}@example.invalid --must-change-password=false"
            ));
            let more = if user == "owner" { "write:user,write:organization" } else { "read:user" };
            let scopes = format!("write:repository,write:issue,{more}");
            (user, run(&format!("admin user generate-access-token -u {user} --raw --scopes {scopes}")))
        });
        let server = gitea("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let this = Self {
            world,
            server,
            _folder: folder,
            address: address.to_string(),
            tokens: tokens.into(),
            opened: Cell::new(0),
        };
        wait_for("Gitea", || this.curl("owner", "GET", "/version", &Value::Null).code == Some(0));
        this.call(
            "owner",
            "POST",
            "/user/repos",
            json!({"name": "kettle", "default_branch": "main"}),
        );
        this.call(
            "owner",
            "PUT",
            &format!("{REPOSITORY}/collaborators/author"),
            json!({"permission": "write"}),
        );
        this.call(
            "owner",
            "PUT",
            &format!("{REPOSITORY}/collaborators/reader"),
            json!({"permission": "read"}),
        );
        this.world.git(&format!("remote add origin {}", this.remote("author", "owner")));
        this.world.git("push -q origin main");
        this
    }

    fn remote(&self, user: &str, owner: &str) -> String {
        format!("http://{user}:{PASSWORD}@{}/{owner}/kettle.git", self.address)
    }

    fn curl(&self, user: &str, method: &str, path: &str, body: &Value) -> Ran {
        let mut curl = self.world.program("curl");
        curl.args([
            "-sS",
            "--fail-with-body",
            "-X",
            method,
            "-H",
            "content-type: application/json",
            "-H",
        ]);
        curl.arg(format!("authorization: token {}", self.tokens[user]));
        curl.args(["-d", &body.to_string()]).arg(format!("http://{}/api/v1{path}", self.address));
        curl.output().unwrap().into()
    }

    #[track_caller]
    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        serde_json::from_str(&self.curl(user, method, path, &body).exits(0).out).unwrap_or_default()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.call("owner", "GET", &format!("{REPOSITORY}/{path}"), Value::Null)
    }

    fn the_pull(&self) -> Value {
        let pulls = self.get("pulls?state=all").as_array().unwrap().clone();
        assert_eq!(pulls.len(), self.opened.get().max(1));
        pulls.into_iter().max_by_key(|pull| pull["number"].as_u64()).unwrap()
    }

    /// The comments of the token's user.
    fn posted(&self) -> Vec<Value> {
        let (number, list) = (&self.the_pull()["number"], |path: String| {
            self.get(&path).as_array().cloned().unwrap_or_default()
        });
        let pages = (1..).map(|page| list(format!("pulls/{number}/reviews?page={page}")));
        let reviews = pages.take_while(|page| !page.is_empty()).flatten();
        let inline = reviews
            .flat_map(|review| list(format!("pulls/{number}/reviews/{}/comments", review["id"])));
        let all = inline.chain(list(format!("issues/{number}/comments")));
        all.filter(|it| it["user"]["login"] == "author").collect()
    }

    pub fn issue_state(&self, number: u64) -> Value {
        self.get(&format!("issues/{number}"))["state"].take()
    }
}

impl Forge for Gitea {
    fn world(&self) -> &World {
        &self.world
    }

    fn token(&self) -> (&str, &str) {
        ("GITEA_TOKEN", &self.tokens["author"])
    }

    fn open_issue(&self, title: &str, body: &str) {
        self.call(
            "stranger",
            "POST",
            &format!("{REPOSITORY}/issues"),
            json!({"title": title, "body": body}),
        );
    }

    fn open_pull(&self, branch: &str) {
        let (path, pull) = (
            format!("{REPOSITORY}/pulls"),
            json!({"title": branch, "head": branch, "base": "main"}),
        );
        wait_for("the branch", || self.curl("owner", "POST", &path, &pull).code == Some(0));
        self.opened.update(|count| count + 1);
    }

    fn wait_for_push(&self) {
        let head = self.world.git("rev-parse HEAD");
        wait_for("the push", || self.the_pull()["head"]["sha"] == *head);
    }

    fn pull(&self) -> (String, String) {
        ["title", "body"].map(|field| self.the_pull()[field].as_str().unwrap().to_owned()).into()
    }

    fn say(&self, user: &str, path: Option<&str>, text: &str) {
        let number = &self.the_pull()["number"];
        let (to, body) = match path {
            Some(path) => {
                let comments = json!([{"path": path, "new_position": 1, "body": text}]);
                (
                    format!("pulls/{number}/reviews"),
                    json!({"event": "COMMENT", "comments": comments}),
                )
            }
            None => (format!("issues/{number}/comments"), json!({ "body": text })),
        };
        self.call(user, "POST", &format!("{REPOSITORY}/{to}"), body);
    }

    fn edit_last(&self, text: &str) {
        let comments = self.get(&format!("issues/{}/comments", self.the_pull()["number"]));
        let last = comments.as_array().unwrap().last().unwrap();
        let (user, path) = (
            last["user"]["login"].as_str().unwrap(),
            format!("{REPOSITORY}/issues/comments/{}", last["id"]),
        );
        // Gitea keeps the time in seconds.
        let written: jiff::Timestamp = last["created_at"].as_str().unwrap().parse().unwrap();
        wait_for("the next second", || jiff::Timestamp::now().as_second() > written.as_second());
        self.call(user, "PATCH", &path, json!({ "body": text }));
    }

    fn fail(&self, commit: &str, job: &str, output: &str) {
        let passes = ["build", "docs", "audit"].map(|name| (name, "success"));
        for (context, state) in [(job, "failure")].into_iter().chain(passes) {
            let status = json!({"state": state, "context": context, "description": output});
            self.call("owner", "POST", &format!("{REPOSITORY}/statuses/{commit}"), status);
        }
    }

    fn answers(&self) -> Vec<String> {
        self.posted().iter().map(|it| it["body"].as_str().unwrap().into()).collect()
    }

    fn places(&self) -> Vec<(String, u64)> {
        let place = |it: &Value| Some((it["path"].as_str()?.into(), it["position"].as_u64()?));
        self.posted().iter().filter_map(place).collect()
    }

    fn merge(&self) {
        // It refuses until it has checked the last push for conflicts.
        let path = format!("{REPOSITORY}/pulls/{}/merge", self.the_pull()["number"]);
        wait_for("the merge", || {
            self.curl("owner", "POST", &path, &json!({"Do": "merge"})).code == Some(0)
        });
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

#[test]
#[ignore = "needs Gitea: cargo xtask forge"]
fn a_stranger_publishes_a_draft_from_a_fork_and_follows_it() {
    let gitea = Gitea::start();
    let (world, _model) = (&gitea.world, gitea.world.model(eager));
    let run = |words| {
        Ran::from(
            world.command(words).env("GITEA_TOKEN", &gitea.tokens["stranger"]).output().unwrap(),
        )
    };
    gitea.call("stranger", "POST", &format!("{REPOSITORY}/forks"), json!({}));
    world.git("remote rename origin upstream");
    world.git(&format!("remote add origin {}", gitea.remote("stranger", "stranger")));
    world.plan(&["RUN: echo one > a", "RUN: echo two > b"]).run("run plan.md").exits(0);

    run("publish plan --draft --squash").exits(0).says("/owner/kettle/pulls/1");
    assert_eq!(gitea.pull().0, "WIP: The plan");
    gitea.say("owner", Some("a"), "RUN: echo three > a");
    run("follow plan").exits(0).says("answered 1 thread");
    let tip = gitea.tip("the-plan");
    assert_eq!(
        (world.subjects(&format!("main..{tip}")), world.git(&format!("show {tip}:a"))),
        (vec!["The plan".into()], "three".into())
    );
}

#[test]
#[ignore = "needs Gitea: cargo xtask forge"]
fn in_an_organisation_a_reviewer_counts_only_if_the_forge_vouches_for_them() {
    let gitea = Gitea::start();
    let (world, _model) = (&gitea.world, gitea.world.model(eager));
    gitea.call("owner", "POST", "/orgs", json!({"username": "guild"}));
    gitea.call(
        "owner",
        "POST",
        "/orgs/guild/repos",
        json!({"name": "kettle", "default_branch": "main"}),
    );
    for (user, access) in [("author", "write"), ("reader", "read")] {
        let units = json!({"repo.code": access, "repo.pulls": access, "repo.issues": access});
        let team = json!({"name": user, "permission": access, "includes_all_repositories": true, "units_map": units});
        let team = gitea.call("owner", "POST", "/orgs/guild/teams", team);
        gitea.call("owner", "PUT", &format!("/teams/{}/members/{user}", team["id"]), Value::Null);
    }
    world.git(&format!("remote set-url origin {}", gitea.remote("author", "guild")));
    world.git("push -q origin main");
    world.plan(&["RUN: echo one > a"]).run("run plan.md").exits(0);
    gitea.run("publish plan").exits(0);

    for user in ["reader", "owner"] {
        let review = json!({"event": "REQUEST_CHANGES", "body": format!("RUN: touch {user}")});
        gitea.call(user, "POST", "/repos/guild/kettle/pulls/1/reviews", review);
    }
    gitea
        .run("follow plan")
        .exits(0)
        .says("Passed over: comments by reader, since the forge will not tell");
    assert_eq!(world.git("diff --name-only main the-plan"), "a\nowner");
}
