//! Partial consent: `plugin restrict`, and the same flags for `plugin install`.

use clap::Args;
use serde_json::json;

use super::{Context, describe, install::ask, installer, report};
use crate::{cli::context::tell, error::Result, registry::Plugin};

#[derive(Debug, Args)]
pub struct Less {
    /// Withhold a capability, such as `model`, or one host, as in `http=api.example.com`
    #[arg(long, value_name = "KEY[=HOST]")]
    deny: Vec<String>,
    /// Allow only these files or hosts, as in `read=src/**`; repeat it for more
    #[arg(long, value_name = "KEY=GLOB")]
    only: Vec<String>,
}

impl Less {
    /// Adds to what is withheld from the plugin already.
    pub fn restrict(&self, Plugin { manifest, restriction, .. }: &mut Plugin) -> Result<()> {
        restriction.only(manifest, &self.only)?;
        self.deny.iter().try_for_each(|given| restriction.deny(manifest, given))
    }
}

#[derive(Debug, Args)]
pub struct Restrict {
    /// The plugin
    name: String,
    #[command(flatten)]
    less: Less,
    /// First lift what you have withheld so far
    #[arg(long)]
    reset: bool,
    /// Consent to what --reset gives back without being asked
    #[arg(long, short, requires = "reset")]
    yes: bool,
}

impl Restrict {
    pub fn run(self, context: &Context) -> Result<()> {
        let installer = installer(context);
        let mut plugin = installer.resolve(&self.name)?;
        let before = plugin.allowed();
        if self.reset {
            plugin.restriction = Default::default();
        }
        self.less.restrict(&mut plugin)?;
        // An update may have asked for more under a restriction, with nobody asked.
        if plugin.allowed().exceeds(&before) && !self.yes {
            tell(describe::allowed(&plugin).trim_end());
            ask(context, "keep", &self.name)?;
        }
        installer.restrict(&plugin)?;
        report(context, &describe::allowed(&plugin), describe::to_json(&plugin, json!({})))
    }
}
