//! The commands that talk to the supervisor, and the TUI.
