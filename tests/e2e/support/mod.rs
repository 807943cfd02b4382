//! The harness. A test makes a [`World`], gives it a plan and a shell script for an agent, and
//! drives the real executable, supervisor, database and git in it.
//!
//! ```ignore
//! let world = World::new();
//! world.plan("- Greet `id: greet` `accept: test -f hello`");
//! world.agent("signal started; await go; touch hello");
//!
//! let run = world.spawn("run plan.md");
//! world.await_signal("started");
//! assert_eq!(world.states(), "greet=running");
//! world.signal("go");
//! run.finish().success().says("greet");
//! assert_eq!(world.landed(), ["greet"]);
//! ```
//!
//! | file | gives a world |
//! |---|---|
//! | `world.rs` | its directories, files, variables and settings |
//! | `agent.rs` | shell agents, what they were asked, and signals to and from them |
//! | `command.rs`, `running.rs`, `output.rs` | the executable: in the foreground, the background or a terminal |
//! | `status.rs` | `status --json` and events |
//! | `schema.rs` | the schemas in `docs/schemas`, to hold its JSON against |
//! | `git.rs` | git and `sh` in the checkout |
//! | `workers.rs` | remote workers; with `E2E_REMOTE=1` every repository has them |
//! | `process.rs` | its supervisor, and what is left running |
//!
//! Wait for a line, a signal or an event, never for a time. When a test fails, its world prints
//! every command with its output, the status, the events and the supervisor's log. With
//! `KEEP_WORLDS=1` a failed test's directory stays.

mod agent;
mod command;
mod git;
mod output;
mod process;
mod running;
mod schema;
mod status;
mod tests;
mod tools;
mod wait;
mod workers;
mod world;

pub use agent::Turn;
pub use command::BINARY;
pub use output::Output;
pub use process::send_signal;
pub use running::Running;
pub use rustix::process::Signal;
pub use schema::{assert_fits, schema, schema_faults};
pub use serde_json::{Value, json};
pub use wait::eventually;
pub use world::World;
