//! The desktop app, driven by its labels against the real executable, with shell scripts as agents.
//!
//! The executable must have been built with the feature `gui`; `.ci/run` has the commands.

mod buttons;
mod decisions;
mod fixture;
mod launching;
mod showing;
