//! Answers a CLI's requests for permission from the role's ceiling.
//!
//! That only spares the CLI a wasted step. It need not ask, so the sandbox bounds what it reaches,
//! and the host undoes what it may not write.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, SelectedPermissionOutcome,
    ToolCall, ToolCallContent, ToolKind,
};

use crate::{
    agents::LoadedAgent,
    events::{Denial, Fault, Grant},
};

pub fn judge(
    agent: &LoadedAgent,
    tree: &Path,
    has_web: bool,
    call: &ToolCall,
) -> Result<(), Denial> {
    let scope = &agent.scope;
    match call.kind {
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => {
            let changed = call.content.iter().filter_map(|part| match part {
                ToolCallContent::Diff(diff) => Some(&diff.path),
                _ => None,
            });
            let paths = Vec::from_iter(
                call.locations.iter().map(|it| &it.path).chain(changed).map(|it| tree.join(it)),
            );
            if paths.is_empty() && !agent.grant.has(Grant::WRITE) {
                return scope.check_write(&call.title);
            }
            // Elsewhere it can write only to folders of its own.
            let mut inside = paths.iter().filter_map(|path| path.strip_prefix(tree).ok());
            inside.try_for_each(|path| match scope.normalize(&path.to_string_lossy()) {
                Ok(path) => scope.check_write(&path),
                Err(Fault::Denied(denial)) => Err(denial),
                Err(_) => Err(scope.deny(&call.title, "no file can have that path")),
            })
        }
        ToolKind::Fetch if !has_web => {
            let setting = format!("`agents.{}.grants.network` would allow it", agent.identity.name);
            Err(scope.deny(format!("the web ({})", call.title), setting))
        }
        _ => Ok(()),
    }
}

/// Once, if that is offered, so that it asks again.
pub fn choose(options: &[PermissionOption], is_allowed: bool) -> RequestPermissionOutcome {
    let wanted = match is_allowed {
        true => [PermissionOptionKind::AllowOnce, PermissionOptionKind::AllowAlways],
        false => [PermissionOptionKind::RejectOnce, PermissionOptionKind::RejectAlways],
    };
    let chosen = wanted.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind));
    chosen.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}
