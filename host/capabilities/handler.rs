//! Takes a call to its capability. Runs, replays and a worker's coordinator all come through
//! here, so this is the one place where a grant is checked.

use futures_util::future::BoxFuture;

use super::{
    ALL,
    capability::{Caller, Capability, Effect, Served},
};
use crate::{
    error::{Error, Result},
    events::{Answer, Bill, Call, Fault, Usage},
    registry::Descriptor,
    runtime::Linker,
    session::Stopping,
    text,
};

/// A capability, without its type.
pub struct Entry {
    pub about: Descriptor,
    pub link: fn(&mut Linker) -> wasmtime::Result<()>,
    start: fn() -> Box<dyn Handler>,
    #[cfg(test)]
    pub schema: fn() -> schemars::Schema,
}

impl Entry {
    pub const fn of<C: Capability>() -> Self {
        Self {
            about: C::ABOUT,
            link: C::link,
            start: || Box::<C>::default(),
            #[cfg(test)]
            schema: || schemars::schema_for!(C::Call),
        }
    }
}

/// The state of each capability that one dispatch has called.
#[derive(Default)]
pub struct Handlers([Option<Box<dyn Handler>>; ALL.len()]);

impl Handlers {
    pub async fn end(&mut self, at: &Caller<'_>) -> Stopping<()> {
        for handler in self.0.iter_mut().flatten() {
            handler.end(at).await?;
        }
        Ok(())
    }

    /// Only a damaged log or a worker can bring a call that no capability knows.
    pub fn take(&mut self, call: &Call) -> Result<Box<dyn Pending + '_>> {
        let (interface, _) = call.name().split_once('.').unwrap_or_default();
        let found = ALL.iter().zip(&mut self.0).find(|it| it.0.about.interface == interface);
        let taken = found.and_then(|(it, state)| state.get_or_insert_with(it.start).take(call));
        taken.ok_or_else(|| {
            let name = text::short(call.name(), 80);
            Error::unexpected(format!("no capability has the call `{name}`"))
        })
    }
}

/// A call that is not understood counts as one that changes files.
pub fn effect(call: &Call) -> Effect {
    Handlers::default().take(call).map_or(Effect::Files, |pending| pending.effect())
}

/// A call in the hands of its capability. The methods are those of [`Capability`].
pub trait Pending: Send {
    /// The call as it is logged.
    fn call(&self) -> &Call;
    fn effect(&self) -> Effect;
    fn allows(&self, at: &Caller) -> Result<(), Fault>;
    fn prepare<'a>(&'a mut self, at: &'a mut Caller) -> BoxFuture<'a, Stopping<()>>;
    fn serve<'a>(self: Box<Self>, at: &'a mut Caller) -> BoxFuture<'a, Stopping<Served>>
    where
        Self: 'a;
    fn recall(self: Box<Self>, at: &Caller, answer: &Answer);
    fn bill(&self, at: &Caller, answer: &Answer, usage: Option<Usage>) -> Option<Bill>;
}

trait Handler: Send + Sync {
    fn take(&mut self, call: &Call) -> Option<Box<dyn Pending + '_>>;
    fn end<'a>(&'a mut self, at: &'a Caller) -> BoxFuture<'a, Stopping<()>>;
}

impl<C: Capability> Handler for C {
    fn take(&mut self, stored: &Call) -> Option<Box<dyn Pending + '_>> {
        let mut call = stored.read()?;
        let stored = if self.abridge(&mut call) { Call::new(&call) } else { stored.clone() };
        Some(Box::new(Taken { state: self, call, stored }))
    }

    fn end<'a>(&'a mut self, at: &'a Caller) -> BoxFuture<'a, Stopping<()>> {
        Box::pin(Capability::end(self, at))
    }
}

struct Taken<'s, C: Capability> {
    state: &'s mut C,
    call: C::Call,
    stored: Call,
}

impl<C: Capability> Pending for Taken<'_, C> {
    fn call(&self) -> &Call {
        &self.stored
    }

    fn effect(&self) -> Effect {
        C::effect(&self.call)
    }

    fn allows(&self, at: &Caller) -> Result<(), Fault> {
        C::allows(at, &self.call)?;
        match C::ABOUT.is_open_to(&at.agent.grant) {
            true => Ok(()),
            false => Err(Fault::Denied(C::denial(at.agent, self.stored.name()))),
        }
    }

    fn prepare<'a>(&'a mut self, at: &'a mut Caller) -> BoxFuture<'a, Stopping<()>> {
        Box::pin(async move {
            if self.allows(at).is_ok() { self.state.prepare(at).await } else { Ok(()) }
        })
    }

    fn serve<'a>(self: Box<Self>, at: &'a mut Caller) -> BoxFuture<'a, Stopping<Served>>
    where
        Self: 'a,
    {
        Box::pin(async move {
            let session = at.session;
            match (self.allows(at), self.effect(), &session.resources.coordinator) {
                (Err(fault), ..) => Ok(Answer::Fault(fault).into()),
                (_, Effect::Team, Some(coordinator)) => {
                    Ok(coordinator.serve(session).await?.into())
                }
                _ => self.state.serve(at, self.call).await,
            }
        })
    }

    fn recall(self: Box<Self>, at: &Caller, answer: &Answer) {
        if !matches!(answer, Answer::Fault(_)) {
            self.state.recall(at, self.call, answer);
        }
    }

    fn bill(&self, at: &Caller, answer: &Answer, usage: Option<Usage>) -> Option<Bill> {
        C::bill(at.agent, &self.call, answer, usage)
    }
}
