//! What a running child yields: output, and then how it ended.

/// What [`Child::next`](crate::Child::next) gives.
#[derive(Debug, PartialEq, Eq)]
pub enum Next<'a> {
    /// Some of what the tree printed; never empty.
    Output(Stream, &'a [u8]),
    /// It is to end, and its stdin is an open pipe, by which it can be told so. It gets its signal
    /// once that is closed, or after two seconds.
    Stopping,
    /// All output has been given and the whole tree has gone. Further calls repeat this.
    Ended(Ending),
}

/// How a child ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By itself, with this code.
    Exited(i32),
    /// By this signal, which was not ours.
    Signalled(i32),
    /// By [`Child::stop`](crate::Child::stop).
    Stopped,
    /// It did not exit after [`Child::finished`](crate::Child::finished).
    Lingered,
    /// It ran for its whole `timeout`.
    TimedOut,
    /// It made no progress, did no work and had no tool open for its `stall_timeout`.
    Stalled,
    /// A process waited for terminal input, and was killed without an answer.
    Prompted {
        /// The last line printed before that, without escapes. It may be empty, or hold a secret.
        prompt: String,
    },
}

/// Where some output came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Its stdout, when that is separate from its terminal.
    Stdout,
    /// Its terminal: stderr, `/dev/tty`, and stdout with [`Stdout::Pty`](crate::Stdout::Pty).
    Terminal,
}
