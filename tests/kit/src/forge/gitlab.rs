//! GitLab's REST API, version 4.

use serde_json::{Value, json};

use super::{Asked, PullRequest, Reply, Site, USERS, user_id};
use crate::HttpResponse;

const IID: &str = "7";
const PIPELINE: u64 = 55;

/// Each user's project has their id.
pub(super) fn serve(site: &mut Site, asked: &Asked) -> Option<Reply> {
    let path: Vec<_> = asked.path.iter().map(String::as_str).collect();
    if (asked.method, &path[..]) == ("GET", &["api", "v4", "user"]) {
        return Some(Reply::Json(200, user(site.account())));
    }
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
                !it.is_closed
                    && asked.query.get("source_branch").is_none_or(|name| *name == it.head)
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
                    let [created, updated] = site.times(body);
                    (note["created_at"], note["updated_at"]) = (created.into(), updated.into());
                    if thread.is_resolved {
                        let later = json!("2026-01-03T00:00:00.123Z");
                        (note["updated_at"], note["resolved_at"]) = (later.clone(), later);
                    }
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
        ("POST", "owner", ["merge_requests", IID, "notes"]) => {
            asked.takes("body!")?;
            site.answer(None, &asked.text("body"), Reply::Json(201, json!({"id": 1})))
        }
        ("PUT", "owner", ["merge_requests", IID, "notes", id]) => {
            asked.takes("body!")?;
            let id: usize = id.parse().ok()?;
            site.edit(id / 100, id % 100, &asked.text("body"))?;
            Some(Reply::Json(200, json!({ "id": id })))
        }
        ("POST", "owner", ["merge_requests", IID, "discussions"]) => {
            asked.takes("body! position")?;
            let (at, mut whole) = (&asked.body["position"], diff_refs(site, site.pull.as_ref()?));
            for field in ["old_path", "new_path", "new_line"] {
                whole[field] = at.get(field)?.clone();
            }
            whole["position_type"] = "text".into();
            let (commit, path) = (at["head_sha"].as_str()?, at["new_path"].as_str()?);
            let line = at["new_line"].as_u64().filter(|_| *at == whole)?;
            site.comment_on(commit, path, line, &asked.text("body"))
        }
        ("PUT", "owner", ["merge_requests", IID, "discussions", id]) => {
            asked.takes("resolved!")?;
            let thread = site.threads.get_mut(id.strip_prefix('d')?.parse::<usize>().ok()?)?;
            thread.is_resolved =
                asked.body["resolved"].as_bool().filter(|_| thread.place.is_some())?;
            Some(Reply::Json(200, json!({ "id": id })))
        }
        ("POST", "owner", ["statuses", commit]) => {
            asked.takes("state! name description target_url")?;
            site.statuses.push([(*commit).into(), asked.text("name"), asked.text("state")]);
            Some(Reply::Json(201, json!({"id": 1})))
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

fn user(name: &str) -> Value {
    json!({"id": user_id(name), "username": name})
}

fn diff_refs(site: &Site, pull: &PullRequest) -> Value {
    let fork_point = site.git(&["merge-base", &pull.base, &pull.head]);
    json!({"base_sha": fork_point, "start_sha": site.tip(&pull.base), "head_sha": site.tip(&pull.head)})
}

fn note(id: usize, author: &str, body: &str, system: bool) -> Value {
    json!({"id": id, "body": body, "author": user(author), "system": system, "internal": false})
}

fn pull(site: &Site, pull: &PullRequest) -> Value {
    let (sha, source) = (site.tip(&pull.head), user_id(&pull.source));
    json!({
        "iid": IID.parse::<u64>().ok(),
        "web_url": format!("{}/owner/kettle/-/merge_requests/{IID}", site.url),
        "state": if pull.is_merged { "merged" } else if pull.is_closed { "closed" } else { "opened" },
        "author": user("author"),
        "description": pull.body,
        "sha": sha,
        "source_project_id": source,
        "target_project_id": user_id("owner"),
        "diff_refs": diff_refs(site, pull),
        "head_pipeline": {"id": PIPELINE, "project_id": source, "sha": sha},
    })
}
