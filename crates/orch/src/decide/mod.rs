//! The engine's decisions, as functions of plain data: no clock, process or database.

pub(crate) mod discovery;
pub(crate) mod graph;
pub(crate) mod lookup;
pub(crate) mod queue;
pub(crate) mod reaction;
pub(crate) mod reimport;
pub(crate) mod rounds;
pub(crate) mod selection;
#[cfg(test)]
mod simulation;
pub(crate) mod standing;
