//! What a worker that is broken or hostile may send.
