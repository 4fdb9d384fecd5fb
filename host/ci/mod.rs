//! `review`: tests and reviews a change that is not trusted, and gives a verdict.

mod audit;
pub mod gate;
mod testing;

pub use audit::audit;
