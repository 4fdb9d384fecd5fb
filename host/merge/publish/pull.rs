//! Opens the published branch's pull request, or brings its body up to date.

use super::{Branch, has_change};
use crate::{
    context::{Fork, HostContext},
    error::{Error, Result},
    events::{Event, PullRequest},
    files,
    forge::{Between, Forge, NewPull, Pull, PullState},
    git::Repo,
    pattern::pattern,
    records::PullBody,
    session::Session,
    state::State,
    work::closed_by,
};

const TEMPLATE_BYTES: usize = 16 << 10;

pub struct Opening<'a> {
    fork: &'a Fork,
    forge: Box<dyn Forge>,
    between: Between,
    pull: Option<Pull>,
}

impl<'a> Opening<'a> {
    /// Asks the forge before anything is pushed, so that a bad token changes nothing.
    pub async fn check(
        host: &HostContext,
        fork: &'a Fork,
        head: &str,
        base: &str,
        known: Option<&PullRequest>,
    ) -> Result<Self> {
        fork.target.check_token()?;
        let forge = fork.target.connect(host.env.note)?;
        let between =
            Between { source: fork.source.path.clone(), head: head.into(), base: base.into() };
        let pull = match known.filter(|it| it.remote == fork.target_remote && it.base == base) {
            Some(known) => Some(forge.pull(known.number).await?),
            None => forge.find_pull(&between).await?,
        };
        if let Some(Pull { url, .. }) = pull.as_ref().filter(|pull| pull.state != PullState::Open) {
            return Err(Error::refused(
                format!("{url} is merged or closed"),
                "open another with --branch NAME",
            ));
        }
        Ok(Self { fork, forge, between, pull })
    }

    pub fn remote(&self) -> &'a str {
        &self.fork.target_remote
    }

    pub async fn finish(
        self,
        session: &Session,
        branch: &Branch<'_>,
        title: String,
        is_draft: bool,
    ) -> Result<()> {
        let (state, secrets) = (branch.state, &session.recorder.secrets);
        let mut changed = Vec::new();
        for done in state.finished.iter() {
            changed.extend(has_change(branch.repo, state, done)?.then_some(done));
        }
        let issue = closed_by(&session.recorder.blobs, &state.work)
            .and_then(|url| self.fork.target.issue_number(&url));
        let tested =
            session.recorder.read(|now| now.published.latest().map(|it| it.commit.clone()));
        let body = PullBody::new(state, &tested.unwrap_or_default(), &changed, issue);
        let pull = match self.pull {
            Some(pull) => {
                let new = secrets.redact(&body.updating(&pull.body)).into_owned();
                if new != pull.body {
                    self.forge.set_body(pull.number, &new).await?;
                }
                pull
            }
            None => {
                let body =
                    secrets.redact(&body.inside(template(branch.repo, state)?.as_deref())).into();
                self.forge.open_pull(&self.between, &NewPull { title, body, is_draft }).await?
            }
        };
        let (remote, base) = (self.fork.target_remote.clone(), self.between.base);
        let pull = PullRequest { remote, base, number: pull.number, url: pull.url };
        if session.recorder.read(|state| state.published.pull.as_ref() != Some(&pull)) {
            session.record(Event::PullOpened { pull })?;
        }
        session.recorder.sync()
    }
}

/// As the base has it, so that no agent can have written it.
fn template(repo: &Repo, state: &State) -> Result<Option<String>> {
    let usual = pattern!(
        r"(?ix)^(?: (?:\.forgejo/|\.gitea/|\.github/|docs/)? pull_request_template(?:\.md|\.txt)?
          | \.gitlab/merge_request_templates/default\.md )$"
    );
    let Some(path) =
        repo.trees().files(&state.start)?.into_iter().find(|path| usual.is_match(path))
    else {
        return Ok(None);
    };
    let bytes = repo.trees().read_file(&state.start, &path, files::MAX_BYTES)?.unwrap_or_default();
    Ok(Some(String::from_utf8_lossy(&bytes[..bytes.len().min(TEMPLATE_BYTES)]).into_owned()))
}
