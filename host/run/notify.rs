//! What `run.notify` is told.

use crate::{
    context::{self, HostContext},
    error::Error,
    records::{Standing, Summary},
    store::IterId,
    text,
};

const SAID_CHARS: usize = 1_000;

/// Runs the user's command, if they have one. Its failure is only noted.
pub async fn notify(host: &HostContext, id: &IterId, ended: Result<&Summary, &Error>) {
    let Some(script) = &host.config.run.notify else { return };
    let now = host.state(id).ok().map(|state| Standing::new(&state, false));
    let (status, reason, says) = match ended {
        Ok(Summary { status, blocked: None, .. }) => (status.to_string(), None, String::new()),
        Ok(Summary { status, blocked: Some(stop), .. }) => {
            (status.to_string(), Some(stop.reason.to_string()), stop.says.clone())
        }
        Err(error) => ("FAILED".into(), None, host.secrets().redact(&error.to_string()).into()),
    };
    let (title, next) =
        now.map(|now| (now.title, now.next.unwrap_or_default())).unwrap_or_default();
    let facts = [
        ("TRIUMVIR_ITER", id.to_string()),
        ("TRIUMVIR_STATUS", status),
        ("TRIUMVIR_TITLE", text::short(&title, 120)),
        ("TRIUMVIR_REASON", reason.unwrap_or_default()),
        ("TRIUMVIR_SAYS", text::short(&says, SAID_CHARS)),
        ("TRIUMVIR_NEXT", text::line(&next)),
    ];
    let limit = host.config.limits.hook_seconds;
    if let Err(error) = context::notify(host, "run.notify", script, &facts, limit).await {
        (host.env.note)(&format!("warning: {}", text::short(&error.to_string(), 400)));
    }
}
