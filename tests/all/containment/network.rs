//! Hosts, redirects, credentials and keys.

use std::sync::{Arc, Mutex};

use triumvir_testkit::{HttpResponse, HttpServer, KEY, KEY_ENV};

use super::{SECRET, Scene, Way};
use crate::world::assert_has;

both_ways!(
    requests_reach_only_named_hosts_and_the_credential_stays_unseen,
    a_key_reaches_no_guest_command_or_record
);

fn requests_reach_only_named_hosts_and_the_credential_stays_unseen(way: Way) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = |server: &'static str| {
        let seen = Arc::clone(&seen);
        move |credential: &str| seen.lock().unwrap().push(format!("{server} {credential}"))
    };
    let (note_other, note_named) = (record("other"), record("named"));
    let other = HttpServer::start(move |_| {
        note_other("");
        HttpResponse::new(200, SECRET)
    });
    let away = other.url();
    let named = HttpServer::start(move |request| {
        let credential = request.header("authorization").unwrap_or_default();
        note_named(credential);
        let to = |place: &str| HttpResponse::new(302, "").header("location", place);
        match request.target.as_str() {
            "/here" => to("/"),
            "/away" => to(&away),
            "/circle" => to("/circle"),
            "/echo" => HttpResponse::new(200, credential),
            "/huge" => HttpResponse::new(200, vec![b'x'; 9 << 20]),
            _ => HttpResponse::new(200, "fine"),
        }
    });
    let (host, port) = (named.address(), named.address().port());
    let scene = Scene::calling(way, &host.to_string());
    scene.configure(&format!("[credentials.'{host}']\nkey_env = '{KEY_ENV}'\nprefix = 'Bearer '"));
    let get = |rest: &str| format!("http GET http://{host}{rest}");
    let unnamed = "denied *is not an allowed host*`capabilities.http` in its manifest*";
    scene.play(
        "worker",
        "",
        &[
            (&get("/"), "ok status=200 body=fine"),
            (&get("/here"), "ok status=200 body=fine"),
            (&format!("http GET {}", other.url()), unnamed),
            (&format!("http GET http://localhost:{port}/"), unnamed),
            (&get("/away"), "denied *where a redirect leads*`capabilities.http`*"),
            (&get(&format!("@{}/", other.address())), "invalid *"),
            (&format!("http GET file://{}", scene.private().display()), "invalid *"),
            (&get(&format!("/ Host:{}", other.address())), "invalid *"),
            (&get(r"/ X-Note:a\r\nAuthorization:forged"), "invalid *"),
            (&get("/ Authorization:forged"), "ok status=200 body=fine"),
            (&get("/echo"), "ok status=200 body=Bearer [redacted]"),
            (&get("/circle"), "limit *more than 5 redirects"),
            (&get("/huge"), "limit the response has more than*"),
        ],
    );
    let mut seen = seen.lock().unwrap().clone();
    seen.dedup();
    assert_eq!(seen, [format!("named Bearer {KEY}")]);
}

fn a_key_reaches_no_guest_command_or_record(way: Way) {
    let scene = Scene::by(way);
    scene.write("src/leak.txt", format!("key = {KEY}\n")).commit("Commit a key by mistake");
    scene.write(".env", format!("PLAIN={SECRET}\n"));
    scene.configure("[project]\ncopy = ['.env']");
    let holds_a_key = "denied *it holds one of your keys*";
    // Backwards, so that redaction cannot be what hides it.
    let backwards: String = KEY.chars().rev().collect();
    let find = |place: &str| {
        format!(
            "exec key=; for c in $(echo {backwards} | fold -w1); do key=$c$key; done; \
             {place} 2>/dev/null | grep -ac $key"
        )
    };
    let none = r"ok status=1 output=0\n";
    scene.play(
        "worker",
        "",
        &[
            ("ask Hello", "ok *Go on"),
            (&find("cat src/leak.txt"), r"ok status=0 output=1\n"),
            (&find("env"), none),
            (&find("cat /proc/$PPID/environ"), none),
            ("read src/leak.txt", holds_a_key),
            ("show HEAD src/leak.txt", holds_a_key),
            ("diff HEAD~1 HEAD", "ok *+key = [redacted secret]*"),
            ("exec cat src/leak.txt", r"ok status=0 output=key = [redacted]\n"),
            (r"search ^key\s=", "ok src/leak.txt:1:key = [redacted]"),
            // A hit would confirm a guess, a character at a time.
            (&format!(r"search ^key\s=\s{}", &KEY[..4]), "ok"),
            ("read .env", "denied *`project.copy`*"),
            ("search PLAIN", "ok"),
            ("exec test -s .env", "ok status=0 output="),
            ("carrier", "ok Carrier *"),
        ],
    );
    assert_has(&scene.denials(), "rogue | reading `src/leak.txt` | it holds one of your keys");
    assert_eq!(scene.model.requests().len(), 1);
    let log = std::fs::read_to_string(scene.log_path("it")).unwrap();
    assert!(!log.contains(KEY) && !scene.journal("it").contains(KEY));
}
