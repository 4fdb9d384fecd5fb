//! Finds an agent's model, and its key.

use crate::{
    context::HostContext,
    error::{Error, Result},
    model,
};

pub(super) const DEFAULT_MODEL: &str = "default";

/// The provider's name for the model that an agent would get.
pub fn model_name(host: &HostContext, model: Option<&str>) -> Option<String> {
    let configured = host.config.models.get(model.unwrap_or(DEFAULT_MODEL)).cloned();
    let has_usual = model.is_none() && host.variable("ANTHROPIC_API_KEY").is_some();
    let usual = || has_usual.then(model::Settings::anthropic_default);
    configured.or_else(usual).map(|settings| settings.name)
}

/// For a model's name and price. Nothing is sent through it.
pub fn keyless(host: &HostContext, name: &str) -> Result<model::Client> {
    let usual = || (name == DEFAULT_MODEL).then(model::Settings::anthropic_default);
    match host.config.models.get(name).cloned().or_else(usual) {
        Some(settings) => model::Client::new(settings, Some("unused".into())),
        None => client_for(host, name),
    }
}

/// A client for `[models.NAME]`, with its key.
pub fn client_for(host: &HostContext, name: &str) -> Result<model::Client> {
    let settings = match host.config.models.get(name) {
        Some(settings) => settings.clone(),
        None if name == DEFAULT_MODEL && host.variable("ANTHROPIC_API_KEY").is_some() => {
            model::Settings::anthropic_default()
        }
        None => {
            let own = host.env.dirs.config.join("config.toml");
            let table = format!("add [models.{name}] to {}", own.display());
            return Err(match name {
                DEFAULT_MODEL => Error::input(
                    "no model is configured",
                    format!("set ANTHROPIC_API_KEY, or {table}, or use --offline"),
                ),
                _ => Error::input(format!("no model named `{name}` is configured"), table),
            });
        }
    };
    settings.check()?;
    let key = settings.key_variable().map(|variable| {
        host.variable(variable).ok_or_else(|| {
            let message = format!("model `{name}` takes its key from {variable}, which is not set");
            Error::input(message, format!("export {variable}, or use --offline"))
        })
    });
    let key = key.transpose()?;
    model::Client::new(settings, key)
}
