//! Chooses the commit that a new iteration starts from.

use super::opening::today;
use crate::{
    context::{HostContext, Options},
    error::{Error, Result},
    git::StartPoint,
    records,
    store::IterId,
    text,
};

pub async fn start_point(host: &HostContext, id: &IterId, options: &Options) -> Result<StartPoint> {
    let (point, base) = choose_start(host, options).await?;
    // Another clone may have merged an iteration with this id today.
    let journal = records::journal_of(&host.config.project.journals, &today(), &id.to_string());
    if !matches!(host.repo()?.trees().read_file(&point.commit, &journal, 0), Ok(None)) {
        let message = format!("{base} already has the journal {journal}");
        return Err(Error::input(message, "choose another id with --iter"));
    }
    Ok(point)
}

/// Also gives the base's name, as `--base` would take it.
pub async fn choose_start(host: &HostContext, options: &Options) -> Result<(StartPoint, String)> {
    let repo = host.repo()?;
    let chosen = options.base.clone().or_else(|| host.config.project.base.clone());
    let mut base = chosen.clone().map_or_else(|| repo.branches().default(), Ok)?;
    let mut point = find(host, &base, options).await?;

    let current = repo.branches().current()?.filter(|it| Some(it) != point.branch.as_ref());
    if let Some(current) = current.filter(|_| options.base.is_none())
        && let Some(head) = repo.refs().resolve("HEAD")?
    {
        let ahead = repo.history().range(&point.commit, &head)?.len();
        let mut fact = format!("You are on {current}");
        if ahead > 0 {
            fact += &format!(", with {} that {base} lacks", text::count(ahead, "commit"));
        }
        let question = format!("{fact}. Start from {current}, and not from {base}?");
        if chosen.is_none() && host.env.ask.is_some_and(|ask| ask(&question)) {
            (point, base) = (find(host, &current, options).await?, current);
        } else {
            let flag = shlex::try_quote(&current).unwrap_or_default();
            let said =
                format!("{fact}. The base is {base}; `--base {flag}` starts from your branch.");
            point.remark =
                Some(point.remark.iter().fold(said, |said, more| said + " Also, " + more));
        }
    }

    repo.submodules().check(&point.commit).await?;
    Ok((point, base))
}

async fn find(host: &HostContext, base: &str, options: &Options) -> Result<StartPoint> {
    let finding = host.repo()?.branches().start_point(base, !options.no_network);
    host.env.interrupt.run_until_cancelled(finding).await.ok_or_else(Error::interrupted)?
}
