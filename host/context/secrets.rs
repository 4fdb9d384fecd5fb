//! Finds the keys that the configuration names, so that the host can keep them out of everything.

use std::path::{Path, PathBuf};

use super::HostContext;
use crate::{cluster::SECRET_VARIABLES, files, forge, model, store::Secrets};

/// Where Claude Code, Codex, Gemini CLI and opencode keep their tokens, in a login folder.
const TOKEN_FILES: [&str; 4] =
    [".credentials.json", "auth.json", ".gemini/oauth_creds.json", "opencode/auth.json"];

impl HostContext {
    /// The keys, and the forges' tokens.
    pub fn secrets(&self) -> Secrets {
        let (secrets, tokens) = (self.keys(), forge::token_variables(&self.config.forges));
        tokens.filter_map(|name| self.variable(name)).for_each(|token| secrets.add(&token));
        secrets
    }

    /// Every key that the configuration names or grants, and the providers' usual ones.
    pub(super) fn keys(&self) -> Secrets {
        let services =
            self.config.credentials.values().map(|credential| credential.key_env.as_str());
        let secrets = Secrets::default();
        let models = model::secrets(self.config.models.values(), &self.env.vars);
        models.iter().for_each(|secret| secrets.add(secret));
        for name in services.chain(SECRET_VARIABLES) {
            self.variable(name).inspect(|secret| secrets.add(secret));
        }
        for server in self.config.mcp.values() {
            let values = server.secret_variables().filter_map(|name| self.variable(name));
            values.for_each(|value| secrets.add(value.trim()));
            secrets.add_from(&server.env.join("\n"));
        }
        for grants in self.config.agents.values().filter_map(|agent| agent.grants.as_ref()) {
            let values = grants.passed_on().filter_map(|name| self.variable(name));
            values.for_each(|value| secrets.add(&value));
            if let Some(login) = grants.login.as_ref().and_then(|path| self.real_path(path)) {
                learn_tokens(&login, &secrets);
            }
        }
        secrets
    }

    /// The real name of a path that exists, and starts with `/` or `~/`.
    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        let path = match path.strip_prefix("~") {
            Ok(rest) => Path::new(&self.variable("HOME")?).join(rest),
            Err(_) => path.to_owned(),
        };
        path.is_absolute().then(|| path.canonicalize().ok())?
    }
}

pub fn learn_tokens(login: &Path, secrets: &Secrets) {
    for file in TOKEN_FILES.iter().filter_map(|name| files::read(&login.join(name)).ok()) {
        secrets.add_from(&String::from_utf8_lossy(&file));
    }
}
