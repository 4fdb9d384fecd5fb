//! What the host keeps for one guest, and how a host function hands its call over.

use std::{future::poll_fn, sync::Arc, task::Poll};

use parking_lot::Mutex;
use serde::Serialize;

use super::{limiter::Limiter, wasi::Wasi};
use crate::{
    events::{Answer, Call, FileCall},
    text,
};

#[derive(Default)]
pub(super) struct Exchange {
    pub call: Option<Call>,
    pub answer: Option<Answer>,
    /// Why a file could not be saved. That ends the guest, which waits.
    pub unsaved: Option<String>,
}

/// The store's data.
pub struct GuestState {
    pub(super) exchange: Arc<Mutex<Exchange>>,
    pub(super) limiter: Limiter,
    pub(super) wasi: Wasi,
}

impl GuestState {
    /// Suspends the guest until `Guest::next` brings the answer, which is also what polls this.
    pub async fn ask<T: Serialize>(&mut self, call: T) -> Answer {
        let call = Call::new(call);
        self.save().await;
        self.exchange(call).await
    }

    /// Writes the files that the guest has changed through WASI, so that its next call sees them.
    /// It has been told that those changes succeeded, so it ends if one does not.
    pub(super) async fn save(&mut self) {
        for (path, contents) in self.wasi.unsaved() {
            let write = FileCall::Write { path: path.clone(), contents: contents.into() };
            if let Answer::Fault(fault) = self.exchange(Call::new(write)).await {
                let says = format!("it could not save `{}`: {fault}", text::short(&path, 200));
                self.exchange.lock().unsaved = Some(says);
                std::future::pending().await
            }
        }
    }

    fn exchange(&self, call: Call) -> impl Future<Output = Answer> + use<> {
        let exchange = Arc::clone(&self.exchange);
        exchange.lock().call = Some(call);
        poll_fn(move |_| exchange.lock().answer.take().map_or(Poll::Pending, Poll::Ready))
    }
}
