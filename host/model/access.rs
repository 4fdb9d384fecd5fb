//! Where a model's requests go and which headers they carry, from its settings and the environment.
//!
//! The variables are those of the providers' SDKs. What they hold was given for one address, so it
//! goes to no other.

use std::collections::BTreeMap;

use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};

use super::Settings;
use crate::{
    error::{Error, Result},
    events::Api,
    pattern::pattern,
};

type Environment = BTreeMap<String, String>;

/// A provider's own address, and the variables that its SDKs read.
struct Provider {
    official: &'static str,
    base_url: &'static str,
    /// The first that is set is used.
    keys: &'static [&'static str],
    /// Holds a `Name: value` on each line.
    custom_headers: &'static str,
    /// Each is a header, and its variable.
    named_headers: &'static [(&'static str, &'static str)],
}

/// Anthropic's one key that is sent as a bearer token.
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

const ANTHROPIC: Provider = Provider {
    official: "https://api.anthropic.com",
    base_url: "ANTHROPIC_BASE_URL",
    keys: &["ANTHROPIC_API_KEY", AUTH_TOKEN],
    custom_headers: "ANTHROPIC_CUSTOM_HEADERS",
    named_headers: &[],
};

const OPENAI: Provider = Provider {
    official: "https://api.openai.com",
    base_url: "OPENAI_BASE_URL",
    keys: &["OPENAI_API_KEY"],
    custom_headers: "OPENAI_CUSTOM_HEADERS",
    named_headers: &[
        ("openai-organization", "OPENAI_ORG_ID"),
        ("openai-project", "OPENAI_PROJECT_ID"),
    ],
};

const GEMINI: Provider = Provider {
    official: "https://generativelanguage.googleapis.com",
    base_url: "GOOGLE_GEMINI_BASE_URL",
    keys: &["GEMINI_API_KEY"],
    custom_headers: "",
    named_headers: &[],
};
/// Where Google has Chat Completions, beside its own API.
const GEMINI_CHAT: &str = "/openai/chat/completions";

/// How Vertex AI's addresses for Claude end.
const VERTEX_METHODS: [&str; 2] = [":streamRawPredict", ":rawPredict"];

pub(crate) struct Access {
    pub(super) endpoint: Url,
    pub(super) headers: HeaderMap,
    /// What the headers hold that no message may show.
    pub(super) secrets: Vec<String>,
    /// The variable that holds the key.
    pub key_variable: Option<String>,
    /// The variable that gave the address.
    address_variable: Option<&'static str>,
}

/// A header that has not been checked.
struct Header {
    name: String,
    value: String,
    is_secret: bool,
    /// The setting or the variable that it came from.
    source: String,
}

impl Access {
    /// The address alone, for a model that is called elsewhere.
    pub(crate) fn keyless(settings: &Settings, env: &Environment) -> Result<Self> {
        settings.check()?;
        let provider = settings.api.provider();
        let (source, base) = match (&settings.url, variable(env, provider.base_url)) {
            (Some(url), _) => (None, url.as_str()),
            (None, Some(url)) => (Some(provider.base_url), url),
            (None, None) => (None, provider.official),
        };
        let endpoint = endpoint(settings.api, base).map_err(|(problem, fix)| {
            settings.bad(&format!("{} {problem}", source.unwrap_or("`url`")), fix)
        })?;
        let (headers, secrets) = Default::default();
        Ok(Self { endpoint, headers, secrets, key_variable: None, address_variable: source })
    }

