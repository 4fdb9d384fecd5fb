//! The guard, against loopback servers. No name but `localhost` is really looked up.

use std::{
    future::ready,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::json;
use triumvir_testkit::{HttpRequest, HttpResponse, HttpServer};

use super::{
    Credential, Failure, Web,
    guard::{MAX_REDIRECTS, MAX_RESPONSE_BYTES},
    message::{Hop, MAX_REQUEST_BYTES},
};
use crate::events::{Request, Response};

const SECRET: &str = "Dummy/Secret+42";

/// A server that remembers what reached it.
struct Site {
    server: HttpServer,
    seen: Arc<Mutex<Vec<HttpRequest>>>,
}

impl Site {
    fn start(answer: impl Fn(&HttpRequest) -> HttpResponse + Send + Sync + 'static) -> Self {
        let seen = Arc::<Mutex<Vec<_>>>::default();
        let record = seen.clone();
        let server = HttpServer::start(move |request| {
            record.lock().unwrap().push(request.clone());
            answer(request)
        });
        Self { server, seen }
    }

    fn hello() -> Self {
        Self::start(|_| HttpResponse::new(200, "hello"))
    }

    fn redirecting(status: u16, to: String) -> Self {
        Self::start(move |_| HttpResponse::new(status, "").header("location", &to))
    }

    fn host(&self) -> String {
        self.server.address().to_string()
    }

    fn get(&self) -> Request {
        get(&self.server.url())
    }

    fn seen(&self) -> Vec<HttpRequest> {
        self.seen.lock().unwrap().clone()
    }
}

fn get(url: &str) -> Request {
    Request { method: "GET".into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
}

fn with_header(mut request: Request, name: &str, value: &str) -> Request {
    request.headers.push((name.into(), value.into()));
    request
}

fn credential() -> Credential {
    toml::from_str("header = 'X-Key'\nkey_env = 'SITE_KEY'\nprefix = 'Token '").unwrap()
}

/// Holds a credential for each of `hosts`, and finds every name at 127.0.0.1.
fn web(hosts: &[String]) -> Web {
    let secret = Some(format!("{SECRET}\r\n"));
    let mut web =
        Web::new(hosts.iter().map(|h| (h.clone(), credential(), secret.clone()))).unwrap();
    web.resolver = |_| Box::pin(async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) });
    web
}

#[track_caller]
fn assert_fails(outcome: Result<Response, Failure>, kind: fn(String) -> Failure, words: &str) {
    let failure = outcome.unwrap_err();
    assert_eq!(failure, kind(failure.to_string()));
    assert!(failure.to_string().contains(words), "{failure}");
}

#[tokio::test]
async fn a_named_host_gets_the_request_and_another_gets_nothing() {
    let named = Site::start(|_| HttpResponse::new(404, [0xff, 0]).header("X-Why", "gone"));
    let other = Site::hello();
    let (web, allowed) = (web(&[]), [named.host()]);
    let post = Request { method: "post".into(), body: b"note".into(), ..named.get() };
    let response = web.send(&allowed, with_header(post, "X-Mine", "1")).await.unwrap();
    let headers = vec![("x-why".into(), "gone".into())];
    assert_eq!(response, Response { status: 404, headers, body: vec![0xff, 0] });
    let got = &named.seen()[0];
    assert_eq!((&*got.method, got.header("x-mine"), &*got.body), ("POST", Some("1"), &b"note"[..]));

    assert_fails(web.send(&allowed, other.get()).await, Failure::NotAllowed, &other.host());
    assert_fails(web.send(&[], other.get()).await, Failure::NotAllowed, &other.host());
    assert!(other.seen().is_empty());
}

#[tokio::test]
async fn every_redirect_is_checked() {
    let last = Site::hello();
    let middle = Site::redirecting(302, last.server.url());
    let first = Site::redirecting(301, middle.server.url());
    let (web, allowed) = (web(&[]), [first.host(), middle.host(), last.host()]);
    assert_fails(web.send(&allowed[..2], first.get()).await, Failure::NotAllowed, &last.host());
    assert!(last.seen().is_empty());
    assert_eq!(web.send(&allowed, first.get()).await.unwrap().body, b"hello");

    let odd = Site::redirecting(302, "file:///nothing".into());
    assert_fails(web.send(&[odd.host()], odd.get()).await, Failure::NotAllowed, "http or https");
    let circle = Site::redirecting(307, "/again".into());
    assert_fails(web.send(&[circle.host()], circle.get()).await, Failure::Limit, "redirects");
    assert_eq!(circle.seen().len(), MAX_REDIRECTS + 1);
}

#[tokio::test]
async fn a_redirect_keeps_or_drops_the_body_by_its_status() {
    for (status, method, body) in [(302, "GET", ""), (303, "GET", ""), (308, "POST", "note")] {
        let last = Site::hello();
        let first = Site::redirecting(status, last.server.url());
        let post = Request { method: "POST".into(), body: b"note".into(), ..first.get() };
        web(&[]).send(&[first.host(), last.host()], post).await.unwrap();
        assert_eq!((&*last.seen()[0].method, &*last.seen()[0].body), (method, body.as_bytes()));
    }
}

