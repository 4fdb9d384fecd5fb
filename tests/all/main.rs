//! Tests of the real binary, in one executable because linking wasmtime is slow.

mod ladder;
mod merge;
mod plugins;
mod sandbox;
mod world;
