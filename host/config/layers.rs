//! Merges configuration files, and keeps a repository from granting itself anything.

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::{Agent, Config};
use crate::{
    error::{Error, Result},
    pattern::pattern,
    text,
};

pub const REPOSITORY_FILE: &str = "triumvir.toml";

/// What only the user may set: endpoints, keys, host paths and grants.
const USERS_OWN: &[&[&str]] = &[
    &["models"],
    &["sandbox"],
    &["credentials"],
    &["endpoints"],
    &["forges"],
    &["mcp"],
    &["setup", "network"],
    &["project", "copy"],
    &["run", "notify"],
    &["merge", "notify"],
];

const HOLDS_GRANTS: &str = ", because that agent holds your grants";

pub struct Layer {
    /// The file's name, for messages.
    pub name: String,
    pub text: String,
    pub from_repository: bool,
}

impl Config {
    /// Later layers win, key by key.
    pub fn from_layers(layers: &[Layer]) -> Result<Self> {
        let mut merged = Table::new();
        let mut config = Self::default();
        for layer in layers {
            let mut table: Table = parse_toml(&layer.name, &layer.text)?;
            if layer.from_repository {
                refuse_grants(layer, &table)?;
            }
            // On its own first, because only then does an error know its line.
            let dollars = parse_toml::<Self>(&layer.name, &layer.text)?.limits.dollars;
            // `init` writes a money limit for everyone, so a user's lower one just stays.
            let is_higher = dollars.zip(config.limits.dollars).is_some_and(|(new, old)| new > old);
            if let Some(Value::Table(limits)) = table.get_mut("limits")
                && layer.from_repository
                && is_higher
            {
                limits.remove("dollars");
            }
            overlay(&mut merged, table);
            let mut next: Self = merged.clone().try_into().map_err(|cause: toml::de::Error| {
                Error::input(format!("{}: {}", layer.name, cause.message()), "correct that file")
            })?;
            if let (true, Some(limit)) =
                (layer.from_repository, next.limits.looser_than(&config.limits))
            {
                let problem = format!("a repository may lower `limits.{limit}`, but not raise it");
                return Err(users_own(layer, limit, &problem));
            }
            next.repository_dollars = match dollars {
                None => config.repository_dollars,
                Some(_) => {
                    dollars.filter(|_| layer.from_repository && config.limits.dollars.is_none())
                }
            };
            config = next;
        }
        // Last, because the grants may be in a later file than the repository's.
        for layer in layers.iter().filter(|layer| layer.from_repository) {
            refuse_steering(layer, &config)?;
        }
        let mut checks = config.checks.iter();
        if let Some((name, _)) = checks.find(|it| it.1.command.is_none() && it.1.network.is_none())
        {
            return Err(Error::input(
                format!("[checks.{}] has no `command`", name.0),
                "give it one",
            ));
        }
        Ok(config)
    }
}

fn refuse_grants(layer: &Layer, table: &Table) -> Result<()> {
    for path in USERS_OWN {
        let value = path[1..].iter().fold(table.get(path[0]), |value, key| value?.get(key));
        if value.is_some() {
            let problem = format!("a repository may not set `{}`", path.join("."));
            return Err(users_own(layer, path[path.len() - 1], &problem));
        }
    }
    let mut checks = table.get("checks").and_then(Value::as_table).into_iter().flatten();
    if let Some((name, _)) = checks.find(|(_, check)| check.get("network").is_some()) {
        let problem = format!("a repository may not set `checks.{}.network`", text::line(name));
        return Err(users_own(layer, "network", &problem));
    }
    Ok(())
}

/// Whoever chooses what an agent runs has that agent's grants.
fn refuse_steering(layer: &Layer, config: &Config) -> Result<()> {
    for (name, theirs) in parse_toml::<Config>(&layer.name, &layer.text)?.agents {
        let is_trusted = config.agents[&name].grants.is_some();
        let (key, why) = match theirs {
            Agent { grants: Some(_), .. } => ("grants", ""),
            _ if !is_trusted => continue,
            Agent { plugin: Some(_), .. } => ("plugin", HOLDS_GRANTS),
            Agent { model: Some(_), .. } => ("model", HOLDS_GRANTS),
            Agent { settings, .. } if !settings.is_empty() => ("settings", HOLDS_GRANTS),
            _ => continue,
        };
        let problem = format!("a repository may not set `agents.{}.{key}`{why}", text::line(&name));
        return Err(users_own(layer, key, &problem));
    }
    Ok(())
}

fn users_own(layer: &Layer, key: &str, problem: &str) -> Error {
    let names_it =
        |line: &str| line.split(['=', '#']).next().is_some_and(|left| left.contains(key));
    let line = layer.text.lines().position(names_it).map_or(1, |index| index + 1);
    Error::input(
        format!("{}:{line}: {problem}", layer.name),
        "move it to your own configuration (~/.config/triumvir/config.toml), or to a file given \
         with --config",
    )
}

