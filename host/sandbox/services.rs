//! Starts a project's servers in a command's own sandbox, so that they share its network and its end.

use crate::{
    error::{Error, Result},
    events::Service,
};

/// `serve NAME START READY SECONDS`. The folder is in memory, and new for each command.
const SERVE: &str = r#"serve() {
  export SERVICE_DIR="/dev/shm/services/$1"
  mkdir -p "$SERVICE_DIR" || return
  { "$SHELL" -c "$2" || echo "$?" >"$SERVICE_DIR.status"; } >"$SERVICE_DIR.log" 2>&1 </dev/null &
  timeout "$4" "$SHELL" -c 'until "$SHELL" -c "$1" >>"$SERVICE_DIR.ready" 2>&1; do
    test ! -e "$SERVICE_DIR.status" && sleep 0.05 || exit 1; done' wait "$3" </dev/null && return
  if test -e "$SERVICE_DIR.status"; then echo "The service $1 exited with status $(cat "$SERVICE_DIR.status"):"
  else echo "The service $1 was not ready after $4 s:"; uniq "$SERVICE_DIR.ready" | tail -n 5; fi
  tail -n 20 "$SERVICE_DIR.log"; return 1
}"#;

/// The servers of one command.
#[derive(Clone, Copy, Default)]
pub struct Services<'a> {
    pub all: &'a [Service],
    /// The command runs even if one of them fails, as it may be there to mend that.
    pub are_optional: bool,
}

impl Services<'_> {
    /// `script`, once each service is ready. The subshell keeps them from its `wait` and `jobs`.
    pub(super) fn before(self, script: &str) -> Result<String> {
        let calls = self.all.iter().map(|it| {
            let seconds = it.ready_seconds.to_string();
            shlex::try_join(["serve", &it.name, &it.start, &it.ready, &seconds])
                .map_err(|_| Error::input("a service's command holds a NUL byte", "remove it"))
        });
        let calls = calls.collect::<Result<Vec<_>>>()?.join(" && ");
        let otherwise = if self.are_optional { "true" } else { "exit 125" };
        Ok(format!("({SERVE}\n{calls}) >&2 || {otherwise}\n{script}"))
    }

    pub(super) fn variables(self) -> impl Iterator<Item = (String, String)> {
        self.all.iter().flat_map(|it| it.env.clone())
    }
}
