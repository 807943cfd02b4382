//! What Ralph must know of languages and test runners to tell whether a passing check means
//! anything. Nothing here does I/O.

mod runners;

pub use runners::{TestReader, TestRun, verbose};
