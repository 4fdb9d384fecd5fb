//! Chooses a back end, and learns its gaps, by running a command that tries things.

use std::{fs, time::Duration};

use super::request::{Confinement, Grants};
use super::{Backend, Job, Reach, Sandbox, Settings, launch};
use crate::{
    error::{Doing, Error, Result},
    web::Network,
};

/// Prints a word for each thing that it could do to a file outside its grants, or to the host.
const SCRIPT: &str = r#"exec 2>/dev/null
true <"$OUTSIDE" && echo read
read -r line <"/proc/$HOST/environ"; test -n "$line" && echo environment
test -e "$OUTSIDE" && echo names && chmod 600 "$OUTSIDE" && echo metadata
echo changed >>"$OUTSIDE"
if test "$$" != 2; then # else it has a namespace of its own, where $HOST means nothing
    kill -0 "$HOST" && echo signals
    true <"/proc/$HOST/cmdline" && echo processes
else
    test "$(id -u)" = 0 && test -O /dev/null && echo devices
fi
true >inside && echo finished"#;

const GAPS: [(&str, &str); 5] = [
    ("names", "Commands can tell whether a file outside the sandbox exists, and its size."),
    ("metadata", "Commands can change the mode, times and attributes of your files anywhere."),
    ("signals", "Commands can send signals to your other processes (closed in Linux 6.12)."),
    ("processes", "Commands can list other processes and read their command lines."),
    ("devices", "As root, commands can change the mode of /dev/null and its like."),
];

pub fn choose(mut sandbox: Sandbox, unsandboxed: bool) -> Result<Sandbox> {
    if unsandboxed {
        sandbox.gaps.push("Commands can reach all your files, keys and the network.".into());
        if !cfg!(target_os = "linux") {
            sandbox.gaps.push("Memory, processes and detached children are not watched.".into());
        }
        return Ok(sandbox);
    }
    let wanted = sandbox.settings.backend;
    let mut reasons = Vec::new();
    let mut candidates = Vec::new();
    if wanted != Backend::Landlock {
        match sandbox.environment.find_program("bwrap") {
            Some(program) => candidates.push(Confinement::Bubblewrap(program)),
            None => reasons.push("bubblewrap: `bwrap` is not on PATH".to_owned()),
        }
    }
    if wanted != Backend::Bubblewrap {
        candidates.push(Confinement::Landlock);
    }
    for confinement in candidates {
        sandbox.confinement = confinement;
        match gaps(&sandbox) {
            Ok(gaps) => return Ok(Sandbox { gaps, ..sandbox }),
            Err(error) => reasons.push(format!("{}: {error}", sandbox.confinement.name())),
        }
    }
    Err(Error::input(
        format!("commands cannot be sandboxed here ({})", reasons.join("; ")),
        match wanted {
            Backend::Auto => "use Linux with bubblewrap or Landlock, or pass --unsandboxed",
            _ => "set sandbox.backend to \"auto\", or pass --unsandboxed",
        },
    ))
}

fn gaps(sandbox: &Sandbox) -> Result<Vec<String>> {
    let scratch = tempfile::tempdir().doing("create a temporary folder")?;
    let (inside, outside) = (scratch.path().join("inside"), scratch.path().join("outside"));
    fs::create_dir(&inside).and_then(|()| fs::write(&outside, "")).doing("prepare a probe")?;
    let job = Job {
        script: SCRIPT.into(),
        stdin: None,
        tree: inside.clone(),
        home: inside.clone(),
        tmp: inside.clone(),
        write: Vec::new(),
        read: Vec::new(),
        env: vec![
            ("OUTSIDE".into(), outside.to_string_lossy().into()),
            ("HOST".into(), std::process::id().to_string()),
        ],
        reach: Reach::default(),
        timeout: Duration::from_secs(60),
        guard: scratch.path().join("guard"),
    };
    // The user's own grants may cover the scratch folder, and their limits may be tiny.
    let mut request = sandbox.request(job, &Settings::default())?;
    request.grants = Grants::new(sandbox.environment.readable.clone(), vec![inside], false);

    let output = launch::run_blocking(&request)?.output;
    let could = |word: &str| output.lines().any(|line| line == word);
    if !could("finished") {
        return Err(Error::unexpected(output.trim()));
    }
    let wrote = !fs::read(&outside).doing("finish a probe")?.is_empty();
    if wrote || could("read") || could("environment") {
        return Err(Error::unexpected("a trial command got out"));
    }
    let mut gaps: Vec<String> =
        GAPS.into_iter().filter(|(word, _)| could(word)).map(|(_, gap)| gap.into()).collect();
    gaps.extend(match &sandbox.settings.network {
        Network::None => None,
        Network::Whole => {
            Some("Commands can reach the network and local servers (sandbox.network).".into())
        }
        hosts => Some(format!("Commands can reach {hosts} (sandbox.network).")),
    });
    Ok(gaps)
}