    /// `table` is the model's name in the configuration.
    pub(crate) fn new(table: &str, settings: &Settings, env: &Environment) -> Result<Self> {
        let mut access = Self::keyless(settings, env)?;
        let provider = settings.api.provider();
        let is_at = |url| Url::parse(url).is_ok_and(|url| url.origin() == access.endpoint.origin());
        let is_usual = is_at(variable(env, provider.base_url).unwrap_or(provider.official));
        // A gateway or a local server may need no key, but the provider does.
        let needed = is_at(provider.official).then_some(provider.keys[0]);
        let usual_key = provider.key(env).or(needed).filter(|_| is_usual);
        let key_variable = settings.key_env.as_deref().or(usual_key);
        let required = |what: &str, name: &str| {
            variable(env, name).ok_or_else(|| {
                let message = format!("model `{table}` takes {what} from {name}, which is not set");
                Error::input(message, format!("export {name}, or use --offline"))
            })
        };

        let mut headers = vec![Header::new("content-type", "application/json", "")];
        if settings.api == Api::Anthropic {
            headers.push(Header::new("anthropic-version", "2023-06-01", ""));
        }
        if let Some(name) = key_variable {
            let key = required("its key", name)?;
            let is_bearer =
                settings.api != Api::Anthropic || name == AUTH_TOKEN || access.is_vertex();
            headers.push(match is_bearer {
                true => Header::new("authorization", &format!("Bearer {key}"), name),
                false => Header::new("x-api-key", key, name),
            });
        }
        headers.extend(is_usual.then(|| provider.headers(env)).into_iter().flatten());
        for name in settings.headers_env.values() {
            required("a header", name)?;
        }
        headers.extend(own_headers(settings, env));

        for header in headers {
            let (name, value) = header.checked(settings)?;
            access.headers.insert(name, value);
            access.secrets.extend(header.secret());
        }
        access.key_variable = key_variable.map(Into::into);
        Ok(access)
    }

    pub(super) fn is_vertex(&self) -> bool {
        self.endpoint.path().ends_with(VERTEX_METHODS[0])
    }

    /// The address and the headers for a coding CLI's request. Only Gemini's has a `method`.
    pub(super) fn for_cli(&self, settings: &Settings, method: &str) -> (Url, HeaderMap) {
        let (mut url, mut headers) = (self.endpoint.clone(), self.headers.clone());
        if settings.api == Api::Gemini {
            let base = self.endpoint.path().trim_end_matches(GEMINI_CHAT);
            url.set_path(&format!("{base}/models/{}:{method}", settings.name));
            if method.starts_with("stream") {
                url.query_pairs_mut().append_pair("alt", "sse");
            }
            let bearer = self.key_variable.as_ref().and_then(|_| headers.remove("authorization"));
            let key = bearer.and_then(|it| {
                HeaderValue::from_bytes(it.as_bytes().strip_prefix(b"Bearer ")?).ok()
            });
            headers.extend(key.map(|key| (HeaderName::from_static("x-goog-api-key"), key)));
        }
        (url, headers)
    }

    pub(super) fn origin(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }

    /// The address and its variable, if it came from one: no file shows where such requests go.
    pub(crate) fn redirection(&self) -> Option<(String, &'static str)> {
        Some((self.origin(), self.address_variable?))
    }
}

/// Whether there is a key for the default model.
pub(crate) fn has_anthropic_key(env: &Environment) -> bool {
    ANTHROPIC.key(env).is_some()
}

/// The keys and secret headers of these models, and the providers' usual ones.
pub(crate) fn secrets<'a>(
    models: impl Iterator<Item = &'a Settings> + Clone,
    env: &Environment,
) -> Vec<String> {
    let named = models.clone().filter_map(|model| model.key_env.as_deref());
    let usual = ANTHROPIC.keys.iter().chain(OPENAI.keys).chain(GEMINI.keys).copied();
    let keys = named.chain(usual).filter_map(|name| variable(env, name)).map(Into::into);
    let headers = models.flat_map(|model| own_headers(model, env));
    let headers = headers.chain(ANTHROPIC.headers(env)).chain(OPENAI.headers(env));
    keys.chain(headers.filter_map(|header| header.secret())).collect()
}

fn variable<'a>(env: &'a Environment, name: &str) -> Option<&'a str> {
    env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn own_headers(settings: &Settings, env: &Environment) -> Vec<Header> {
    let given = settings.headers.iter().map(|(name, value)| Header::new(name, value, "`headers`"));
    let named = settings.headers_env.iter().filter_map(|(name, source)| {
        Some(Header { is_secret: true, ..Header::new(name, variable(env, source)?, source) })
    });
    given.chain(named).collect()
}

impl Api {
    fn provider(self) -> &'static Provider {
        match self {
            Self::Anthropic => &ANTHROPIC,
            Self::Openai | Self::OpenaiResponses => &OPENAI,
            Self::Gemini => &GEMINI,
        }
    }

    /// The variables that lead the provider's SDKs to `origin`, with `key`.
    pub(crate) fn variables(self, origin: &str, key: &str) -> [(String, String); 2] {
        let Provider { base_url, keys, .. } = self.provider();
        let version = if matches!(self, Self::Openai | Self::OpenaiResponses) { "/v1" } else { "" };
        [(base_url.to_string(), format!("{origin}{version}")), (keys[0].into(), key.into())]
    }
}

