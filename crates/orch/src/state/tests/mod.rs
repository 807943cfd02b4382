//! Tests that drive the real [`State::handle`](super::State::handle), with a model of git, agents
//! and checks in place of the jobs.

mod decisions;
mod engine;
mod invariants;
mod pull_request;
mod repo;
mod scenarios;
mod simulation;
mod take_out;
mod world;
