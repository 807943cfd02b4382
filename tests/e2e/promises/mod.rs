//! What scripts and later versions rely on: the JSON outputs, their schemas, and the database.

mod a2a_tasks;
mod releases;
mod scene;
mod schemas;
mod takeover;
