//! GitHub Enterprise's REST and GraphQL APIs.

use serde_json::{Value, json};

use super::{Asked, PAGE, PullRequest, Reply, Site, user_id};
use crate::HttpResponse;

const NUMBER: &str = "7";

pub(super) fn serve(site: &mut Site, asked: &Asked) -> Option<Reply> {
    let path: Vec<_> = asked.path.iter().map(String::as_str).collect();
    let path = match path[..] {
        ["api", "graphql"] if asked.method == "POST" => return graphql(site, asked),
        ["api", "v3", "repos", "owner", "kettle", ref rest @ ..] => rest,
        _ => return None,
    };
    let paged = |items, holder| asked.takes("page per_page").map(|()| Reply::Page(items, holder));
    match (asked.method, path) {
        ("GET", ["issues", NUMBER, "comments"]) => {
            let alone =
                site.threads.iter().enumerate().filter(|(_, thread)| thread.place.is_none());
            let comment = |(id, thread): (usize, &super::Thread)| {
                let (author, body) = &thread.comments[0];
                let url = format!("{}/owner/kettle/pull/{NUMBER}#issuecomment-{id}", site.url);
                let [created, updated] = site.times(body);
                json!({"id": id, "user": user(author), "body": body, "html_url": url, "author_association": "MEMBER",
                    "created_at": created, "updated_at": updated})
            };
            paged(alone.map(comment).collect(), None)
        }
        ("POST", ["issues", NUMBER, "comments"]) => {
            asked.takes("body!")?;
            site.answer(None, &asked.text("body"), Reply::Json(201, json!({"id": 1})))
        }
        ("PATCH", ["issues", "comments", id]) => {
            asked.takes("body!")?;
            let id: usize =
                id.parse().ok().filter(|&id: &usize| site.threads[id].place.is_none())?;
            site.edit(id, 0, &asked.text("body")).map(|()| Reply::Json(200, json!({ "id": id })))
        }
        ("POST", ["pulls", NUMBER, "comments"]) => {
            asked
                .takes("body! commit_id! path! line! side")
                .filter(|()| asked.body["side"] == "RIGHT")?;
            let [commit, path, text] = ["commit_id", "path", "body"].map(|it| asked.text(it));
            site.comment_on(&commit, &path, asked.body["line"].as_u64()?, &text)
        }
        ("POST", ["statuses", commit]) => {
            asked.takes("state! context description target_url")?;
            site.statuses.push([(*commit).into(), asked.text("context"), asked.text("state")]);
            Some(Reply::Json(201, json!({"id": 1})))
        }
        ("GET", ["actions", "workflows", "review.yml", "runs"]) => {
            asked.takes("head_sha event status")?;
            let pull = site.pull.as_ref()?;
            let run = |(id, owner)| json!({"id": id, "head_repository": {"full_name": format!("{owner}/kettle")}});
            // A stranger has proposed the same commit, and later.
            let runs = [(12, "stranger"), (11, &*pull.source)].map(run);
            let is_head = site.tip(&pull.head).as_ref() == asked.query.get("head_sha");
            Some(Reply::Json(200, json!({"workflow_runs": if is_head { &runs[..] } else { &[] }})))
        }
        ("GET", ["issues", _, "comments"]) => paged(Vec::new(), None),
        ("GET", ["issues", number]) => {
            Some(match site.issues.get(number.parse::<usize>().ok()? - 1) {
                Some((title, body)) => {
                    let url = format!("{}/owner/kettle/issues/{number}", site.url);
                    Reply::Json(200, json!({"title": title, "body": body, "html_url": url}))
                }
                None => Reply::refusal(404, "Not Found"),
            })
        }
        ("GET", ["pulls"]) => {
            asked.takes("state head page per_page")?;
            let is_it = |it: &&PullRequest| {
                let own = format!("{}:{}", it.source, it.head);
                !it.is_closed && asked.query.get("head").is_none_or(|head| *head == own)
            };
            Some(Reply::Page(
                site.pull.iter().filter(is_it).map(|it| pull(site, it)).collect(),
                None,
            ))
        }
        ("POST", ["pulls"]) => {
            asked.takes("title! head! base! body draft")?;
            let head = asked.text("head");
            let (source, head) = head.split_once(':').unwrap_or(("owner", &head));
            let new = PullRequest {
                source: source.into(),
                head: head.into(),
                base: asked.text("base"),
                title: asked.text("title"),
                body: asked.text("body"),
                is_draft: asked.body["draft"].as_bool()?,
                ..PullRequest::default()
            };
            Some(match site.open(new.clone()) {
                true => Reply::Json(201, pull(site, &new)),
                false => Reply::refusal(422, "Validation Failed"),
            })
        }
        ("GET", ["pulls", NUMBER]) => Some(Reply::Json(200, pull(site, site.pull.as_ref()?))),
        ("PATCH", ["pulls", NUMBER]) => {
            asked.takes("body")?;
            site.pull.as_mut()?.body = asked.text("body");
            Some(Reply::Json(200, pull(site, site.pull.as_ref()?)))
        }
        ("GET", ["collaborators", name, "permission"]) => {
            let permission = ["admin", "write", "read", "none"][user_id(name)];
            Some(Reply::Json(200, json!({ "permission": permission })))
        }
        ("GET", ["commits", _, "status"]) => {
            let status = |(id, state)| json!({"id": id, "context": state, "state": state, "description": null, "target_url": null});
            paged(
                [(1, "success"), (2, "pending")].map(status).into(),
                Some((json!({"state": "pending"}), "statuses")),
            )
        }
        ("GET", ["commits", commit, "check-runs"]) => {
            let run = |id, name: &str, conclusion: Value| {
                let output = json!({"title": null, "summary": null, "text": null});
                json!({"id": id, "name": name, "conclusion": conclusion, "output": output, "app": {"slug": "github-actions"}})
            };
            let mut runs = vec![run(900, "docs", "success".into()), run(901, "slow", Value::Null)];
            runs.extend(site.jobs_of(commit).map(|(id, job)| run(id, &job.name, "failure".into())));
            let holder = json!({"total_count": runs.len()});
            paged(runs, Some((holder, "check_runs")))
        }
        ("GET", ["actions", "jobs", id, "logs"]) => Some(Reply::Raw(
            HttpResponse::new(302, "").header("location", &format!("{}/{id}", site.logs_url)),
        )),
        _ => None,
    }
}