#[test]
fn a_redirect_may_not_drop_tls() {
    let follow =
        |to| Hop::first(get("https://a.example"))?.redirect(reqwest::StatusCode::FOUND, to);
    assert!(matches!(follow("http://a.example"), Err(Failure::NotAllowed(_))));
    assert!(follow("https://b.example").is_ok());
}

#[tokio::test]
async fn a_name_that_leads_to_a_private_address_needs_that_address_named() {
    let site = Site::hello();
    let name = format!("wiki.test:{}", site.server.address().port());
    let (web, allowed) = (web(&[]), [name.clone(), site.host()]);
    let request = get(&format!("http://{name}"));
    assert_fails(web.send(&allowed[..1], request.clone()).await, Failure::NotAllowed, "private");
    assert!(site.seen().is_empty());
    web.send(&allowed, request).await.unwrap();
    assert_eq!(site.seen()[0].header("host"), Some(&*name));
}

#[tokio::test]
async fn the_system_resolver_finds_localhost() {
    let found = (Web::new([]).unwrap().resolver)("localhost".into()).await.unwrap();
    assert!(!found.is_empty() && found.iter().all(|address| address.is_loopback()));
}

#[tokio::test]
async fn a_credential_goes_to_its_own_host_only() {
    let other = Site::hello();
    let own = Site::redirecting(307, other.server.url());
    let (web, allowed) = (web(&[own.host()]), [own.host(), other.host()]);
    let request = with_header(with_header(own.get(), "x-key", "forged"), "Cookie", "mine");
    web.send(&allowed, request).await.unwrap();
    assert_eq!(own.seen()[0].header("x-key"), Some(&*format!("Token {SECRET}")));
    let passed_on = format!("{:?}", other.seen()[0].headers);
    assert!(!passed_on.contains(SECRET) && !passed_on.contains("mine"), "{passed_on}");
    assert_fails(web.send(&allowed[1..], own.get()).await, Failure::NotAllowed, &own.host());

    let leaky = Site::redirecting(302, format!("{}/?key={SECRET}", other.server.url()));
    let outcome = self::web(&[leaky.host()]).send(&[leaky.host(), other.host()], leaky.get()).await;
    assert_fails(outcome, Failure::NotAllowed, "credential");
    assert_eq!(other.seen().len(), 1);
}

#[tokio::test]
async fn a_credential_needs_tls_and_its_variable() {
    let site = Site::hello();
    let name = format!("api.test:{}", site.server.address().port());
    let allowed = [name.clone(), site.host()];
    let outcome = web(&allowed[..1]).send(&allowed, get(&format!("http://{name}"))).await;
    assert_fails(outcome, Failure::NotAllowed, "https");
    let unset = Web::new([(site.host(), credential(), None)]).unwrap();
    assert_fails(unset.send(&allowed, site.get()).await, Failure::Failed, "set SITE_KEY");
    assert!(site.seen().is_empty());
}

#[tokio::test]
async fn an_echoed_credential_never_reaches_the_guest() {
    let echo = Site::start(|request| {
        let sent = request.header("x-key").unwrap();
        let escaped = r"Dummy%2FSecret%2b42 Dummy\/Secret\u002B42 Dummy&#x2f;Secret&#43;42";
        HttpResponse::new(200, format!("{sent} {escaped} {}", sent.to_uppercase()))
            .header("x-echo", sent)
            .header("set-cookie", "session=1")
    });
    let (web, allowed) = (web(&[echo.host()]), [echo.host()]);
    let request = with_header(with_header(echo.get(), "Range", "0-9"), "Accept-Encoding", "gzip");
    let response = web.send(&allowed, request).await.unwrap();
    assert_eq!(response.headers, [("x-echo".into(), "Token [redacted]".into())]);
    assert_eq!(
        response.body,
        b"Token [redacted] [redacted] [redacted] [redacted] TOKEN [redacted]"
    );
    let got = &echo.seen()[0];
    assert_eq!((got.header("range"), got.header("accept-encoding")), (None, Some("identity")));

    let packed = Site::start(|_| HttpResponse::new(200, "…").header("content-encoding", "gzip"));
    let allowed = [packed.host()];
    assert_fails(
        self::web(&allowed).send(&allowed, packed.get()).await,
        Failure::Failed,
        "compressed",
    );
}

