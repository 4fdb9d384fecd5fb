//! One fresh instance of a component, run from one host call to the next.

use std::{
    future::poll_fn,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use wasmtime::Store;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

use super::{
    Compiled, convert,
    limiter::{Breach, Limiter},
    state::{Exchange, GuestState},
    wasi::{HANDLES, Wasi},
};
use crate::{
    config::{Limits, seconds},
    events::{Answer, Call, Carrier, Cause, Grant, Report},
    text,
};

/// The most that the host copies out of a guest for one call, or for its report.
const COPY_BYTES: usize = 32 << 20;
const OUTPUT_BYTES: usize = 1 << 20;
const ERROR_BYTES: usize = 4_000;

pub enum Turn {
    Call(Call),
    Ended(Result<Report, Failure>),
}

/// Why a guest gave no report.
#[derive(Debug, thiserror::Error)]
#[error("{says}")]
pub struct Failure {
    pub cause: Cause,
    pub says: String,
}

impl Failure {
    pub fn new(cause: Cause, says: String) -> Self {
        Self { cause, says }
    }

    pub fn limit(says: String) -> Self {
        Self::new(Cause::Limit, says)
    }
}

/// Dropping it ends the guest, wherever it is.
pub struct Guest {
    running: BoxFuture<'static, Result<Report, Failure>>,
    exchange: Arc<Mutex<Exchange>>,
    output: MemoryOutputPipe,
    computed: Duration,
    compute_seconds: u64,
}

impl Guest {
    /// `started` is the time of the `dispatched` event, which fixes the guest's clocks.
    pub fn start(compiled: &Compiled, carrier: &Carrier, limits: &Limits, started: i64) -> Self {
        let (exchange, output) = (Arc::default(), MemoryOutputPipe::new(OUTPUT_BYTES));
        let state = GuestState {
            exchange: Arc::clone(&exchange),
            limiter: Limiter::new(limits.memory_mb),
            wasi: Wasi::new(started, output.clone(), carrier.grant.has(Grant::READ)),
        };
        let (compiled, carrier) = (compiled.clone(), convert::carrier(carrier));
        let running = Box::pin(async move {
            let (component, _place) = compiled.place().map_err(trapped)?;
            let mut store = Store::new(component.engine(), state);
            store.limiter(|state| &mut state.limiter);
            store.set_hostcall_fuel(COPY_BYTES);
            store.set_max_component_handles(HANDLES);
            store.set_epoch_deadline(1);
            store.epoch_deadline_async_yield_and_update(1);
            let agent = component.instantiate_async(&mut store).await.map_err(trapped)?;
            let answer = agent.call_run(&mut store, &carrier).await.map_err(trapped)?;
            store.data_mut().save().await;
            let no_verdict =
                |why| Failure::new(Cause::NoVerdict, format!("it gave no verdict: {why}"));
            convert::report(answer.map_err(no_verdict)?).map_err(Failure::limit)
        });
        let compute_seconds = limits.compute_seconds;
        Self { running, exchange, output, computed: Duration::ZERO, compute_seconds }
    }

    /// Hands over the answer to the last call, and runs the guest up to its next.
    pub async fn next(&mut self, answer: Option<Answer>) -> Turn {
        self.exchange.lock().answer = answer;
        poll_fn(|context| {
            let began = Instant::now();
            let polled = self.running.as_mut().poll(context);
            self.computed += began.elapsed();
            let ended = match polled {
                Poll::Ready(ended) => ended,
                Poll::Pending if self.computed > seconds(self.compute_seconds) => {
                    let limit = format!("{} s (limits.compute_seconds)", self.compute_seconds);
                    let says = format!("it computed for longer than the limit of {limit}");
                    Err(Failure::new(Cause::Timeout, says))
                }
                Poll::Pending => {
                    let mut exchange = self.exchange.lock();
                    match (exchange.unsaved.take(), exchange.call.take()) {
                        (Some(why), _) => Err(Failure::limit(why)),
                        (None, Some(call)) => return Poll::Ready(Turn::Call(call)),
                        (None, None) => return Poll::Pending,
                    }
                }
            };
            let with_output = |it: Failure| Failure { says: self.with_output(&it.says), ..it };
            Poll::Ready(Turn::Ended(ended.map_err(with_output)))
        })
        .await
    }

    /// What the guest wrote to its standard output and error.
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.output.contents()).into_owned()
    }

    /// A panic's message or a traceback is only in the output.
    fn with_output(&self, why: &str) -> String {
        let (why, printed) = (text::head_and_tail(why, ERROR_BYTES), self.printed());
        match printed.trim() {
            "" => why,
            printed => format!("{why}\nIt printed:\n{}", text::head_and_tail(printed, ERROR_BYTES)),
        }
    }
}

fn trapped(error: wasmtime::Error) -> Failure {
    let cause = error.root_cause();
    let words = cause.to_string();
    // Wasmtime has no types for these two.
    Failure::limit(if words.contains("fuel") {
        format!("it passed the limit of {} MiB for one call or report", COPY_BYTES >> 20)
    } else if words.contains("no free keys") || words.contains("handle limit") {
        format!("it passed the limit of {HANDLES} open handles")
    } else if cause.is::<Breach>() {
        words
    } else {
        return Failure::new(Cause::Trap, format!("it trapped: {words}"));
    })
}
