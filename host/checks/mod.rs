//! The evidence that the host gathers itself.

mod baseline;
mod proofs;
mod suite;
