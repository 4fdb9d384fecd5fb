//! Requests to one forge: its token, its pages and its rate limits.

use std::time::Duration;

use reqwest::{
    Client, Method, Response, StatusCode, Url,
    header::{HeaderMap, HeaderName, HeaderValue, LINK, LOCATION},
    redirect,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Doing, Error, Result},
    text, web,
};

const DEADLINE: Duration = Duration::from_secs(120);
/// What one request waits for rate limits, in all. GitHub's lasts up to an hour.
const MOST_WAIT: Duration = Duration::from_secs(3_700);
const MOST_TRIES: u32 = 6;
const MOST_REDIRECTS: usize = 5;
pub(super) const MOST_PAGES: usize = 100;
const MOST_BYTES: usize = 32 << 20;
const LOG_BYTES: usize = 64 << 10;

pub(super) struct Api {
    client: Client,
    /// It ends in a slash.
    root: Url,
    token: Option<(HeaderName, HeaderValue)>,
    /// The variable that has the token, or should.
    variable: String,
    note: fn(&str),
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Api {
    pub fn new(
        root: Url,
        token: Option<(&'static str, String)>,
        variable: String,
        note: fn(&str),
    ) -> Result<Self> {
        let client = web::client_builder().redirect(redirect::Policy::none()).timeout(DEADLINE);
        let client = if web::is_loopback(&root) { client.no_proxy() } else { client };
        let header = |(name, value): (_, String)| -> Result<_> {
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                Error::input(
                    format!("${variable} is not one line of text"),
                    "set it to the token alone",
                )
            })?;
            value.set_sensitive(true);
            Ok((HeaderName::from_static(name), value))
        };
        let token = token.map(header).transpose()?;
        Ok(Self {
            client: client.build().doing("set up the HTTP client")?,
            root,
            token,
            variable,
            note,
        })
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(path, self.exchange(Method::GET, path, None).await?)
    }

    /// As `get`, but that any of the `expected` statuses is given back.
    pub async fn try_get<T: DeserializeOwned>(
        &self,
        path: &str,
        expected: &[u16],
    ) -> Result<Result<T, u16>> {
        let answer = self.exchange(Method::GET, path, None).await?;
        match answer.status.as_u16() {
            status if expected.contains(&status) => Ok(Err(status)),
            _ => self.read(path, answer).map(Ok),
        }
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        self.read(path, self.exchange(method, path, Some(body)).await?)
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_at(path, "").await
    }

    /// Every page's items, which are at the JSON `pointer`. Pages are asked for by number, since a
    /// forge behind a proxy may link to them under another name.
    pub async fn list_at<T: DeserializeOwned>(&self, path: &str, pointer: &str) -> Result<Vec<T>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let answer =
                self.exchange(Method::GET, &format!("{path}{joint}page={page}"), None).await?;
            let has_next = header(&answer.headers, LINK.as_str())
                .is_some_and(|it| it.contains(r#"rel="next""#));
            let total = number(&answer.headers, "x-total-count").unwrap_or(0);
            let items = self.read::<Value>(path, answer)?.pointer_mut(pointer).map(Value::take);
            let items: Option<Vec<T>> = serde_json::from_value(items.unwrap_or_default())
                .map_err(|cause| self.strange(path, &cause))?;
            let before = all.len();
            all.extend(items.into_iter().flatten());
            if !has_next && (all.len() == before || all.len() as u64 >= total) {
                return Ok(all);
            }
        }
        Err(self.strange(path, &format!("it has more than {MOST_PAGES} pages")))
    }

    /// The end of a text that may be long.
    pub async fn tail(&self, path: &str) -> Result<String> {
        let Answer { body, .. } =
            self.checked(path, self.exchange(Method::GET, path, None).await?)?;
        Ok(String::from_utf8_lossy(&body[body.len().saturating_sub(LOG_BYTES)..]).into_owned())
    }

