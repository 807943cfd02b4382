//! Ralph's SQLite database: schema, migrations and typed queries. All SQL is in this crate.

mod backup;
mod changes;
mod database;
mod documents;
mod error;
mod events;
mod json;
mod plans;
mod projects;
#[cfg(test)]
mod tests;

pub use changes::{Changes, PlanChange};
pub use database::Store;
pub use error::StoreError;
pub use events::Counters;
pub use plans::PlanEntry;
pub use projects::{Fingerprint, KnownProject};