impl Provider {
    fn key(&self, env: &Environment) -> Option<&'static str> {
        self.keys.iter().copied().find(|name| variable(env, name).is_some())
    }

    fn headers(&self, env: &Environment) -> Vec<Header> {
        let named = self
            .named_headers
            .iter()
            .filter_map(|(name, source)| Some(Header::new(name, variable(env, source)?, source)));
        let lines = variable(env, self.custom_headers).unwrap_or_default().lines();
        let custom = lines.filter(|line| !line.trim().is_empty()).map(|line| {
            let (name, value) = line.split_once(':').unwrap_or(("", line));
            Header::new(name, value, self.custom_headers)
        });
        named.chain(custom).collect()
    }
}

impl Header {
    fn new(name: &str, value: &str, source: &str) -> Self {
        let is_secret = pattern!(r"(?i)auth|key|token|secret|password|cookie").is_match(name);
        let [name, value, source] = [name, value, source].map(|text| text.trim().to_owned());
        Self { name, value, is_secret, source }
    }

    /// The value, less a scheme such as `Bearer`.
    fn secret(&self) -> Option<String> {
        self.value.split_whitespace().last().filter(|_| self.is_secret).map(Into::into)
    }

    /// No message quotes the name or the value, since either may be a pasted key.
    fn checked(&self, settings: &Settings) -> Result<(HeaderName, HeaderValue)> {
        let source = &self.source;
        let is_ours = |name: &HeaderName| {
            matches!(name.as_str(), "content-length" | "transfer-encoding" | "accept-encoding")
        };
        let name = self.name.parse().ok().filter(|name| !is_ours(name)).ok_or_else(|| {
            settings.bad(
                &format!("the header from {source} has no name, or one that cannot be set"),
                "name each header like `X-Team`; a variable holds a `Name: value` on each line",
            )
        })?;
        let value = HeaderValue::from_str(&self.value).ok().filter(|_| self.value.is_ascii());
        let mut value = value.ok_or_else(|| {
            let problem = format!("{source} holds a character that no key or header has");
            settings.bad(&problem, "remove any line break, typographic quote or accent from it")
        })?;
        value.set_sensitive(self.is_secret);
        Ok((name, value))
    }
}

/// Completes a base address. An error is what is wrong with it, and the fix.
fn endpoint(api: Api, base: &str) -> Result<Url, (&'static str, &'static str)> {
    let parsed = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let example = "write it like \"http://127.0.0.1:8080/v1\"";
    let mut url = parsed.ok_or(("is not an http or https address", example))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(("holds a user name or password", "use `key_env` or `headers_env` instead"));
    }
    let route = match api {
        Api::Anthropic => "/messages",
        Api::Openai => "/chat/completions",
        Api::OpenaiResponses => "/responses",
        Api::Gemini => GEMINI_CHAT,
    };
    let path = url.path().trim_end_matches('/');
    let path = match VERTEX_METHODS.iter().find_map(|method| path.strip_suffix(method)) {
        Some(model) if api == Api::Anthropic => format!("{model}{}", VERTEX_METHODS[0]),
        Some(_) => return Err(("is Vertex AI's for Claude", "set `api = \"anthropic\"`")),
        None if pattern!(r"/model/[^/]+/(?:invoke|converse)[a-z-]*$").is_match(path) => {
            let fix = "use Bedrock's Messages or Chat Completions address, or a gateway";
            return Err(("is for Bedrock's own API, which Triumvir does not speak", fix));
        }
        None if api == Api::Gemini => {
            let base =
                pattern!(r"(?:/v1beta)?(?:/openai(?:/chat/completions)?)?$").replace(path, "");
            format!("{base}/v1beta{route}")
        }
        None => {
            let path = path.strip_suffix(route).unwrap_or(path);
            let unversioned = path.is_empty() || (api == Api::Anthropic && !path.ends_with("/v1"));
            format!("{path}{}{route}", if unversioned { "/v1" } else { "" })
        }
    };
    url.set_path(&path);
    Ok(url)
}
