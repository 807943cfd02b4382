//! End-to-end tests of the real executable, one file per topic. `support` shows how to write one.

mod settings;
mod support;
