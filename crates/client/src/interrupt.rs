//! Ctrl-C and SIGTERM.

use std::io;

use tokio::signal;

use crate::{CommandError, Exit};

/// Once this is created, an interrupt no longer ends the process, and is received here instead.
pub struct Interrupts {
    #[cfg(unix)]
    signals: [signal::unix::Signal; 2],
    #[cfg(windows)]
    signals: (signal::windows::CtrlC, signal::windows::CtrlBreak),
}

impl Interrupts {
    /// Catches them from now on.
    #[cfg(unix)]
    pub fn catch() -> io::Result<Self> {
        use signal::unix::{SignalKind, signal};
        Ok(Self { signals: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    /// Catches them from now on.
    #[cfg(windows)]
    pub fn catch() -> io::Result<Self> {
        Ok(Self { signals: (signal::windows::ctrl_c()?, signal::windows::ctrl_break()?) })
    }

    /// The result of `work`, or `None` if an interrupt comes first.
    pub async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        #[cfg(unix)]
        let [first, second] = &mut self.signals;
        #[cfg(windows)]
        let (first, second) = &mut self.signals;
        tokio::select! {
            biased;
            _ = first.recv() => None,
            _ = second.recv() => None,
            done = work => Some(done),
        }
    }
}

/// Catches SIGHUP from now on. The future resolves when one arrives.
pub(crate) fn sighup() -> io::Result<impl Future<Output = Option<()>>> {
    #[cfg(unix)]
    let mut signal = signal::unix::signal(signal::unix::SignalKind::hangup())?;
    #[cfg(windows)]
    let mut signal = signal::windows::ctrl_close()?;
    Ok(async move { signal.recv().await })
}

/// Runs a command that needs no clean-up after an interrupt.
pub(crate) async fn interruptible(
    command: impl Future<Output = Result<Exit, CommandError>>,
) -> Result<Exit, CommandError> {
    Interrupts::catch()?.unless(command).await.unwrap_or(Ok(Exit::Interrupted))
}