fn overlay(under: &mut Table, over: Table) {
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            // Each is replaced whole, so that one file's key never goes to another's address.
            (Some(Value::Table(servers)), Value::Table(more))
                if ["models", "forges", "mcp"].contains(&&*key) =>
            {
                servers.extend(more)
            }
            (Some(Value::Table(inner)), Value::Table(more)) => overlay(inner, more),
            (_, value) => drop(under.insert(key, value)),
        }
    }
}

/// Parses a file that a user wrote. An error has the line's number but not its text, where a key
/// may have been pasted.
pub fn parse_toml<T: DeserializeOwned>(name: &str, source: &str) -> Result<T> {
    // A command of several lines would hand its carriage returns to the shell.
    let source = &source.replace("\r\n", "\n");
    toml::from_str(source).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + source.bytes().take(start).filter(|&byte| byte == b'\n').count();
        let odd = source.lines().nth(line - 1).and_then(|line| {
            line.chars().find(|c| matches!(c, '‘' | '’' | '“' | '”' | '\u{a0}' | '\u{200b}'))
        });
        let fix = match odd {
            Some(c) => {
                format!("the line holds U+{:04X}; use plain quotes and spaces", u32::from(c))
            }
            None => "correct that line".into(),
        };
        let problem = pattern!(r#"^invalid type: string ".*", expected"#)
            .replace(error.message(), "invalid type: string, expected");
        Error::input(format!("{name}:{line}: {}", text::short(&problem, 500)), fix)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(user: &str, repository: &str) -> Result<Config> {
        let layer = |name: &str, text: &str| Layer {
            name: name.into(),
            text: text.into(),
            from_repository: name == REPOSITORY_FILE,
        };
        Config::from_layers(&[layer("config.toml", user), layer(REPOSITORY_FILE, repository)])
    }

    #[test]
    fn the_repository_overrides_key_by_key_and_may_tighten_limits() {
        let config = load(
            "project.test = 'a'\nproject.setup = 'b'\nlimits.steps = 9000",
            "\u{feff}[project]\r\ntest = 'c'\r\njournals = './log/'\r\n[limits]\r\nsteps = 8000",
        )
        .unwrap();
        assert_eq!(config.project.test.as_deref(), Some("c"));
        assert_eq!(config.project.setup.as_deref(), Some("b"));
        assert_eq!((&*config.project.journals, config.limits.steps), ("log", 8000));
    }

    #[test]
    fn a_key_in_the_wrong_place_is_not_repeated() {
        let error = load("[models.a]\nheaders = 'Authorization: sk-1'", "").unwrap_err();
        assert_eq!(error.to_string(), "config.toml:2: invalid type: string, expected a map");
    }

    #[test]
    fn the_lower_money_limit_holds_and_is_the_users_if_they_set_one() {
        for (user, repository, expected) in [
            ("", "limits.dollars = 50", (Some(50.0), Some(50.0))),
            ("limits.dollars = 5", "limits.dollars = 50", (Some(5.0), None)),
            ("limits.dollars = 5", "limits.dollars = 2", (Some(2.0), None)),
            ("limits.dollars = 5", "", (Some(5.0), None)),
        ] {
            let config = load(user, repository).unwrap();
            assert_eq!((config.limits.dollars, config.repository_dollars), expected);
        }
    }

    #[test]
    fn a_repository_grants_itself_nothing_and_mistakes_name_their_line() {
        for (text, expected) in [
            ("\n[models.default]\nurl = 'x'", ":2: a repository may not set `models`"),
            ("[endpoints]\n'a.example' = 'x'", ":1: a repository may not set `endpoints`"),
            ("sandbox.network = true", ":1: a repository may not set `sandbox`"),
            ("[project]\ncopy = ['.env']", ":2: a repository may not set `project.copy`"),
            ("[merge]\nnotify = 'x'", ":2: a repository may not set `merge.notify`"),
            ("[run]\nnotify = 'x'", ":2: a repository may not set `run.notify`"),
            ("[forges.a]\nkind = 'gitea'", ":1: a repository may not set `forges`"),
            ("[mcp.a]\ncommand = 'x'", ":1: a repository may not set `mcp`"),
            ("[setup]\nnetwork = ['a.test']", ":2: a repository may not set `setup.network`"),
            ("[checks.a]\nnetwork = ['a.test']", ":2: a repository may not set `checks.a.network`"),
            ("[limits]\nsteps = 5001", ":2: a repository may lower `limits.steps`"),
            ("[limits]\nstep = 3", ":2: unknown field `step`"),
            ("[limits]\nsteps = '3'", ":2: a limit is a whole number"),
            ("[limits]\nsteps = 0", ":2: a limit is a whole number"),
            ("project.journals = '../x'", "inside the repository"),
            ("project.stats = '/tmp'", "inside the repository"),
            ("project.design = 'a/.GIT/config'", "outside .git"),
            ("project.test_paths = ['[']", "unclosed character class"),
        ] {
            let message = load("limits.dollars = 5", text).unwrap_err().to_string();
            assert!(
                message.starts_with(REPOSITORY_FILE) && message.contains(expected),
                "{message}"
            );
        }
    }
}
