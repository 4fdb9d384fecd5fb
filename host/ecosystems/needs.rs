//! What the sandbox must give an ecosystem's tools, as data.

use super::ALL;
use crate::pattern::pattern;

/// Names or paths, separated by spaces.
type Words = &'static str;
type Pairs = &'static [(&'static str, &'static str)];

#[derive(Default)]
pub(crate) struct Needs {
    /// Its programs, each with a script that shows whether it works.
    pub programs: Pairs,
    /// The files by which a project chooses among installed toolchains.
    pub version_pins: Words,
    /// A folder that holds one of these beside its `bin` is a toolchain.
    pub toolchain_markers: Words,
    /// Variables that locate a toolchain, and where it is when they are unset, from a `$VARIABLE`.
    pub roots: &'static [(&'static str, Option<&'static str>)],
    /// Variables for folders that hold the user's tokens, which no grant may contain, and where in
    /// the user's home those are when they are unset.
    pub private: Pairs,
    /// Variables whose paths show in its output, and are kept out of recordings.
    pub printed_paths: Words,
    /// How the names start of what it reads in `/etc`, where all of that is public.
    pub etc_prefixes: Words,
    /// Other public paths that it reads.
    pub system: Words,
    /// Files that it reads in every folder above the tree, and fails on if it cannot open them.
    pub read_above: Words,

    /// The user's variables that are passed on.
    pub passed_on: Words,
    /// Variables that say how many cores it may use. None may make serial tests run side by side.
    pub cores: Words,
    /// Variables that are always set.
    pub fixed: Pairs,
    /// Likewise, with `{home}`, `{tmp}`, `{tree}` and `{above}` for a command's folders.
    pub located: Pairs,
    /// Variables that make it use its cache, or fail at once, instead of retrying for minutes.
    pub offline: Pairs,
    /// Where `setup` installs programs, in the private home.
    pub bins: Words,
    /// Variables that lead to what `setup` fetched, and where that is in the private home.
    pub caches: Pairs,

    /// Variables that name mirrors and certificates, in either letter case.
    pub mirror_variables: Words,
    /// More of them, by how their names start and end.
    pub mirror_variable_forms: Pairs,
    /// Likewise for proxies, which are passed on only with the network.
    pub proxy_variables: Words,
    /// Variables that make it use the proxy at `{host}` and `{port}`, where the usual ones do not.
    pub proxied: Pairs,
    /// What comes before the address of a package or a registry in its lock files.
    pub before_sources: &'static [&'static str],
    pub mirror_files: &'static [MirrorFile],

    /// A script that lists its installs which point into the folder named on standard input.
    pub find_links: Option<&'static str>,

    /// How it says that a package is not in the cache, in lower case.
    pub not_fetched: &'static [&'static str],
    /// Text above a refusal that names no path, and the folder that could not be written.
    pub unnamed_writes: Pairs,
}

/// A file that is written into the private home, with the user's mirror settings and no others.
pub(crate) struct MirrorFile {
    pub path: &'static str,
    /// Where the user's settings are. Later files win, and each may start with a `$VARIABLE`.
    pub sources: Words,
    pub format: Format,
}

pub(crate) enum Format {
    /// `key = value` lines, to be written under a header.
    Assignments { header: &'static str, is_wanted: fn(&str) -> bool },
    /// Dotted keys, in which `*` stands for any one name.
    Toml { wanted: Words },
    /// What to keep of any other kind of file.
    Own(fn(&str) -> String),
}

pub(crate) fn needs() -> impl Iterator<Item = Needs> {
    ALL.iter().map(|ecosystem| ecosystem.needs())
}

/// The words of one field, of all ecosystems.
pub(crate) fn needed(field: fn(Needs) -> Words) -> impl Iterator<Item = &'static str> {
    needs().map(field).flat_map(str::split_whitespace)
}

/// Whether `name` is among the words of `list`, in either letter case.
pub(crate) fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(name))
}

/// The addresses, without their paths, from which a lock file says that packages come.
pub(crate) fn sources(lock_file: &str) -> impl Iterator<Item = &str> {
    let address = pattern!(&{
        let leads = needs().flat_map(|it| it.before_sources).map(|lead| regex::escape(lead));
        format!(r#"(?:{})(?:git\+)?(https?://[^/\s",}}]+)"#, Vec::from_iter(leads).join("|"))
    });
    address.captures_iter(lock_file).filter_map(|found| Some(found.get(1)?.as_str()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lock_file_names_where_packages_come_from_and_not_where_their_authors_are() {
        let locks = r#"
            "resolved": "https://npm.test/a/-/a-1.tgz", "funding": {"url": "https://money.test"}
            resolved "https://yarn.test:8443/a.tgz#00"
            resolution: {tarball: http://pnpm.test/a.tgz}
            source = { registry = "https://index.test/simple" }
            sdist = { url = "https://files.test/a.tar.gz" }
            source = "registry+https://only-a-name.test/index"
            source = "git+https://git.test/a?rev=1"
            remote: https://gems.test/"#;
        let expected = "https://npm.test https://yarn.test:8443 http://pnpm.test https://index.test \
                        https://files.test https://git.test https://gems.test";
        assert_eq!(Vec::from_iter(super::sources(locks)).join(" "), expected);
    }
}
