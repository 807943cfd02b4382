//! Snapshots for Ralph's views, and all display policy.

mod snapshot;
mod update;

pub use snapshot::{Activity, PlanView, ProviderView, Snapshot, TaskView};
pub use update::Update;