fn user(name: &str) -> Value {
    json!({"login": name, "type": if name.ends_with("[bot]") { "Bot" } else { "User" }})
}

fn pull(site: &Site, pull: &PullRequest) -> Value {
    let end = |owner: &str, branch: &str| json!({"ref": branch, "sha": site.tip(branch), "repo": {"full_name": format!("{owner}/kettle")}});
    json!({
        "number": NUMBER.parse::<u64>().ok(),
        "html_url": format!("{}/owner/kettle/pull/{NUMBER}", site.url),
        "state": if pull.is_closed { "closed" } else { "open" },
        "merged_at": pull.is_merged.then_some("2026-01-02T03:04:05Z"),
        "user": user("author"),
        "body": pull.body,
        "head": end(&pull.source, &pull.head),
        "base": end("owner", &pull.base),
    })
}

/// `cargo xtask forge` runs each query and its answer through GitHub's own schema.
fn graphql(site: &mut Site, asked: &Asked) -> Option<Reply> {
    asked.takes("query! variables!")?;
    let (query, variables) = (asked.text("query"), &asked.body["variables"]);
    if query.contains("addPullRequestReviewThreadReply") {
        let thread = variables["thread"].as_str()?.strip_prefix("PRRT_")?.parse().ok()?;
        let data =
            json!({"data": {"addPullRequestReviewThreadReply": {"comment": {"id": "PRRC_new"}}}});
        return site.answer(Some(thread), variables["body"].as_str()?, Reply::Json(200, data));
    }
    let data = |data: Value| Some(Reply::Json(200, json!({ "data": data })));
    if query.contains("viewer") {
        return data(json!({"viewer": {"login": site.account()}}));
    }
    if query.contains("updatePullRequestReviewComment") {
        let (thread, at) = variables["comment"].as_str()?.strip_prefix("PRRC_")?.split_once('_')?;
        site.edit(thread.parse().ok()?, at.parse().ok()?, variables["body"].as_str()?)?;
        return data(json!({"updatePullRequestReviewComment": {"clientMutationId": null}}));
    }
    if let Some(name) =
        ["unresolveReviewThread", "resolveReviewThread"].iter().find(|it| query.contains(*it))
    {
        if site.is_app {
            let errors =
                json!([{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]);
            return Some(Reply::Json(200, json!({"data": {*name: null}, "errors": errors})));
        }
        let thread: usize = variables["thread"].as_str()?.strip_prefix("PRRT_")?.parse().ok()?;
        site.threads.get_mut(thread)?.is_resolved = name.starts_with("resolve");
        return data(json!({*name: {"clientMutationId": null}}));
    }
    // Here, an app's name lacks its ending.
    let author = |name: &str| json!({"__typename": user(name)["type"], "login": name.trim_end_matches("[bot]")});
    let inline = site
        .threads
        .iter()
        .enumerate()
        .filter_map(|(id, thread)| Some((id, thread, thread.place.as_ref()?)));
    let nodes = Vec::from_iter(inline.map(|(id, thread, (path, line))| {
        let url = format!("{}/owner/kettle/pull/{NUMBER}#{id}", site.url);
        if !query.contains("reviewThreads") {
            let name = &thread.comments[0].0;
            return json!({"id": format!("PRR_{id}"), "url": url, "body": "", "state": "COMMENTED", "lastEditedAt": null,
                "author": author(name), "authorCanPushToRepository": user_id(name) < 2});
        }
        let comments = thread.comments.iter().enumerate().map(|(at, (name, body))| {
            json!({"id": format!("PRRC_{id}_{at}"), "url": url, "body": body, "state": "SUBMITTED",
                "lastEditedAt": site.edited.contains(body).then(|| site.times(body)[1]),
                "diffHunk": "@@ -0,0 +1 @@", "author": author(name),
                "pullRequestReview": {"authorCanPushToRepository": user_id(name) < 2}})
        });
        json!({"id": format!("PRRT_{id}"), "isResolved": thread.is_resolved, "path": path, "line": line,
            "originalLine": line, "diffSide": "RIGHT", "comments": {"nodes": Value::from_iter(comments)}})
    }));
    let from = variables["after"].as_str().map_or(Some(0), |cursor| cursor.parse().ok())?;
    let info =
        json!({"hasNextPage": nodes.len() > from + PAGE, "endCursor": (from + PAGE).to_string()});
    let page = json!({"pageInfo": info, "nodes": Value::from_iter(nodes.into_iter().skip(from).take(PAGE))});
    data(json!({"repository": {"pullRequest": {"page": page}}}))
}
