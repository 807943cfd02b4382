//! A team's own ways: its settings file, its hooks, its commit messages and its folders.

mod advice;
mod commits;
mod team_file;
