//! `plugin` and its subcommands.

use triumvir_testkit::{HttpResponse, HttpServer};

use super::*;

/// A world with the released plugins as files.
fn with_files() -> World {
    let world = World::new();
    for name in ["acme.wasm", "hand.wasm"] {
        world.write(name, fs::read(fixture("plugins/untracked").join(name)).unwrap());
    }
    world
}

#[test]
fn from_install_to_remove() {
    let world = with_files();
    let mut seen = Transcript::new(&world);
    seen.both("plugin list").both("plugin inspect hand.wasm").run("plugin install hand.wasm");
    seen.run("plugin install hand.wasm --yes").run("plugin install acme.wasm --yes --json");
    seen.note("triumvir.lock", &fs::read_to_string(world.repo.join("triumvir.lock")).unwrap());
    seen.both("plugin list").both("plugin update").both("plugin sync");
    seen.run("plugin remove hand").run("plugin remove hand");
    fs::remove_dir_all(world.home.join(".local/share/triumvir")).unwrap();
    seen.both("plugin list").run("dispatch acme --task Hello").run("plugin sync");
    seen.run("plugin sync --yes").run("plugin remove acme --json").check("plugin-install");
}

#[test]
fn refusals() {
    let world = with_files();
    let (zeros, acme) = ("0".repeat(64), fs::read(world.repo.join("acme.wasm")).unwrap());
    let newer = regex::bytes::Regex::new(r"(triumvir:agent/[a-z]+)@0\.1\.0").unwrap();
    world.write("newer.wasm", newer.replace_all(&acme, b"$1@0.9.0")).write("text.wasm", "Hello");
    let mut seen = Transcript::new(&world);
    for source in ["missing.wasm", "text.wasm", "newer.wasm"] {
        seen.run(&format!("plugin install {source} --yes"));
    }
    seen.run(&format!("plugin install acme.wasm --yes --sha256 {zeros}"));
    seen.run(&format!("plugin install acme.wasm --yes --publisher ed25519:{zeros}"));
    seen.run("plugin inspect absent").run("plugin update absent");
    for lock in ["version = 999\n", "noise"] {
        world.write("triumvir.lock", lock);
        seen.note("triumvir.lock", lock).run("plugin sync");
    }
    seen.check("plugin-refusals");
}

#[test]
fn authoring() {
    let world = with_files();
    let registry = HttpServer::start(|request| match request.method.as_str() {
        _ if request.target.contains("/closed/") => HttpResponse::new(403, ""),
        "POST" => HttpResponse::new(202, "").header("location", "/upload"),
        "PUT" => HttpResponse::new(201, ""),
        _ => HttpResponse::new(404, ""),
    });
    let mut seen = Transcript::new(&world);
    seen.run("plugin new leaks --lang rust --role reviewer");
    seen.run("plugin new leaks --lang rust --role reviewer");
    seen.run("plugin new snake --lang python --role worker --json");
    seen.run("plugin new script --lang js --role implementer");
    seen.run("plugin new other --lang js --role nobody");
    seen.run("plugin build tests").run("plugin test leaks").both("plugin test acme.wasm");
    seen.run("plugin test hand.wasm --offline --yes --set script=trap");
    let at = registry.address();
    seen.both(&format!("plugin push acme.wasm oci://{at}/open/acme"));
    seen.run(&format!("plugin push acme.wasm oci://{at}/closed/acme"));
    seen.run(&format!("plugin install oci://{at}/open/absent --yes"));
    seen.run("plugin sign hand.wasm --key ../key.pem");
    seen.run("plugin sign hand.wasm --key ../key.pem --new-key");
    seen.run("plugin sign hand.wasm --key ../key.pem --json").check("plugin-authoring");
}
