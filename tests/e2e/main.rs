//! End-to-end tests of the real executable, one file per topic. `support` shows how to write one.

mod acp;
mod client;
mod contract;
mod conventions;
mod decisions;
mod delivery;
mod demo;
mod doctor;
mod embedding;
mod formats;
mod goal;
mod identity;
mod manual;
mod notify;
mod promises;
mod proof;
mod reviews;
mod service;
mod settings;
mod spine;
mod steering;
mod support;
mod unattended;
mod upgrade;
mod views;
mod workspaces;
