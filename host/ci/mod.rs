//! `review`: tests and reviews a change that is not trusted, and gives a verdict.

mod audit;
pub mod gate;

pub use audit::audit;
