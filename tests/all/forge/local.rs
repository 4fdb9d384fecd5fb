//! A repository on the stand-in for GitHub or for GitLab.

use std::{env, fs, path::Path};

use serde_json::{Value, json};
use triumvir_testkit::{
    FORGE_TOKEN, ForgeKind, ForgeServer, Job, ModelServer, PullRequest, Thread,
};

use super::{Forge, eager};
use crate::world::World;

pub struct Local {
    pub world: World,
    pub server: ForgeServer,
    kind: ForgeKind,
}

impl Local {
    pub fn new(kind: ForgeKind) -> Self {
        let world = World::new();
        let bare = world.outside().join("kettle.git");
        world.git("init -q --bare ../kettle.git");
        let server = ForgeServer::start(kind, &bare);
        let (url, name) = (server.url(), format!("{kind:?}").to_lowercase());
        world.configure(&format!(
            "[forges.'{}']\nkind = '{name}'",
            url.trim_start_matches("http://")
        ));
        // The stand-in serves no git.
        for owner in ["owner", "author"] {
            world.git(&format!(
                "config --add url.{}.insteadOf {url}/{owner}/kettle.git",
                bare.display()
            ));
        }
        world.git(&format!("remote add origin {url}/owner/kettle.git"));
        world.git("push -q origin main");
        Self { world, server, kind }
    }

    /// With the iteration `plan` finished, whose one task has written `a`.
    pub fn finished(kind: ForgeKind) -> (Self, ModelServer) {
        let forge = Self::new(kind);
        let model = forge.world.model(eager);
        forge.world.plan(&["RUN: echo one > a"]).run("run plan.md").exits(0);
        (forge, model)
    }

    /// The same, with its pull request from the branch `the-plan`.
    pub fn published() -> (Self, ModelServer) {
        let (forge, model) = Self::finished(ForgeKind::GitHub);
        forge.run("publish plan").exits(0);
        (forge, model)
    }
}

impl Forge for Local {
    fn world(&self) -> &World {
        &self.world
    }

    fn token(&self) -> (&str, &str) {
        (if self.kind == ForgeKind::GitHub { "GITHUB_TOKEN" } else { "GITLAB_TOKEN" }, FORGE_TOKEN)
    }

    fn open_issue(&self, title: &str, body: &str) {
        self.server.site().issues.push((title.into(), body.into()));
    }

    fn open_pull(&self, branch: &str) {
        let [source, head, base] = ["owner", branch, "main"].map(String::from);
        let mut site = self.server.site();
        site.pull = Some(PullRequest { source, head, base, ..PullRequest::default() });
        site.threads.clear();
    }

    fn pull(&self) -> (String, String) {
        let pull = self.server.site().pull.clone().unwrap();
        (pull.title, pull.body)
    }

    fn say(&self, user: &str, path: Option<&str>, text: &str) {
        let (place, comment) = (path.map(|path| (path.into(), 1)), (user.into(), text.into()));
        let mut site = self.server.site();
        let is_own =
            |it: &&mut Thread| it.place == place && it.comments[0].0 == user && !it.is_resolved;
        match site.threads.iter_mut().find(is_own).filter(|_| path.is_some()) {
            Some(thread) => thread.comments.push(comment),
            None => {
                site.threads.push(Thread { place, comments: vec![comment], is_resolved: false })
            }
        }
    }

    fn edit_last(&self, text: &str) {
        // The stand-in knows an edited comment by its text.
        let (mut site, text) = (self.server.site(), format!("{text}, after all"));
        site.threads.last_mut().unwrap().comments[0].1.clone_from(&text);
        site.edited.push(text);
    }

    fn fail(&self, commit: &str, job: &str, output: &str) {
        let log = format!("\x1b[31merror\x1b[0m\n{output}\n");
        self.server.site().jobs.push(Job { commit: commit.into(), name: job.into(), log });
    }

    fn answers(&self) -> Vec<String> {
        let site = self.server.site();
        let all = site.threads.iter().flat_map(|thread| &thread.comments);
        all.filter(|(user, _)| user == site.account()).map(|(_, text)| text.clone()).collect()
    }

    fn places(&self) -> Vec<(String, u64)> {
        let site = self.server.site();
        let own = site.threads.iter().filter(|thread| thread.comments[0].0 == site.account());
        own.filter_map(|thread| thread.place.clone()).collect()
    }

    fn merge(&self) {
        let mut site = self.server.site();
        let pull = site.pull.as_mut().unwrap();
        self.world.git(&format!("-C ../kettle.git branch -f main {}", pull.head));
        (pull.is_closed, pull.is_merged) = (true, true);
    }
}

/// `cargo xtask forge` holds what was exchanged against GitHub's own description of its API.
impl Drop for Local {
    fn drop(&mut self) {
        let Some(folder) =
            env::var_os("FORGE_EXCHANGES").filter(|_| self.kind == ForgeKind::GitHub)
        else {
            return;
        };
        let site = self.server.site();
        let exchanges = site.exchanges.iter().map(|(request, status, answer)| {
            let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            json!({"method": request.method, "target": request.target, "body": body, "status": status, "answer": answer})
        });
        let name = self.world.outside().file_name().unwrap();
        fs::write(Path::new(&folder).join(name), Value::from_iter(exchanges).to_string()).unwrap();
    }
}
