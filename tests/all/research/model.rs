//! A scripted model that does each job of the pipeline.

use serde_json::{Value, json};
use triumvir_testkit::{Answer, Request};

pub const QUOTED: &str = "FIFO misses 12% more often than LRU on skewed traces";

/// Makes these calls and finishes. Where one is refused, it finishes in its next turn.
pub fn calls<const N: usize>(request: &Request, tool: &'static str, all: [Value; N]) -> Answer {
    let calls = all.into_iter().filter(|_| request.turn() == 0).map(|it| (tool, it));
    Answer::calls(calls.chain([("finish", json!({"status": "done", "summary": "That is all."}))]))
}

pub fn researcher(request: &Request) -> Answer {
    let (text, offers) = (request.first_user_text(), |tool| request.tool(tool).is_some());
    let hypothesis = |text, kind| json!({"hypothesis": text, "kind": kind, "drawn_from": "C1"});
    let experiment = |script: &str, prediction: &str| {
        let design = json!({"method": "It counts.", "script": script, "prediction": prediction});
        calls(request, "experiment", [design])
    };
    if offers("claim") && text.contains(QUOTED) {
        calls(
            request,
            "claim",
            [json!({"claim": "LRU beats FIFO under skew.", "quotation": QUOTED})],
        )
    } else if offers("hypothesis") {
        let all = [
            hypothesis("Doubling a cache never shrinks it.", "formal"),
            hypothesis("Ten keys have under 20 digits.", "empirical"),
            hypothesis("Ten keys have under 5 digits.", "empirical"),
            hypothesis("Caches are warm.", "empirical"),
        ];
        calls(request, "hypothesis", all)
    } else if offers("experiment") && !text.contains("for H1") {
        let count = "echo digits=$(seq 10 | tr -d '\\n' | wc -c)";
        match () {
            () if text.contains("for H2") => experiment(count, "digits < 20"),
            () if text.contains("for H3") => experiment(count, "digits < 5"),
            () => experiment("echo warmth=1; exit 7", "warmth > 0"),
        }
    } else if offers("point") {
        let points = [
            json!({"text": "Recency pays under skew.", "evidence": "C1 H3"}),
            json!({"text": "It is well known.", "evidence": "C99"}),
            json!({"text": "Knuth et al. agree.", "evidence": "C1"}),
        ];
        calls(request, "point", points)
    } else {
        Answer::success(request)
    }
}
