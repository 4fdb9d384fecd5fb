//! The lines of `triumvir.toml` that put a plugin to work, and keep what is at work already.

use std::fmt::Write;

use super::Context;
use crate::{config::Config, events::Role, registry::Manifest, text};

/// For the plugin's first role.
pub fn configuration(context: &Context, manifest: &Manifest) -> String {
    match context.host() {
        Ok(host) => lines(&host.config, manifest),
        Err(_) => {
            "# Your configuration cannot be read, so this starts from the defaults.\n".to_owned()
                + &lines(&Config::default(), manifest)
        }
    }
}

fn lines(config: &Config, manifest: &Manifest) -> String {
    let (name, role) = (&manifest.name, manifest.roles.first().copied().unwrap_or(Role::Worker));
    let agent = agent_for(config, name, role);
    let (table, mut text) = (config.agents.get(&agent), String::new());

    let stages = stages_with(config, &agent, role);
    if stages != config.review.stages {
        let _ = writeln!(text, "[review]\nstages = {}\n", toml::Value::from(stages));
    }
    let _ = write!(text, "[agents.{agent}]\nplugin = \"{name}\"");
    let replaced = table.and_then(|it| it.plugin.as_ref()).filter(|it| *it != name);
    if let Some(other) = replaced {
        let _ = write!(text, "  # in place of {}, and its settings", text::line(other));
    }
    text.push('\n');

    let is_set = |key| replaced.is_none() && table.is_some_and(|it| it.settings.contains_key(key));
    let required = manifest.settings.iter().filter(|it| it.1.default.is_none() && !is_set(it.0));
    for (index, (key, setting)) in required.enumerate() {
        if index == 0 {
            let _ = writeln!(text, "\n[agents.{agent}.settings]");
        }
        let _ = writeln!(text, "{key} = \"\"  # required: {}", setting.description);
    }
    text
}

/// The name of its table. Only where a role has room for one agent does it take another's.
fn agent_for(config: &Config, plugin: &str, role: Role) -> String {
    let is_free = |name: &String| {
        let holder = config.agents.get(name).and_then(|it| it.plugin.as_deref());
        holder.is_none_or(|it| it == plugin) && name.parse().ok().is_none_or(|it: Role| it == role)
    };
    let has_a_post = !matches!(role, Role::Reviewer | Role::Worker);
    if has_a_post && !role.reviews() {
        return role.name().into();
    }
    let is_plain = |name: &&String| crate::registry::check_name(name).is_ok();
    let holding = config.agents.iter().filter(|it| it.1.plugin.as_deref() == Some(plugin));
    let holding = holding.map(|it| it.0).filter(is_plain).cloned();
    let own = has_a_post.then(|| role.name().to_owned()).into_iter().chain([plugin.into()]);
    let numbered = (2..=u32::MAX).map(|number| format!("{plugin}-{number}"));
    holding.chain(own).chain(numbered).find(is_free).unwrap_or_default()
}

/// A combined reviewer stands in for the two built-in ones, and for no other stage.
fn stages_with(config: &Config, agent: &str, role: Role) -> Vec<String> {
    let mut stages = config.review.stages.clone();
    if !role.reviews() || stages.iter().any(|stage| stage == agent) {
        return stages;
    }
    let is_replaced = |stage: &String| {
        let is_staffed = config.agents.iter().any(|(name, it)| {
            (name == stage && it.plugin.is_some()) || it.role.is_some_and(|it| it.name() == stage)
        });
        role == Role::CombinedReviewer
            && matches!(stage.parse(), Ok(Role::SpecReviewer | Role::QualityReviewer))
            && !is_staffed
    };
    let first = if role == Role::SpecReviewer { 0 } else { stages.len() };
    let at = stages.iter().position(is_replaced).unwrap_or(first);
    stages.retain(|stage| !is_replaced(stage));
    stages.insert(at, agent.into());
    stages
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hint for the plugin `acme`, on one line.
    fn hint(role: &str, config: &str) -> String {
        let manifest = format!("name = 'acme'\nversion = '1.0.0'\nroles = ['{role}']");
        let manifest = Manifest::parse(crate::capabilities::imports().catalog, &manifest).unwrap();
        let text = lines(&toml::from_str(config).unwrap(), &manifest);
        toml::from_str::<Config>(&text).unwrap();
        Vec::from_iter(text.replace('"', "").split_whitespace()).join(" ")
    }

    #[test]
    fn every_role_is_put_to_work_and_no_other_stage_is_lost() {
        let own = "review.stages = ['spec-reviewer', 'sql', 'quality-reviewer']";
        let lone = "review.stages = ['sql']";
        let taken = "agents.quality-reviewer.plugin = 'other'";
        for (role, config, stages, agent) in [
            ("reviewer", "", "spec-reviewer, quality-reviewer, acme", "acme"),
            ("reviewer", own, "spec-reviewer, sql, quality-reviewer, acme", "acme"),
            ("reviewer", "review.stages = []", "acme", "acme"),
            ("reviewer", "review.stages = ['acme']", "", "acme"),
            ("reviewer", "review.stages = ['a']\nagents.a.plugin = 'acme'", "", "a"),
            (
                "reviewer",
                "review.stages = ['acme']\nagents.acme.plugin = 'b'",
                "acme, acme-2",
                "acme-2",
            ),
            ("spec-reviewer", own, "", "spec-reviewer"),
            ("spec-reviewer", lone, "spec-reviewer, sql", "spec-reviewer"),
            ("quality-reviewer", lone, "sql, quality-reviewer", "quality-reviewer"),
            ("quality-reviewer", taken, "spec-reviewer, quality-reviewer, acme", "acme"),
            ("combined-reviewer", "", "combined-reviewer", "combined-reviewer"),
            ("combined-reviewer", own, "combined-reviewer, sql", "combined-reviewer"),
            (
                "combined-reviewer",
                taken,
                "combined-reviewer, quality-reviewer",
                "combined-reviewer",
            ),
            ("worker", own, "", "acme"),
            ("worker", "agents.acme.plugin = 'b'", "", "acme-2"),
            ("tester", own, "", "tester"),
        ] {
            let review = format!("[review] stages = [{stages}] ").repeat(stages.len().min(1));
            let expected = format!("{review}[agents.{agent}] plugin = acme");
            assert_eq!(hint(role, config), expected, "{role} with {config}");
        }
        assert_eq!(
            hint("implementer", "agents.implementer.plugin = 'b'"),
            "[agents.implementer] plugin = acme # in place of b, and its settings"
        );
    }
}
