//! The supervisor's protocol: versioned messages, socket discovery and framing.

mod message;

pub use message::{Ask, Request, Response};
