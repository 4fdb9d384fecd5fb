//! Downloads, and a registry that hands out tokens. `cargo xtask ecosystem` uses a real registry.

use std::{collections::HashMap, sync::Mutex};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use triumvir_testkit::{HttpRequest, HttpResponse, HttpServer};

use super::*;

#[test]
fn a_download_follows_a_few_redirects() {
    let server = HttpServer::start(|request| match request.target.as_str() {
        "/acme.wasm" => HttpResponse::new(200, acme("1.0.0", "")),
        "/latest" => HttpResponse::new(302, "").header("location", "/acme.wasm"),
        "/loop" => HttpResponse::new(302, "").header("location", "/loop"),
        _ => HttpResponse::new(404, ""),
    });
    let user = User::new();
    let install = |path| user.plugin(&format!("install {}/{path} --yes", server.url()));
    install("absent").exits(2).says("404");
    install("loop").exits(2).says("more than 5 redirects");
    install("latest").ok();

    let colleague = user.colleague();
    colleague.plugin("sync --yes").ok();
    assert_eq!(colleague.ready(), ["acme 1.0.0"]);
}

/// Lets `me:secret` push, and anyone pull. It serves `team/liar` with a wrong layer.
fn registry() -> HttpServer {
    let stored = Mutex::new(HashMap::new());
    HttpServer::start(move |request| {
        let HttpRequest { method, target, body, .. } = request;
        let authorization = request.header("authorization").unwrap_or_default();
        if target.starts_with("/token?") {
            let member = authorization == format!("Basic {}", BASE64_STANDARD.encode("me:secret"));
            let token = if member && target.contains("push") { "push" } else { "pull" };
            return HttpResponse::new(200, json!({ "token": token }).to_string());
        }
        if authorization != "Bearer push" && (method != "GET" || authorization != "Bearer pull") {
            let realm =
                format!("Bearer realm=\"http://{}/token\"", request.header("host").unwrap());
            return HttpResponse::new(401, "").header("www-authenticate", &realm);
        }
        let mut stored = stored.lock().unwrap();
        let name = target.rsplit(['/', '=']).next().unwrap().replace("%3A", ":");
        match (method.as_str(), stored.get(&name).cloned()) {
            ("POST", _) => HttpResponse::new(202, "").header("location", "/upload?state=1"),
            ("PUT", _) => {
                stored.insert(name, body.clone());
                HttpResponse::new(201, "")
            }
            _ if target.contains("/liar/blobs/") => HttpResponse::new(200, acme("6.6.6", "")),
            (_, Some(bytes)) => HttpResponse::new(200, bytes),
            _ => HttpResponse::new(404, r#"{"errors":[{"message":"unknown \u001b[2J"}]}"#),
        }
    })
}

#[test]
fn a_push_uses_stored_credentials_and_sync_ignores_a_moved_tag() {
    let (server, author, user) = (registry(), User::new(), User::new());
    let host = server.address().to_string();
    let push = |version| {
        author.write("acme.wasm", acme(version, ""));
        author.plugin(&format!("push acme.wasm oci://{host}/team/acme"))
    };
    push("1.0.0").exits(2).says("401").says(&format!("docker login {host}"));
    let login = json!({ "auths": { &host: { "auth": BASE64_STANDARD.encode("me:secret") } } });
    author.write("../.docker/config.json", login.to_string());
    push("1.0.0").ok().says("team/acme:1.0.0").says("team/acme:latest");

    let install = |name: &str| user.plugin(&format!("install oci://{host}/team/{name} --yes"));
    install("acme:absent").exits(2).says(r"unknown \u{1b}[2J");
    install("liar").exits(2).says("does not match its digest");
    install("acme").ok();

    push("1.1.0").ok();
    let colleague = user.colleague();
    colleague.plugin("sync --yes").ok();
    assert_eq!(colleague.ready(), ["acme 1.0.0"]);
    user.plugin("update").ok();
    assert_eq!(user.ready(), ["acme 1.1.0"]);
}

#[test]
fn a_locked_credential_helper_is_named_and_podmans_login_is_found() {
    let (server, user) = (registry(), User::new());
    let (host, bin) = (server.address().to_string(), user.home.path().join("bin"));
    user.write("acme.wasm", acme("1.0.0", ""));
    user.write(
        "../bin/docker-credential-vault",
        "#!/bin/sh\ncat >/dev/null; echo it is locked; exit 1",
    );
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(bin.join("docker-credential-vault"), mode).unwrap();
    user.write("../.docker/config.json", json!({"credsStore": "vault"}).to_string());
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let push = format!("plugin push acme.wasm oci://{host}/team/acme");
    let push = || Outcome::of(user.triumvir(&push).env("PATH", &path));
    push().exits(2).says("docker-credential-vault failed (it is locked)");

    let login = json!({ "auths": { &host: { "auth": BASE64_STANDARD.encode("me:secret") } } });
    user.write("../.config/containers/auth.json", login.to_string());
    push().ok();
}

#[test]
fn latest_stays_at_the_highest_release_and_is_not_moved_blindly() {
    let (server, author) = (registry(), User::new());
    let host = server.address().to_string();
    let login = json!({ "auths": { &host: { "auth": BASE64_STANDARD.encode("me:secret") } } });
    author.write("../.docker/config.json", login.to_string());
    let version_at = |tag: &str| {
        let found = author.plugin(&format!("inspect oci://{host}/team/acme:{tag} --json"));
        found.ok().json()["plugin"]["version"].take()
    };
    let push = |version: &str, tag: &str| {
        author.write("acme.wasm", acme(version, ""));
        author.plugin(&format!("push acme.wasm oci://{host}/team/acme{tag}")).ok()
    };
    for (version, latest) in [
        ("2.0.0-rc.2", "2.0.0-rc.2"),
        ("2.0.0-rc.10", "2.0.0-rc.10"),
        ("1.9.0", "1.9.0"),
        ("1.10.0+b", "1.10.0+b"),
        ("1.10.0+a", "1.10.0+a"),
        ("1.9.1", "1.10.0+a"),
        ("3.0.0-beta", "1.10.0+a"),
    ] {
        let said = if version == latest { "acme:latest\n".into() } else { format!("at {latest}") };
        push(version, "").says(&said);
        assert_eq!(
            [version_at(&version.replace('+', "_")), version_at("latest")],
            [version, latest]
        );
    }
    push("1.0.0", ":latest");
    assert_eq!(version_at("latest"), "1.0.0");
}

#[test]
fn a_latest_that_another_tool_pushed_is_read_or_else_left_alone() {
    let theirs = acme("2.0.0", "");
    let manifest = json!({
        "config": { "mediaType": "application/vnd.wasm.config.v0+json", "digest": "sha256:0" },
        "layers": [{ "mediaType": "application/wasm", "digest": format!("sha256:{}", sha256(&theirs)) }],
    });
    for (status, latest, why) in [
        (200, manifest.to_string(), "stays at 2.0.0"),
        (200, "<html>".into(), "could not be read: it is not a Wasm artifact"),
        (503, String::new(), "could not be read: the registry answered 503"),
    ] {
        let theirs = theirs.clone();
        let server = HttpServer::start(move |request| {
            match (request.method.as_str(), request.target.ends_with("/latest")) {
                ("GET", true) => HttpResponse::new(status, latest.clone()),
                ("GET", false) => HttpResponse::new(200, theirs.clone()),
                ("POST", _) => HttpResponse::new(202, "").header("location", "/upload"),
                (_, is_latest) => HttpResponse::new(if is_latest { 400 } else { 201 }, ""),
            }
        });
        let author = User::new();
        author.write("acme.wasm", acme("1.0.0", ""));
        let push = format!("push acme.wasm oci://{}/team/acme", server.address());
        author.plugin(&push).ok().says("acme:1.0.0\n").says(why);
    }
}
