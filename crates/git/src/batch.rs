//! A long-lived git process, such as `cat-file --batch`, that serves one request at a time.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy, sink};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::command::{
    ChildGuard, GIT_TIMEOUT, Git, MAX_OUTPUT_BYTES, STDERR_TIMEOUT, failure, keep_tail, line,
};
use crate::disk::join;
use crate::error::{GitError, Result};
use crate::os::KILL_GRACE;

/// Git reads its configuration and time zone only at startup, so a process or a cached value is
/// replaced at this age.
pub(crate) const MAX_CONFIG_AGE: Duration = Duration::from_secs(300);

/// How long git has to finish a request whose caller is gone. Nearly all do, which saves a restart
/// and keeps signals away from a ref transaction.
const CANCEL_GRACE: Duration = Duration::from_millis(250);

/// How to find the end of a response.
#[derive(Clone, Copy)]
pub(crate) enum Framing {
    Lines(usize),
    Fields(usize),
    /// A header line, then as many bytes as it announces.
    Object,
}

/// Starts git at the first request. Git exits when its stdin closes: when this is dropped, or
/// when we die.
#[derive(Default)]
pub(crate) struct BatchProcess {
    process: Arc<Mutex<Option<Process>>>,
    /// Cancelled if the caller of the latest request dropped it.
    latest_request: std::sync::Mutex<CancellationToken>,
}

struct Process {
    name: &'static str,
    started: Instant,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    /// Yields git's exit status and the end of its stderr. Aborting it kills git.
    exit: JoinHandle<(io::Result<ExitStatus>, Vec<u8>)>,
}

impl BatchProcess {
    /// Sends one request and reads its response.
    ///
    /// If the future is dropped, git has [`CANCEL_GRACE`] to respond and is killed otherwise.
    /// Either way, the next request neither reads this one's response nor overtakes its effect.
    pub async fn request(
        &self,
        git: impl FnOnce() -> Git,
        request: Vec<u8>,
        framing: Framing,
    ) -> Result<Vec<u8>> {
        let mut slot = Arc::clone(&self.process).lock_owned().await;
        let process = match slot.take().filter(Process::is_usable) {
            Some(process) => process,
            None => Process::start(&git())?,
        };
        let cancel = CancellationToken::new();
        *self.latest_request() = cancel.clone();
        let cancel_on_drop = cancel.clone().drop_guard();
        let exchange = tokio::spawn(async move {
            let (process, response) = process.exchange(&request, framing, &cancel).await?;
            *slot = Some(process);
            Ok(response)
        });
        let response = join(exchange).await;
        cancel_on_drop.disarm();
        response
    }

    /// Waits until no dropped request can still take effect.
    pub async fn wait_for_cancelled(&self) {
        let is_cancelled = self.latest_request().is_cancelled();
        if is_cancelled {
            drop(self.process.lock().await);
        }
    }

    fn latest_request(&self) -> MutexGuard<'_, CancellationToken> {
        self.latest_request.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Process {
    fn start(git: &Git) -> Result<Self> {
        let mut guard =
            ChildGuard::new(git.spawn(Stdio::piped(), Stdio::piped(), Stdio::piped())?);
        let stdin = guard.child().stdin.take().expect("stdin is piped");
        let stdout = BufReader::new(guard.child().stdout.take().expect("stdout is piped"));
        let exit = tokio::spawn(async move {
            let mut stderr = Vec::new();
            keep_tail(guard.child().stderr.take(), &mut stderr).await;
            (guard.child().wait().await, stderr)
        });
        Ok(Self { name: git.name, started: Instant::now(), stdin, stdout, exit })
    }

    fn is_usable(&self) -> bool {
        !self.exit.is_finished() && self.started.elapsed() < MAX_CONFIG_AGE
    }

    async fn exchange(
        mut self,
        request: &[u8],
        framing: Framing,
        cancel: &CancellationToken,
    ) -> Result<(Self, Vec<u8>)> {
        let io = async {
            tokio::try_join!(self.stdin.write_all(request), read(&mut self.stdout, framing))
        };
        let grace_over = async {
            cancel.cancelled().await;
            sleep(CANCEL_GRACE).await;
        };
        let response = tokio::select! {
            biased;
            response = timeout(GIT_TIMEOUT, io) => response.ok(),
            () = grace_over => None,
        };
        match response {
            Some(Ok(((), response))) => Ok((self, response)),
            Some(Err(error)) => Err(self.into_error(error).await),
            None => {
                self.exit.abort();
                // Stdout closes when git is gone, and its lock files with it.
                _ = timeout(2 * KILL_GRACE, copy(&mut self.stdout, &mut sink())).await;
                Err(GitError::TimedOut { command: self.name, limit: GIT_TIMEOUT })
            }
        }
    }

    /// Ends git after a pipe has failed. Its stderr usually says more than `error` does.
    async fn into_error(mut self, error: io::Error) -> GitError {
        drop((self.stdin, self.stdout));
        let exit = timeout(STDERR_TIMEOUT, &mut self.exit).await;
        self.exit.abort();
        match exit {
            Ok(Ok((Ok(status), stderr))) if error.kind() != io::ErrorKind::FileTooLarge => {
                failure(self.name, status, &stderr)
            }
            _ => GitError::Failed { command: self.name, message: error.to_string() },
        }
    }
}

async fn read(stdout: &mut BufReader<ChildStdout>, framing: Framing) -> io::Result<Vec<u8>> {
    let (end, count) = match framing {
        Framing::Lines(count) => (b'\n', count),
        Framing::Fields(count) => (0, count),
        Framing::Object => (b'\n', 1),
    };
    let mut response = Vec::new();
    for _ in 0..count {
        if stdout.read_until(end, &mut response).await? == 0 || response.last() != Some(&end) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    if let Framing::Object = framing
        && let Some(Ok(size)) = line(&response).rsplit(' ').next().map(str::parse::<usize>)
    {
        if size > MAX_OUTPUT_BYTES {
            let message = format!("an object is larger than {} MB", MAX_OUTPUT_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let start = response.len();
        response.resize(start + size + 1, 0);
        stdout.read_exact(&mut response[start..]).await?;
        response.pop();
    }
    Ok(response)
}