#[tokio::test]
async fn a_malformed_or_oversized_request_is_not_sent() {
    let site = Site::hello();
    let (web, allowed) = (web(&[]), [site.host()]);
    for (request, words) in [
        (get("/relative"), "absolute"),
        (get(&format!("ftp://{}", site.host())), "http or https"),
        (get(&format!("http://me:pw@{}", site.host())), "password"),
        (Request { method: "TRACE".into(), ..site.get() }, "method"),
        (Request { method: "CONNECT".into(), ..site.get() }, "method"),
        (with_header(site.get(), "Host", "b.example"), "set by the host"),
        (with_header(site.get(), "Transfer-Encoding", "chunked"), "set by the host"),
        (with_header(site.get(), "a b", "c"), "invalid name"),
        (with_header(site.get(), "a", "b\r\nc: d"), "control character"),
    ] {
        assert_fails(web.send(&allowed, request).await, Failure::Invalid, words);
    }
    for (request, words) in [
        (get(&format!("{}/{}", site.server.url(), "x".repeat(9000))), "in its URL"),
        (Request { headers: vec![("a".into(), "b".into()); 65], ..site.get() }, "65 headers"),
        (with_header(site.get(), "a", &"b".repeat(40_000)), "of headers"),
        (Request { body: vec![0; MAX_REQUEST_BYTES + 1], ..site.get() }, "in its body"),
    ] {
        assert_fails(web.send(&allowed, request).await, Failure::Limit, words);
    }
    assert!(site.seen().is_empty());
}

#[tokio::test]
async fn a_response_is_limited_in_size_and_time() {
    let mut web = web(&[]);
    let fits = Site::start(|_| HttpResponse::new(200, vec![0; MAX_RESPONSE_BYTES]));
    assert_eq!(web.send(&[fits.host()], fits.get()).await.unwrap().body.len(), MAX_RESPONSE_BYTES);
    let huge = Site::start(|_| HttpResponse::new(200, vec![0; MAX_RESPONSE_BYTES + 1]));
    assert_fails(web.send(&[huge.host()], huge.get()).await, Failure::Limit, "bytes");

    web.deadline = Duration::from_secs(1);
    for slow in [HttpResponse::hang(), HttpResponse::new(200, "").drip(".")] {
        let site = Site::start(move |_| slow.clone());
        assert_fails(web.send(&[site.host()], site.get()).await, Failure::Limit, "after 1 s");
    }
}

#[tokio::test]
async fn a_flood_of_requests_meets_the_rate_limit() {
    let site = Site::hello();
    let (web, allowed) = (web(&[]), [site.host()]);
    let flood: FuturesUnordered<_> = (0..1000).map(|_| web.send(&allowed, site.get())).collect();
    let first_failure = flood.filter(|outcome| ready(outcome.is_err())).next().await;
    assert_fails(first_failure.unwrap(), Failure::Limit, "too many");
}

#[test]
fn a_bad_credential_is_named_without_its_values() {
    for (host, credential, secret, expected) in [
        ("https://a.example", credential(), "pasted", "no scheme"),
        ("a.example", Credential { key_env: "pasted-1".into(), ..credential() }, "", "`key_env`"),
        ("a.example", Credential { header: "X: pasted".into(), ..credential() }, "", "`header`"),
        ("a.example", Credential { header: "Host".into(), ..credential() }, "", "`header`"),
        ("a.example", credential(), "pasted\ntwice", "one line"),
    ] {
        let error = Web::new([(host.into(), credential, Some(secret.into()))]).unwrap_err();
        let shown = format!("{error:?}");
        assert!(shown.contains(expected) && !shown.contains("pasted"), "{shown}");
    }
    let longest = Some("a/".repeat(4096));
    assert!(Web::new([("a.example".into(), credential(), longest)]).is_ok());
}

#[test]
fn a_stored_body_is_text_where_it_can_be() {
    for (body, stored) in
        [(&b"caf\xc3\xa9"[..], json!("café")), (b"\xff\0", json!({"hex": "ff00"}))]
    {
        let response = Response { status: 200, headers: Vec::new(), body: body.into() };
        let json = serde_json::to_value(&response).unwrap();
        assert_eq!(json, json!({"status": 200, "headers": [], "body": stored}));
        assert_eq!(serde_json::from_value::<Response>(json).unwrap(), response);
    }
}

#[tokio::test]
async fn an_endpoint_serves_an_allowed_host_and_gets_no_other_s_secret() {
    let (site, mirror) = (Site::hello(), Site::hello());
    let allowed = [site.host()];
    let table = [(site.host(), format!("{}/copy/", mirror.server.url()))].into();
    let web = web(&allowed).with_endpoints(&table).unwrap();
    web.send(&allowed, get(&format!("{}/a?b=c", site.server.url()))).await.unwrap();
    for (allowed, request) in [(&allowed[..], mirror.get()), (&[], site.get())] {
        assert!(matches!(web.send(allowed, request).await, Err(Failure::NotAllowed(_))));
    }
    let [seen] = &mirror.seen()[..] else { panic!("not one request") };
    assert_eq!((seen.target.as_str(), seen.header("x-key")), ("/copy/a?b=c", None));
    assert!(site.seen().is_empty());
}
