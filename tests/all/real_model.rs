//! A run against a real model server. A small model codes badly, so what is checked is the
//! protocol: the run may stop, but only for a true reason.

use crate::world::World;

#[test]
#[ignore = "needs a running llama-server: cargo xtask llama URL"]
fn llama_cpp_over_each_api() {
    let url = std::env::var("LLAMA_URL").expect("LLAMA_URL is set by `cargo xtask llama`");
    for api in ["openai", "anthropic", "openai-responses"] {
        let world = World::new();
        world.configure(&format!(
            "[models.default]\napi = '{api}'\nname = 'local'\nurl = '{url}/v1'\nmax_output_tokens = 128\n\
             stall_seconds = 1200\n[limits]\nsteps = 4"
        ));
        let ran = world
            .plan(&["Create the file hello.txt, holding the word hello."])
            .run("run plan.md --json");
        let (report, total) = (ran.json(), &world.stats("plan")["total"]);
        println!("{api}: {} {}\n{total}\n{}", report["status"], report["blocked"], ran.err);

        let stop = &report["blocked"];
        let no_verdict = stop["says"].as_str().is_some_and(|says| says.contains("gave no verdict"));
        assert!(stop["reason"] != "infra" || no_verdict, "a protocol error: {stop}");
        assert!(total["steps"].as_u64() > Some(1) && total["tokens"]["output"].as_u64() > Some(0));
    }
}
