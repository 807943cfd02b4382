//! End-to-end tests of the real executable, one file per topic. `support` shows how to write one.

mod client;
mod contract;
mod demo;
mod notify;
mod service;
mod settings;
mod support;
