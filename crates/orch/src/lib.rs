//! Drives a plan through coding agents, and lands only work that it has checked.
