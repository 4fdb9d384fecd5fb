//! Tests of the real binary, in one executable because linking wasmtime is slow.

mod plugins;
mod sandbox;
