//! Stands in for GitHub and for GitLab, over one model of a repository with one pull request.
//!
//! It serves only routes, parameters and fields that their API descriptions have, in pages of two.
//! Any other request fails the test when the server is dropped.

mod github;
mod gitlab;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};

use crate::{HttpRequest, HttpResponse, HttpServer};

pub const FORGE_TOKEN: &str = "dummy-forge-token-0123";
/// A user's id is their place here. The first two may push, and the second holds the token.
const USERS: [&str; 4] = ["owner", "author", "reader", "stranger"];
const APP: &str = "github-actions[bot]";
const PAGE: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForgeKind {
    GitHub,
    GitLab,
}

/// What `owner/kettle` holds. Tests change it as its maintainers would.
#[derive(Default)]
pub struct Site {
    /// Each one's title and text. They are numbered from 1.
    pub issues: Vec<(String, String)>,
    pub pull: Option<PullRequest>,
    pub threads: Vec<Thread>,
    /// The text of each comment that has been edited, as it is now.
    pub edited: Vec<String>,
    pub jobs: Vec<Job>,
    /// Each commit status that was set: its commit, its name and its state.
    pub statuses: Vec<[String; 3]>,
    /// The token is that of GitHub's Actions, which may resolve no thread.
    pub is_app: bool,
    /// Each of these is the answer to one coming request, whatever that is.
    pub troubles: Vec<HttpResponse>,
    /// The next reply to a thread is kept, and its request never answered.
    pub loses_an_answer: bool,
    /// Each request, with the status and the JSON of its answer.
    pub exchanges: Vec<(HttpRequest, u16, Value)>,
    faults: Vec<String>,
    url: String,
    logs_url: String,
    bare: PathBuf,
}

#[derive(Debug, Clone, Default)]
pub struct PullRequest {
    /// The owner of the repository that has the branch.
    pub source: String,
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub is_draft: bool,
    pub is_closed: bool,
    pub is_merged: bool,
}

#[derive(Default)]
pub struct Thread {
    /// A path and a line.
    pub place: Option<(String, u64)>,
    pub is_resolved: bool,
    /// Each one's author and text.
    pub comments: Vec<(String, String)>,
}

/// One that has failed.
pub struct Job {
    pub commit: String,
    pub name: String,
    pub log: String,
}

pub struct ForgeServer {
    server: HttpServer,
    /// Where GitHub sends those who ask for a log.
    _logs: HttpServer,
    site: Arc<Mutex<Site>>,
}

/// A request, taken apart.
struct Asked<'a> {
    method: &'a str,
    path: Vec<String>,
    query: BTreeMap<String, String>,
    body: Value,
}

enum Reply {
    Json(u16, Value),
    /// A list, and the object and field that hold it if it is not bare.
    Page(Vec<Value>, Option<(Value, &'static str)>),
    Raw(HttpResponse),
}

impl ForgeServer {
    /// `bare` is the git repository that has the pull request's branch.
    pub fn start(kind: ForgeKind, bare: &Path) -> Self {
        let site = Arc::new(Mutex::new(Site { bare: bare.into(), ..Site::default() }));
        let (served, logged) = (Arc::clone(&site), Arc::clone(&site));
        let server = HttpServer::start(move |request| served.lock().unwrap().serve(kind, request));
        let logs = HttpServer::start(move |request| {
            let mut site = logged.lock().unwrap();
            if request.headers.iter().any(|(_, value)| value.contains(FORGE_TOKEN)) {
                site.faults.push("the token left the forge".into());
            }
            HttpResponse::new(200, &*site.jobs[request.target[1..].parse::<usize>().unwrap()].log)
        });
        let mut own = site.lock().unwrap();
        (own.url, own.logs_url) = (server.url(), logs.url());
        drop(own);
        Self { server, _logs: logs, site }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }
}

impl Drop for ForgeServer {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.site().faults, [""; 0], "the forge's API has no such requests");
        }
    }
}

