//! Layered settings, each with its origin.
