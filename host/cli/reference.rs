//! `triumvir completions` and `reference`: what is generated from the help text and the settings.

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::CommandFactory;
use clap_complete::Shell;

use super::{
    Cli, Context,
    context::{json_text, print},
};
use crate::{
    config::Config,
    error::{Doing, Result},
};

const NAME: &str = env!("CARGO_PKG_NAME");

/// Print the completion script for a shell
#[derive(Debug, clap::Args)]
pub struct Completions {
    shell: Shell,
}

/// Write the man pages, completions, command reference and configuration schema to a folder
#[derive(Debug, clap::Args)]
pub struct Reference {
    /// Made if it is missing
    dir: PathBuf,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), NAME, &mut script);
        print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
    }
}

impl Reference {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let folder = context.env.folder.join(self.dir);
        let schema = schemars::generate::SchemaSettings::draft07().into_generator();
        let schema = json_text(&schema.into_root_schema_for::<Config>())?;
        write(&folder, &schema).doing(format_args!("write to {}", folder.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write(folder: &Path, schema: &str) -> io::Result<()> {
    let (man, completions) = (folder.join("man"), folder.join("completions"));
    fs::create_dir_all(&man)?;
    fs::create_dir_all(&completions)?;
    clap_mangen::generate_to(Cli::command(), man)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Cli::command(), NAME, &completions)?;
    }
    let mut root = Cli::command().term_width(100).disable_help_subcommand(true);
    root.build();
    let mut page =
        "# Commands\n\nGenerated from the help text by `cargo xtask docs`. Every command \
                    takes the global options.\n"
            .to_owned();
    describe(&root, NAME, &mut page, &mut HashMap::new());
    fs::write(folder.join("commands.md"), page)?;
    fs::write(folder.join("triumvir.schema.json"), schema)
}

/// `told` has the command under which each option stands, by its name and its help.
fn describe(
    command: &clap::Command,
    name: &str,
    page: &mut String,
    told: &mut HashMap<(String, String), String>,
) {
    let mut shared = BTreeMap::<_, Vec<_>>::new();
    let mut shown = command.clone().mut_args(|arg| {
        let is_own = !(arg.is_global_set() || arg.is_required_set() || arg.is_hide_set());
        let Some((long, help)) = arg.get_long().zip(arg.get_help()).filter(|_| is_own) else {
            return arg;
        };
        let first = told.entry((long.into(), help.to_string())).or_insert_with(|| name.into());
        if first != name && long != "help" {
            shared.entry(first.clone()).or_default().push(format!("`--{long}`"));
        }
        arg.hide(first != name)
    });
    let help = shown.render_help().to_string();
    let own = help.split_once("\nGlobal options:").filter(|_| name != NAME);
    let lines = own.map_or(&*help, |(own, _)| own).trim_end().lines().map(str::trim_end);
    *page += &format!("\n## {name}\n\n```text\n{}\n```\n", Vec::from_iter(lines).join("\n"));
    for (first, options) in shared {
        let anchor = first.replace(' ', "-");
        *page += &format!("\nAs for [`{first}`](#{anchor}): {}.\n", options.join(", "));
    }
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        describe(inner, &format!("{name} {}", inner.get_name()), page, told);
    }
}
