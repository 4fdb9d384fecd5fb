//! GitLab's REST API, version 4.

use serde_json::{Value, json};

use super::{Asked, PullRequest, Reply, Site, USERS, user_id};
use crate::HttpResponse;

const IID: &str = "7";
const PIPELINE: u64 = 55;

/// Each user's project has their id.
pub(super) fn serve(site: &mut Site, asked: &Asked) -> Option<Reply> {
    let path: Vec<_> = asked.path.iter().map(String::as_str).collect();
    let ["api", "v4", "projects", project, ref path @ ..] = path[..] else { return None };
    let owner = project
        .strip_suffix("/kettle")
        .or_else(|| USERS.get(project.parse::<usize>().ok()?).copied())?;
    let paged = |also: &str, items| {
        asked.takes(&format!("page per_page{also}")).map(|()| Reply::Page(items, None))
    };
    match (asked.method, owner, path) {
        ("GET", _, []) => Some(Reply::Json(200, json!({"id": user_id(owner)}))),
        ("GET", "owner", ["issues", _, "notes"]) => {
            paged(" sort", vec![note(1, "owner", "changed the description", true)])
        }
        ("GET", "owner", ["issues", number]) => {
            Some(match site.issues.get(number.parse::<usize>().ok()? - 1) {
                Some((title, body)) => {
                    Reply::Json(200, json!({"title": title, "description": body}))
                }
                None => Reply::refusal(404, "404 Not found"),
            })
        }
        ("GET", "owner", ["merge_requests"]) => {
            let is_it = |it: &&PullRequest| {
                !it.is_closed && Some(&it.head) == asked.query.get("source_branch")
            };
            paged(
                " state source_branch target_branch",
                site.pull.iter().filter(is_it).map(|it| pull(site, it)).collect(),
            )
        }
        ("POST", _, ["merge_requests"]) => {
            asked.takes("source_branch! target_branch! title! description target_project_id")?;
            let title = asked.text("title");
            let new = PullRequest {
                source: owner.into(),
                head: asked.text("source_branch"),
                base: asked.text("target_branch"),
                title: title.trim_start_matches("Draft: ").into(),
                body: asked.text("description"),
                is_draft: title.starts_with("Draft: "),
                ..PullRequest::default()
            };
            Some(
                match asked.body["target_project_id"] == user_id("owner") && site.open(new.clone())
                {
                    true => Reply::Json(201, pull(site, &new)),
                    false => Reply::Json(
                        409,
                        json!({"message": ["Another open merge request already exists"]}),
                    ),
                },
            )
        }
        ("GET", "owner", ["merge_requests", IID]) => {
            Some(Reply::Json(200, pull(site, site.pull.as_ref()?)))
        }
        ("PUT", "owner", ["merge_requests", IID]) => {
            asked.takes("description")?;
            site.pull.as_mut()?.body = asked.text("description");
            Some(Reply::Json(200, pull(site, site.pull.as_ref()?)))
        }
        ("GET", "owner", ["merge_requests", IID, "discussions"]) => {
            let threads = site.threads.iter().enumerate().map(|(id, thread)| {
                let notes = thread.comments.iter().enumerate().map(|(at, (name, body))| {
                    let mut note = note(100 * id + at, name, body, false);
                    if let Some((path, line)) = &thread.place {
                        note["resolved"] = thread.is_resolved.into();
                        note["position"] = json!({"old_path": path, "new_path": path, "old_line": null, "new_line": line});
                    }
                    note
                });
                json!({"id": format!("d{id}"), "notes": Value::from_iter(notes)})
            });
            let own = json!({"id": "s", "notes": [note(9_000, "owner", "added 1 commit", true)]});
            paged("", threads.chain([own]).collect())
        }
        ("POST", "owner", ["merge_requests", IID, "discussions", id, "notes"]) => {
            asked.takes("body!")?;
            let thread = id.strip_prefix('d')?.parse().ok()?;
            site.answer(Some(thread), &asked.text("body"), Reply::Json(201, json!({"id": 1})))
        }
        ("GET", "owner", ["members", "all", id]) => {
            Some(match [50, 30, 20].get(id.parse::<usize>().ok()?) {
                Some(level) => Reply::Json(200, json!({ "access_level": level })),
                None => Reply::refusal(404, "404 Not found"),
            })
        }
        ("GET", _, ["repository", "commits", commit, "statuses"]) => {
            let status = |id, name: &str, status, may_fail| json!({"id": id, "name": name, "status": status, "allow_failure": may_fail, "description": null, "target_url": null});
            let others =
                [status(900, "docs", "success", false), status(901, "audit", "failed", true)];
            let failed =
                site.jobs_of(commit).map(|(id, job)| status(id, &job.name, "failed", false));
            paged(" pipeline_id", others.into_iter().chain(failed).collect())
        }
        ("GET", _, ["jobs", id, "trace"]) => Some(Reply::Raw(HttpResponse::new(
            200,
            &*site.jobs.get(id.parse::<usize>().ok()?)?.log,
        ))),
        _ => None,
    }
}

fn note(id: usize, author: &str, body: &str, system: bool) -> Value {
    json!({"id": id, "body": body, "author": {"id": user_id(author), "username": author}, "system": system, "internal": false})
}

fn pull(site: &Site, pull: &PullRequest) -> Value {
    let (sha, source) = (site.tip(&pull.head), user_id(&pull.source));
    json!({
        "iid": IID.parse::<u64>().ok(),
        "web_url": format!("{}/owner/kettle/-/merge_requests/{IID}", site.url),
        "state": if pull.is_merged { "merged" } else if pull.is_closed { "closed" } else { "opened" },
        "author": {"id": user_id("author"), "username": "author"},
        "description": pull.body,
        "sha": sha,
        "source_project_id": source,
        "head_pipeline": {"id": PIPELINE, "project_id": source, "sha": sha},
    })
}
