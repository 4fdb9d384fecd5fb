//! What a step on a worker must ask of the process that owns the iteration.

use futures_util::future::BoxFuture;

use super::Session;
use crate::{
    error::Result,
    events::{Answer, Steer, Usage},
};

pub trait Coordinator: Send + Sync {
    /// Reserves a model call in the iteration's budget, and gives the tokens that its reply may have.
    fn reserve<'a>(&'a self, session: &'a Session, worst: Usage) -> BoxFuture<'a, Result<u64>>;

    /// All that the caller has said to the step's task.
    fn steers<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Result<Vec<Steer>>>;

    /// Has the call served that was recorded last, which is one to the team.
    fn serve<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Result<Answer>>;

    /// Has what the step has done so far recorded.
    fn record<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Result<()>>;
}
