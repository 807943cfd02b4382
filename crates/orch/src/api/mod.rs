//! What other programs call. A handle does its own git and database reading, and asks the
//! dispatcher only for what must be decided in order.

mod act;
mod builder;
mod diff;
mod documents;
mod draft;
mod engine;
mod find;
mod logs;
mod overview;
mod project;
mod pull_request;
mod read;
mod resume;
mod streams;
mod submit;
mod trial;
mod verify;
mod worker_trial;

pub use self::builder::Builder;
pub use self::engine::Engine;
pub use self::logs::Log;
pub use self::overview::{OverviewUpdate, OverviewUpdates};
pub use self::project::ProjectHandle;
pub use self::pull_request::Followed;
pub use self::read::read_plan;
pub use self::streams::{Events, Updates};
pub use self::submit::{preflight, team_file};
pub use self::trial::{Trial, TriedCheck, try_workspace};
pub use self::verify::{Verified, verify};
pub use self::worker_trial::{TriedAgent, TriedWorker};
