//! Finds an agent's model, and its key.

use crate::{
    context::HostContext,
    error::{Error, Result},
    events::Usage,
    model::{self, Access, Client, Settings},
};

pub(super) const DEFAULT_MODEL: &str = "default";

/// `[models.NAME]`, or the default model if that `may_default`.
fn settings(host: &HostContext, name: &str, may_default: bool) -> Option<Settings> {
    let usual = || (may_default && name == DEFAULT_MODEL).then(Settings::anthropic_default);
    host.config.models.get(name).cloned().or_else(usual)
}

/// The provider's name for the model that an agent would get.
pub fn model_name(host: &HostContext, model: Option<&str>) -> Option<String> {
    let has_key = model::has_anthropic_key(&host.env.vars);
    settings(host, model.unwrap_or(DEFAULT_MODEL), has_key).map(|settings| settings.name)
}

/// What a dispatch of ordinary size costs with that model, in microdollars.
pub fn usual_cost(host: &HostContext, model: Option<&str>) -> Option<u64> {
    let settings = settings(host, model.unwrap_or(DEFAULT_MODEL), true)?;
    let price = model::price_at(&settings, &Access::keyless(&settings, &host.env.vars).ok()?)?;
    Some((price.cost(&Usage { input: 100_000, output: 5_000, ..Usage::default() }) * 1e6) as u64)
}

/// A client for `[models.NAME]`. One that is `keyless` only gives the model's name and price.
pub fn client_for(host: &HostContext, name: &str, keyless: bool) -> Result<Client> {
    let env = &host.env.vars;
    let Some(settings) = settings(host, name, keyless || model::has_anthropic_key(env)) else {
        let own = host.env.dirs.config.join("config.toml");
        let table = format!("add [models.{name}] to {}", own.display());
        return Err(match name {
            DEFAULT_MODEL => Error::input(
                "no model is configured",
                format!("set ANTHROPIC_API_KEY, or {table}, or use --offline"),
            ),
            _ => Error::input(format!("no model named `{name}` is configured"), table),
        });
    };
    let access = match keyless {
        true => Access::keyless(&settings, env)?,
        false => Access::new(name, &settings, env)?,
    };
    Client::new(settings, access)
}
