//! The page of `show --html` in Chromium: no script runs, and no request leaves it.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use triumvir_testkit::Answer;

use crate::world::{Ran, World, is_implementer, obedient};

/// Tries to get out of text, attributes, a `pre` and an SVG title.
const MARKUP: &str =
    "\"'></title></pre></svg><script>console.log(1)</script><img src=/leak onerror=console.log(2)>";
/// Blocks nothing, but makes Chromium log each script and each load.
const WATCH: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; report-uri /report";

/// Loads `page` from a server on loopback, and gives all that it did beyond being shown.
fn load(world: &World, page: String, flags: &[String]) -> Vec<String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, requests) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&requests);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.lock().unwrap().extend(head.into_iter().next());
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n\
                 Content-Security-Policy-Report-Only: {WATCH}\r\nContent-Length: {}\r\n\r\n{page}",
                page.len()
            );
        }
    });
    let mut chromium = world.program("chromium");
    chromium.args(["--headless", "--disable-gpu", "--hide-scrollbars", "--enable-logging=stderr"]);
    chromium.args([
        "--disable-background-networking",
        "--no-proxy-server",
        "--window-size=1200,1700",
    ]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    // Chromium does not start as root with its own sandbox.
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.env_remove("XDG_CACHE_HOME").args(flags).arg(format!("http://{address}/page"));
    let ran = Ran::from(chromium.output().expect("`chromium` on PATH")).exits(0);

    let mut done = requests.lock().unwrap().clone();
    assert_eq!(done.remove(0), "GET /page HTTP/1.1");
    done.extend(ran.err.lines().filter(|line| line.contains(":CONSOLE")).map(String::from));
    done
}

#[test]
#[ignore = "cargo xtask page"]
fn the_page_runs_no_script_and_fetches_nothing() {
    let (world, rejected) = (World::new(), AtomicBool::new(false));
    let _server = world.model(move |request| match request.first_user_text() {
        task if is_implementer(request) && task.contains("RUN: publish") => {
            Answer::finish("blocked", format!("Which registry? {MARKUP}")).with_text(MARKUP)
        }
        _ if request.offers("compliant") && !rejected.swap(true, Relaxed) => {
            Answer::finish("non_compliant", "The empty case is missing.")
        }
        _ => obedient(request),
    });
    world.write("markup.txt", MARKUP).commit("Add markup");
    let tasks = [
        ("parse", "Parse the input\nRUN: cat markup.txt | tee -a parse.txt", "[]"),
        ("check", "Check the fields\nRUN: echo check > check.txt", "['parse']"),
        ("markup", &format!("{MARKUP}\nRUN: touch \"<img src=x>\""), "['parse']"),
        ("publish", "Publish it\nRUN: publish", "['check', 'markup']"),
        ("announce", "Write the release note", "['publish']"),
    ];
    let tasks = tasks.map(|(id, text, needs)| {
        format!(
            "[[task]]\nid = '{id}'\nagent = 'implementer'\nneeds = {needs}\ntext = '''{text}'''\n"
        )
    });
    world.write("release.toml", tasks.concat()).run("run release.toml --jobs 2").exits(3);
    let page = world.run("show release --html").exits(0).out;

    // The page's own policy would hide a mistake in escaping, so it is tried without that too.
    let (policy, bare): (Vec<_>, Vec<_>) =
        page.split_inclusive('\n').partition(|line| line.contains("Content-Security-Policy"));
    assert_eq!(policy.len(), 1);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("page");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("page.html"), &page).unwrap();
    let opened = bare.concat().replace("<details id=\"dispatch-0\"", "<details open");
    for (name, scheme, page) in [("light", 1, page.clone()), ("dark", 0, opened)] {
        let flags = [
            format!("--screenshot={}/{name}.png", folder.display()),
            format!("--blink-settings=preferredColorScheme={scheme}"),
        ];
        assert_eq!(load(&world, page, &flags), [""; 0]);
    }
    let caught = load(&world, bare.concat() + MARKUP, &["--dump-dom".into()]).join("\n");
    assert!(
        caught.contains("GET /leak") && caught.contains("\"1\""),
        "unescaped markup went unseen: {caught}"
    );
    println!("The page and its screenshots are in {}", folder.display());
}
