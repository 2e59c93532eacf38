//! Seeded property tests: the engine against a plain interpreter, and arithmetic against oracles.

mod accuracy;
mod alu;
mod builder;
mod matrix;
mod memory;
mod operations;
mod programs;
mod rounding;
mod tiers;
mod warps;
