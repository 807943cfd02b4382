//! Turns a request into an agent's command, and its output into neutral events.
