//! Installs one plugin by each route: an OCI registry, an HTTPS address and a file.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{Machine, expect};

/// The user `test` with the password `dummy`, for the registry and then for Docker.
const HTPASSWD: &str = "test:$2b$04$Jldxed5ulmzsuQwAsiqkIevCt6HFa/5a4KUmgrP1aB9OXpyMEbAem\n";
const LOGIN: &str = "dGVzdDpkdW1teQ==";

pub fn and_install(machine: &Machine) -> Result<()> {
    signatures_agree_with_openssl(machine)?;
    through_a_registry(machine, "python-agent")?;
    over_https(machine, "rust-reviewer")?;
    machine.sh("repo", "triumvir plugin install ../js-agent/js-agent.wasm --yes").map(drop)
}

/// Ed25519 is deterministic, so two programs must make the same signature from the same key.
fn signatures_agree_with_openssl(machine: &Machine) -> Result<()> {
    let sh = |script: &str| machine.sh("rust-reviewer", script);
    sh("openssl genpkey -algorithm ed25519 -out theirs.key")?;
    for (key, flag) in [("theirs.key", ""), ("ours.key", "--new-key")] {
        sh(&format!(
            "cp rust-reviewer.wasm s.wasm; triumvir plugin sign s.wasm --key {key} {flag}"
        ))?;
        sh(&format!("openssl pkeyutl -sign -rawin -inkey {key} -in rust-reviewer.wasm -out sig"))?;
        let signature = hex::encode(machine.read("rust-reviewer/sig")?);
        let signed = machine.read("rust-reviewer/s.wasm")?;
        ensure!(signed.ends_with(signature.as_bytes()), "OpenSSL signs otherwise with {key}");
    }
    Ok(())
}

fn through_a_registry(machine: &Machine, name: &str) -> Result<()> {
    let host = free_address()?;
    let settings = json!({
        "version": "0.1",
        "storage": { "inmemory": {} },
        "http": { "addr": host },
        "auth": { "htpasswd": { "realm": "test", "path": "htpasswd" } },
    });
    machine.write("registry.yml", &settings.to_string())?;
    machine.write("htpasswd", HTPASSWD)?;
    let _registry = Server::start(machine, "docker-registry serve registry.yml", &host)?;

    let push = format!("triumvir plugin push {name}.wasm oci://{host}/team/{name}");
    expect(&machine.exits(2, name, &push)?, "docker login")?;
    let login = json!({ "auths": { &host: { "auth": LOGIN } } });
    machine.write("docker/config.json", &login.to_string())?;
    machine.sh(name, &push)?;
    let install = format!("triumvir plugin install oci://{host}/team/{name}:0.1.0 --yes");
    expect(&machine.sh("repo", &install)?, "publisher: ed25519:")?;

    // As a CI runner would, with nothing installed.
    machine.sh("repo", "triumvir plugin list --export-consent > ../consent.toml")?;
    let sync = "XDG_DATA_HOME=$XDG_DATA_HOME-ci triumvir plugin sync --consent ../consent.toml";
    expect(&machine.sh("repo", sync)?, &format!("Installed {name}"))
}

fn over_https(machine: &Machine, name: &str) -> Result<()> {
    machine.sh(
        ".",
        "openssl req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.pem -subj /CN=test \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    )?;
    let host = free_address()?;
    let serve = format!("openssl s_server -WWW -accept {host} -key tls.key -cert tls.pem");
    let _server = Server::start(machine, &serve, &host)?;
    let install = format!("triumvir plugin install https://{host}/{name}/{name}.wasm --yes");
    expect(&machine.exits(2, "repo", &install)?, "invalid peer certificate")?;
    machine.sh("repo", &format!("SSL_CERT_FILE=../tls.pem {install}")).map(drop)
}

fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}

/// Runs until it is dropped.
struct Server(Child);

impl Server {
    fn start(machine: &Machine, program: &str, address: &str) -> Result<Self> {
        let mut command = machine.command(".", &format!("exec {program} 2> server.log"));
        let mut server = Self(command.stdout(Stdio::null()).spawn().context(program.to_owned())?);
        for _ in 0..1200 {
            if server.0.try_wait()?.is_some() {
                break;
            } else if TcpStream::connect(address).is_ok() {
                return Ok(server);
            }
            thread::sleep(Duration::from_millis(100));
        }
        bail!("`{program}` did not start:\n{}", machine.read_text("server.log")?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