impl Site {
    fn serve(&mut self, kind: ForgeKind, request: &HttpRequest) -> HttpResponse {
        if let Some(trouble) = self.troubles.pop() {
            return trouble;
        }
        let decoded = |text: &str| {
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
        };
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let query = query.split('&').filter_map(|pair| pair.split_once('='));
        let asked = Asked {
            method: &request.method,
            path: path.split('/').skip(1).map(decoded).collect(),
            query: query.map(|(name, value)| (name.into(), decoded(value))).collect(),
            body: serde_json::from_slice(&request.body).unwrap_or_default(),
        };
        let is_json =
            request.body.is_empty() || request.header("content-type") == Some("application/json");
        let reply = match kind {
            _ if !is_json || request.header("user-agent").is_none() => None,
            ForgeKind::GitHub
                if request.header("authorization") == Some(&format!("Bearer {FORGE_TOKEN}")) =>
            {
                github::serve(self, &asked)
            }
            ForgeKind::GitLab if request.header("private-token") == Some(FORGE_TOKEN) => {
                gitlab::serve(self, &asked)
            }
            _ => Some(Reply::refusal(401, "Bad credentials")),
        };
        let (status, json, has_more) = match reply {
            Some(Reply::Raw(response)) => return response,
            Some(Reply::Json(status, json)) => (status, json, false),
            Some(Reply::Page(items, holder)) => {
                let page = asked.query.get("page").map_or(1, |page| page.parse::<usize>().unwrap());
                let shown =
                    Value::from_iter(items.iter().skip((page - 1) * PAGE).take(PAGE).cloned());
                let held = holder.map(|(mut holder, field)| {
                    holder[field] = shown.clone();
                    holder
                });
                (200, held.unwrap_or(shown), items.len() > page * PAGE)
            }
            None => {
                self.faults.push(format!("{} {} {}", request.method, request.target, asked.body));
                (400, json!({"message": "This is not in the API"}), false)
            }
        };
        let response = HttpResponse::new(status, json.to_string());
        self.exchanges.push((request.clone(), status, json));
        // Under a name that must not be followed, as behind a proxy.
        if has_more {
            response.header("link", r#"<http://forge.invalid/next>; rel="next""#)
        } else {
            response
        }
    }

    /// The token's.
    pub fn account(&self) -> &'static str {
        if self.is_app { APP } else { USERS[1] }
    }

    fn git(&self, words: &[&str]) -> Option<String> {
        let output =
            Command::new("git").arg("--git-dir").arg(&self.bare).args(words).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
    }

    fn tip(&self, branch: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")])
    }

    /// A new thread, which must be on a line that the pull request's head adds.
    fn comment_on(&mut self, commit: &str, path: &str, line: u64, text: &str) -> Option<Reply> {
        let pull = self.pull.as_ref().filter(|it| self.tip(&it.head).as_deref() == Some(commit))?;
        let (range, lines) = (format!("{}..{commit}", pull.base), format!("-L{line},{line}"));
        self.git(&["blame", "-s", &lines, &range, "--", path]).filter(|it| !it.starts_with('^'))?;
        self.threads.push(Thread { place: Some((path.into(), line)), ..Thread::default() });
        self.answer(Some(self.threads.len() - 1), text, Reply::Json(201, json!({"id": 1})))
    }

    /// The forges let a maintainer's token edit anyone's comment. No test may have it do so.
    fn edit(&mut self, thread: usize, at: usize, text: &str) -> Option<()> {
        let account = self.account();
        let comment = self.threads.get_mut(thread)?.comments.get_mut(at);
        comment.filter(|(author, _)| author == account)?.1 = text.into();
        self.edited.push(text.into());
        Some(())
    }

    /// When a comment was written, and when it last changed.
    fn times(&self, text: &String) -> [&'static str; 2] {
        let written = "2026-01-02T03:04:05Z";
        [written, if self.edited.contains(text) { "2026-01-02T03:04:06Z" } else { written }]
    }

    fn open(&mut self, pull: PullRequest) -> bool {
        let may =
            self.pull.as_ref().is_none_or(|it| it.is_closed) && self.tip(&pull.head).is_some();
        if may {
            self.pull = Some(pull);
        }
        may
    }

    /// Gives `reply`, unless it is to be lost.
    fn answer(&mut self, thread: Option<usize>, text: &str, reply: Reply) -> Option<Reply> {
        let (at, account) = (thread.unwrap_or(self.threads.len()), self.account());
        (text.chars().count() <= 65_536).then_some(())?;
        self.threads.extend(thread.is_none().then(Thread::default));
        self.threads.get_mut(at)?.comments.push((account.into(), text.into()));
        Some(if std::mem::take(&mut self.loses_an_answer) {
            Reply::Raw(HttpResponse::hang())
        } else {
            reply
        })
    }

    fn jobs_of<'a>(&'a self, commit: &'a str) -> impl Iterator<Item = (usize, &'a Job)> {
        self.jobs.iter().enumerate().filter(move |(_, job)| job.commit == commit)
    }
}

impl Asked<'_> {
    /// Nothing, if the request has other parameters or fields than these. Those with a `!` are required.
    fn takes(&self, names: &str) -> Option<()> {
        let fields = self.body.as_object().into_iter().flat_map(|body| body.keys());
        let given: Vec<_> = self.query.keys().chain(fields).map(String::as_str).collect();
        let is_known =
            |name: &&str| names.split(' ').any(|known| known.trim_end_matches('!') == *name);
        let mut required = names.split(' ').filter_map(|name| name.strip_suffix('!'));
        (given.iter().all(is_known) && required.all(|name| given.contains(&name))).then_some(())
    }

    fn text(&self, field: &str) -> String {
        crate::text(&self.body[field]).into()
    }
}

impl Reply {
    fn refusal(status: u16, message: &str) -> Self {
        Self::Json(status, json!({ "message": message }))
    }
}

fn user_id(name: &str) -> usize {
    USERS.iter().chain([&APP]).position(|user| *user == name).expect("a known user")
}
