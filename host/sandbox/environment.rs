//! What commands get of the user's environment: a few variables, and the paths that those name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::mirrors::{Mirrors, locate};
use super::toolchains::{self, PrivateFolders};
use super::{Settings, door};
use crate::ecosystems::{needed, needs};
use crate::web::Network;

type Variables = BTreeMap<String, String>;

const PASSED_ON: &str = "LANG LANGUAGE LC_ALL LC_CTYPE TZ USER LOGNAME \
    TERM COLORTERM NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE";

/// Where a command's own servers are.
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// The first is for the project's own scripts. `nproc` heeds the second.
const CORES: [&str; 2] = ["TRIUMVIR_CORES", "OMP_NUM_THREADS"];

const PLAIN: [(&str, &str); 2] = [("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")];

#[derive(Clone)]
pub struct Environment {
    pub shell: PathBuf,
    pub readable: Vec<PathBuf>,
    pub mirrors: Mirrors,
    /// The user's own proxies, with their logins. Only the host's proxy gets these.
    pub proxies: Variables,
    search_path: Vec<PathBuf>,
    inherited: Variables,
    configured: Variables,
}

impl Environment {
    pub fn discover(settings: &Settings, env: &Variables) -> Self {
        let path = |name: &str| env.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let in_home = |name: &str| Some(path("HOME")?.join(name));
        let named = "HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME";
        let usual = ".config .cache .ssh .local/share .local/state";
        let tools = needs().flat_map(|it| it.private);
        let private = PrivateFolders::new(
            (named.split(' ').filter_map(path))
                .chain(usual.split(' ').filter_map(in_home))
                .chain(tools.flat_map(|(name, usual)| [path(name), in_home(usual)]).flatten())
                .chain(["/etc", "/tmp", "/usr/local"].map(PathBuf::from)),
        );

        let search_path = env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        let search_path: Vec<_> =
            std::env::split_paths(search_path).filter(|folder| folder.is_absolute()).collect();
        let mut readable = toolchains::system();
        readable.extend(toolchains::behind(&search_path, &readable, &private));

        let pass_on = |name: &str| Some((name.to_owned(), env.get(name)?.clone()));
        let passed_on = PASSED_ON.split(' ').chain(needed(|it| it.passed_on));
        let mut inherited: Variables = passed_on.filter_map(pass_on).collect();
        for &(name, usual) in needs().flat_map(|it| it.roots) {
            let root = path(name).or_else(|| locate(usual?, env));
            if let Some(root) = root.filter(|root| private.allows(root)) {
                inherited.insert(name.into(), root.to_string_lossy().into());
                readable.push(root);
            }
        }
        let mirrors = Mirrors::discover(env);
        readable.extend(mirrors.paths().filter(|path| private.allows(path)));
        readable.retain(|path| path.exists());

        let configured = settings.env.iter().filter_map(|entry| match entry.split_once('=') {
            Some((name, value)) => Some((name.into(), value.into())),
            None => pass_on(entry),
        });
        Self {
            shell: Path::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" })
                .into(),
            configured: configured.collect(),
            proxies: (env.clone().into_iter())
                .filter(|(name, _)| name.to_lowercase().ends_with("_proxy"))
                .collect(),
            readable,
            mirrors,
            search_path,
            inherited,
        }
    }

    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let mut candidates = self.search_path.iter().map(|folder| folder.join(name));
        candidates.find(|path| toolchains::is_program(path))
    }

    /// The user's own value for any of them stands.
    pub fn for_cores(&self, cores: u64) -> Vec<(String, String)> {
        let is_free = |name: &&str| {
            !self.inherited.contains_key(*name) && !self.configured.contains_key(*name)
        };
        let names = CORES.into_iter().chain(needed(|it| it.cores)).filter(is_free);
        names.map(|name| (name.into(), cores.to_string())).collect()
    }

    /// Caches follow `HOME`, because no variable that would move them is passed on.
    pub fn variables(&self, tree: &Path, home: &Path, tmp: &Path, network: &Network) -> Variables {
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        let bins = [".local/bin"].into_iter().chain(needed(|it| it.bins));
        let search_path = (self.search_path.iter().cloned())
            .chain(bins.map(|bin| home.join(bin)))
            .map(|folder| folder.to_string_lossy().into_owned())
            .collect::<Vec<_>>();

        let mut variables = self.inherited.clone();
        variables.extend(PLAIN.iter().chain(needs().flat_map(|it| it.fixed)).map(owned));
        variables.extend(self.mirrors.variables(*network == Network::Whole));
        match network {
            Network::None => variables.extend(needs().flat_map(|it| it.offline).map(owned)),
            Network::Hosts(_) => variables.extend(through_the_proxy(network)),
            Network::Whole => {}
        }
        variables.insert("PATH".into(), search_path.join(":"));
        for (name, path) in [("HOME", home), ("TMPDIR", tmp), ("SHELL", &self.shell)] {
            variables.insert(name.into(), path.to_string_lossy().into());
        }
        variables.extend(self.configured.clone());
        let above = tree.parent().unwrap_or(tree);
        let places = [("{home}", home), ("{tmp}", tmp), ("{tree}", tree), ("{above}", above)];
        for &(name, form) in needs().flat_map(|it| it.located) {
            let fill = |text: String, (mark, path): &(&str, &Path)| {
                text.replace(mark, &path.to_string_lossy())
            };
            let value = places.iter().fold(form.into(), fill);
            // The user's options follow ours, and any other value of theirs stands.
            match variables.get_mut(name) {
                Some(own) if form.starts_with('-') => *own = format!("{value} {own}"),
                Some(_) => {}
                None => _ = variables.insert(name.into(), value),
            }
        }
        variables
    }
}

/// A name for the loopback that the list uses means this machine's, and any other the command's own.
fn through_the_proxy(network: &Network) -> Variables {
    let (host, port) = (door::PRIVATE.ip().to_string(), door::PRIVATE.port().to_string());
    let is_own = |name: &&str| !network.on_loopback().any(|it| it.authority().contains(name));
    let direct = LOOPBACK.into_iter().filter(is_own).collect::<Vec<_>>().join(",");
    let (url, mut variables) = (format!("http://{host}:{port}"), Variables::new());
    for (name, value) in [("http_proxy", &url), ("https_proxy", &url), ("no_proxy", &direct)] {
        variables.extend([name.into(), name.to_uppercase()].map(|name| (name, value.clone())));
    }
    let fill = |form: &str| form.replace("{host}", &host).replace("{port}", &port);
    variables.extend(needs().flat_map(|it| it.proxied).map(|it| (it.0.into(), fill(it.1))));
    variables
}