    /// A request that changes something is only repeated if a rate limit has turned it away.
    async fn exchange(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer> {
        let url = self.root.join(path).doing("address the forge")?;
        let only_reads = method == Method::GET || body.is_some_and(is_query);
        let (mut tries, mut waited) = (0, Duration::ZERO);
        loop {
            tries += 1;
            let answer = self.follow(&method, url.clone(), body).await;
            let backoff = Duration::from_millis(125 << tries);
            let wait =
                match answer.as_ref().map(|it| (it.rate_limit(), it.status.is_server_error())) {
                    Ok((Some(wait), _)) => {
                        let wait = wait.max(backoff);
                        let says = format!(
                            "the rate limit of {} lasts {} s more",
                            self.name(),
                            wait.as_secs()
                        );
                        if tries == MOST_TRIES || waited.saturating_add(wait) > MOST_WAIT {
                            return Err(Error::refused(says, "give the same command again later"));
                        }
                        (self.note)(&format!("waiting: {says}"));
                        wait
                    }
                    Ok((_, true)) | Err(_) if only_reads && tries < MOST_TRIES / 2 => backoff,
                    _ => {
                        return answer.map_err(|cause| {
                            Error::unexpected(format!("could not reach {}: {cause}", self.name()))
                                .with_fix("check the address and the network, and try again")
                        });
                    }
                };
            waited += wait;
            tokio::time::sleep(wait).await;
        }
    }

    /// The token goes to the forge's own origin only. Logs are often kept at another.
    async fn follow(
        &self,
        method: &Method,
        mut url: Url,
        body: Option<&Value>,
    ) -> Result<Answer, String> {
        for _ in 0..=MOST_REDIRECTS {
            let mut request = self.client.request(method.clone(), url.clone());
            if let Some((name, value)) =
                self.token.as_ref().filter(|_| url.origin() == self.root.origin())
            {
                request = request.header(name, value);
            }
            let request = body.into_iter().fold(request, |request, body| request.json(body));
            let response = request.send().await.map_err(web::describe)?;
            let keeps_method =
                *method == Method::GET || matches!(response.status().as_u16(), 307 | 308);
            let next =
                header(response.headers(), LOCATION.as_str()).and_then(|to| url.join(to).ok());
            let may_go = |to: &Url| {
                to.origin() == self.root.origin()
                    || body.is_none() && (to.scheme() == "https" || web::is_loopback(&self.root))
            };
            match next.filter(|to| response.status().is_redirection() && keeps_method && may_go(to))
            {
                Some(next) => url = next,
                None => return Answer::of(response).await,
            }
        }
        Err("it keeps redirecting".into())
    }

    fn read<T: DeserializeOwned>(&self, path: &str, answer: Answer) -> Result<T> {
        let body = self.checked(path, answer)?.body;
        serde_json::from_slice(&body).map_err(|cause| self.strange(path, &cause))
    }

    fn checked(&self, path: &str, answer: Answer) -> Result<Answer> {
        let (status, variable) = (answer.status, &self.variable);
        if status.is_success() {
            return Ok(answer);
        }
        let json: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let said = ["message", "error", "errors"].iter().filter_map(|name| json.get(name));
        let said = said.filter(|it| !it.is_null());
        let said: String = said
            .map(|it| format!(": {}", it.as_str().map_or(it.to_string(), Into::into)))
            .collect();
        let path = path.split('?').next().unwrap_or(path);
        let message =
            format!("{} answered {status} for {path}{}", self.name(), text::short(&said, 400));
        Err(match status.as_u16() {
            401 | 403 | 404 if self.token.is_none() => {
                Error::input(message, format!("check the name, and set {variable} to a token"))
            }
            401 => Error::input(message, format!("renew the token in {variable}")),
            403 | 404 => Error::input(
                message,
                format!("check the name, and that the token in {variable} may do that there"),
            ),
            300..400 => Error::input(
                message,
                "it has moved: correct the git remote, or `url` under [forges]",
            ),
            400..500 => Error::refused(
                message,
                "mend what the forge names, then give the same command again",
            ),
            _ => Error::unexpected(message).with_fix("give the same command again later"),
        })
    }

    pub fn strange(&self, path: &str, cause: &dyn std::fmt::Display) -> Error {
        let cause = text::short(&cause.to_string(), 300);
        Error::unexpected(format!("the answer of {} for {path} is of no use: {cause}", self.name()))
            .with_fix("check `kind` and `url` under [forges]")
    }

    fn name(&self) -> &str {
        self.root.authority()
    }
}

impl Answer {
    /// Of a longer body, only the end is kept. No JSON is that long, and a log's end is what counts.
    async fn of(mut response: Response) -> Result<Self, String> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(web::describe)? {
            body.extend_from_slice(&chunk);
            if body.len() > MOST_BYTES {
                body.drain(..body.len() - LOG_BYTES);
            }
        }
        Ok(Self { status: response.status(), headers: response.headers().clone(), body })
    }

    /// How long to wait, if a rate limit has turned the request away.
    fn rate_limit(&self) -> Option<Duration> {
        let of = |name| number(&self.headers, name);
        let is_spent = of("x-ratelimit-remaining") == Some(0);
        let says = |words| String::from_utf8_lossy(&self.body).contains(words);
        let is_limited = match self.status.as_u16() {
            429 => true,
            403 => is_spent || of("retry-after").is_some() || says("secondary rate limit"),
            // GraphQL says so in the body.
            200 => is_spent && says(r#""RATE_LIMIT"#),
            _ => false,
        };
        let now = jiff::Timestamp::now().as_second().unsigned_abs();
        let reset = of("x-ratelimit-reset").filter(|_| is_spent).or(of("ratelimit-reset"));
        let wait = of("retry-after").or(reset.map(|at| at.saturating_sub(now).saturating_add(1)));
        is_limited.then(|| Duration::from_secs(wait.unwrap_or(60)))
    }
}

/// GraphQL reads by POST.
fn is_query(body: &Value) -> bool {
    body["query"].as_str().is_some_and(|text| text.starts_with("query"))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    header(headers, name)?.trim().parse().ok()
}

/// One part of a path, or a value of a query.
pub(super) fn encoded(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, KEPT).to_string()
}
