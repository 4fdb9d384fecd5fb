//! How the repository's people word their commits.

use crate::{config::Subject, error::Result, files, git::Repo, pattern::pattern};

const RECENT_COMMITS: usize = 50;

/// How a commit for other people's eyes is written.
pub struct Habits {
    pub subject: Subject,
    /// Whether it says more than its subject.
    pub has_bodies: bool,
}

impl Habits {
    /// As of `commit`, for the iteration `iter`.
    pub fn of(repo: &Repo, commit: &str, iter: &str) -> Result<Self> {
        let mut log = repo.history().log(commit, RECENT_COMMITS)?;
        log.retain(|it| Subject::is_by_a_person(it.subject()));
        let most = |has: &dyn Fn(&str) -> bool| {
            log.iter().filter(|it| has(&it.message)).count() * 2 > log.len()
        };
        let is_lower = most(&|message| pattern!(r"^\p{Ll}+ ").is_match(message));
        let is_prose =
            |line: &str| !line.trim().is_empty() && !pattern!(r"^[\w-]+: ").is_match(line);
        let has_bodies = most(&|message| message.lines().skip(1).any(is_prose));
        let subject = usual_subject(repo)?.and_then(|usual| usual.suiting(iter));
        Ok(Self { subject: subject.unwrap_or(Subject::plain(is_lower)), has_bodies })
    }
}

/// The template that the history, the commit-msg hook or a message linter's settings ask for.
pub fn usual_subject(repo: &Repo) -> Result<Option<Subject>> {
    let head = repo.refs().resolve("HEAD")?;
    let log = head.map(|head| repo.history().log(&head, RECENT_COMMITS)).transpose()?;
    let subjects: Vec<_> = log.iter().flatten().map(|commit| commit.subject()).collect();

    let read = |path: &std::path::Path| {
        String::from_utf8_lossy(&files::read(path).unwrap_or_default()).into_owned()
    };
    let hook = repo.hooks_folder().join("commit-msg");
    let mut rules = read(&hook) + &read(&repo.root().join(".husky/commit-msg"));
    let managers = pattern!(r"^\.?(?:lefthook\.\w+|pre-commit-config\.ya?ml|gitlint)$");
    for entry in repo.root().read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if managers.is_match(&name) {
            rules += &read(&entry.path());
        } else if pattern!(r"^(?:\.commitlintrc|commitlint\.config\.)").is_match(&name) {
            rules += &name;
        } else if name == "package.json" {
            let manifest = read(&entry.path());
            let linter = pattern!(r#""@?commitlint\b"#).find(&manifest);
            rules.extend(linter.map(|found| found.as_str()));
        }
    }
    Ok(Subject::infer(&subjects, &rules))
}
