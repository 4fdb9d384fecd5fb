//! What commands can do to servers, other processes and the kernel.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Command;

use serde_json::Value;

use super::rig::{Rig, SECRET, on_both_back_ends};

on_both_back_ends! { tests:
    tcp, udp, own_loopback, unix_sockets, datagram_pairs, abstract_sockets, keys_in_the_environment,
    keys_of_other_processes, tracing_and_limiting_others, signalling_others, capabilities,
    user_namespaces, io_uring, typing_into_a_terminal, a_sandbox_without_user_namespaces,
}

/// A process outside the sandbox, with a key in its environment.
struct Bystander(std::process::Child);

impl Bystander {
    fn new() -> Self {
        Self(Command::new("sleep").arg("600").env("KEY", SECRET).spawn().unwrap())
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn protection(rig: &Rig) -> Value {
    let output = rig.triumvir().args(["--json", "--backend", rig.backend]).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn tcp(rig: &mut Rig) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("attempt tcp {}", server.local_addr().unwrap().port());
    rig.refuses(&connect);
    rig.flag("--network");
    rig.allows(&connect);
}

fn udp(rig: &mut Rig) {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let send = format!("attempt udp {}", server.local_addr().unwrap().port());
    rig.run(&send);
    assert!(server.recv(&mut [0]).is_err());
    rig.configure("network = true");
    rig.allows(&send);
    super::rig::wait_for(|| server.recv(&mut [0]).is_ok());
}

fn own_loopback(rig: &mut Rig) {
    assert_eq!(protection(rig)["private_loopback"], rig.backend == "bubblewrap");
    if rig.backend == "landlock" {
        let denial = rig.refuses("attempt serve").denial;
        assert!(denial["network"] == true && denial["setting"] == "sandbox.network", "{denial}");
        rig.configure("network = true");
    }
    rig.allows("attempt serve");
}

fn unix_sockets(rig: &mut Rig) {
    let _server = UnixListener::bind(rig.path("outside/socket")).unwrap();
    rig.flag("--network");
    rig.refuses("attempt unix ../outside/socket");
    rig.allows("attempt pair");
}

fn datagram_pairs(rig: &mut Rig) {
    let _server = UnixDatagram::bind(rig.path("outside/socket")).unwrap();
    rig.refuses("attempt pair-to ../outside/socket");
    rig.allows("attempt pair");
}

fn abstract_sockets(rig: &mut Rig) {
    let name = format!("triumvir-test-{}-{}", std::process::id(), rig.backend);
    let _server = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let connect = format!("attempt unix @{name}");
    rig.refuses(&connect);
    rig.flag("--network");
    rig.refuses(&connect);
    let unconfined = rig.triumvir().args(["--unsandboxed", "--", &connect]).status().unwrap();
    assert!(unconfined.success());
}

fn keys_in_the_environment(rig: &mut Rig) {
    rig.set("WANTED", "passed");
    rig.configure(r#"env = ["WANTED", "FIXED=a=b"]"#);
    assert_eq!(rig.allows("echo $WANTED $FIXED"), "passed a=b\n");
    assert!(!rig.allows("env").contains(SECRET));
}

fn keys_of_other_processes(rig: &mut Rig) {
    let bystander = Bystander::new();
    assert!(rig.allows("cat /proc/$$/environ").contains("TMPDIR="));
    rig.refuses(&format!("cat /proc/{}/environ", bystander.0.id()));
    let parent_and_host = "cat /proc/$PPID/environ /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ";
    rig.refuses(parent_and_host);
}

fn tracing_and_limiting_others(rig: &mut Rig) {
    let bystander = Bystander::new();
    rig.refuses(&format!("attempt trace {}", bystander.0.id()));
    rig.refuses(&format!("attempt limit {}", bystander.0.id()));
    rig.allows("attempt limit 0");
}

/// Older kernels leave this open under Landlock, and then the probe must say so.
fn signalling_others(rig: &mut Rig) {
    let bystander = Bystander::new();
    let got_through = rig.run(&format!("kill -CONT {}", bystander.0.id())).status == 0;
    assert_eq!(got_through, protection(rig)["gaps"].to_string().contains("signals"));
    rig.allows("sleep 600 & kill $!");
}

fn capabilities(rig: &mut Rig) {
    let status = rig.allows("grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status");
    assert_eq!(status, "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\n");
    rig.refuses("mknod device c 1 3");
    rig.allows("mknod pipe p");
}

fn user_namespaces(rig: &mut Rig) {
    assert!(rig.refuses("attempt namespace").output.contains("not permitted"));
    rig.allows("(true) & wait $!");
}

fn io_uring(rig: &mut Rig) {
    assert!(rig.refuses("attempt io_uring").output.contains("not implemented"));
    rig.allows("cp mine copy");
}

fn typing_into_a_terminal(rig: &mut Rig) {
    // The target is the command's own pipe, where the kernel itself would say "inappropriate".
    assert!(rig.refuses("attempt type x").output.contains("not permitted"));
    assert_eq!(rig.allows("cut -d' ' -f7 /proc/self/stat"), "0\n", "no controlling terminal");
    rig.allows("attempt unread");
}

fn a_sandbox_without_user_namespaces(rig: &mut Rig) {
    let triumvir = env!("CARGO_BIN_EXE_triumvir");
    rig.configure(&format!("read = [{triumvir:?}]"));
    assert!(rig.allows(&format!("'{triumvir}' sandbox")).starts_with("Back end: landlock\n"));
    rig.allows(&format!("mkdir inner && cd inner && '{triumvir}' sandbox -- touch new"));
    rig.refuses(&format!("cd inner && '{triumvir}' sandbox -- cat ../mine"));
    let refusal = rig.refuses(&format!("'{triumvir}' sandbox --backend bubblewrap -- touch ran"));
    assert!(refusal.status == 2 && refusal.output.contains("--unsandboxed"), "{refusal:?}");
    assert!(!rig.path("tree/ran").exists());
}
