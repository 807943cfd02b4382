//! A long-lived git that answers one request after another.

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

use crate::command::{Git, LAST_WORDS, OUTPUT_LIMIT, Running, TIMEOUT, failure, keep_tail, line};
use crate::disk::join;
use crate::error::{GitError, Result};
use crate::os::KILL_GRACE;

/// Git reads its configuration and the time once, so what it told us goes stale.
pub(crate) const FRESH_FOR: Duration = Duration::from_secs(300);

/// How long git has to finish a request whose caller is gone. Nearly all do, which saves a restart
/// and keeps signals away from a ref transaction.
const CANCEL_GRACE: Duration = Duration::from_millis(250);

/// Where an answer ends.
#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Lines(usize),
    Fields(usize),
    /// A header line, then as many bytes as it announces.
    Object,
}

/// Starts git at the first request. Git exits when its stdin closes: when this is dropped, or
/// when we die.
#[derive(Default)]
pub(crate) struct Helper {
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

impl Helper {
    /// Sends one request and reads its response.
    ///
    /// If the future is dropped, git has [`CANCEL_GRACE`] to respond and is killed otherwise.
    /// Either way, the next request neither reads this one's response nor overtakes its effect.
    pub async fn request(
        &self,
        git: impl FnOnce() -> Git,
        request: Vec<u8>,
        answer: Answer,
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
            let (process, reply) = process.exchange(&request, answer, &cancel).await?;
            *slot = Some(process);
            Ok(reply)
        });
        let reply = join(exchange).await;
        cancel_on_drop.disarm();
        reply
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
        let mut running =
            Running::new(git.spawn(Stdio::piped(), Stdio::piped(), Stdio::piped())?);
        let stdin = running.child().stdin.take().expect("stdin is piped");
        let stdout = BufReader::new(running.child().stdout.take().expect("stdout is piped"));
        let exit = tokio::spawn(async move {
            let mut stderr = Vec::new();
            keep_tail(running.child().stderr.take(), &mut stderr).await;
            (running.child().wait().await, stderr)
        });
        Ok(Self { name: git.name, started: Instant::now(), stdin, stdout, exit })
    }

    fn is_usable(&self) -> bool {
        !self.exit.is_finished() && self.started.elapsed() < FRESH_FOR
    }

    async fn exchange(
        mut self,
        request: &[u8],
        answer: Answer,
        cancel: &CancellationToken,
    ) -> Result<(Self, Vec<u8>)> {
        let io = async {
            tokio::try_join!(self.stdin.write_all(request), read(&mut self.stdout, answer))
        };
        let grace_over = async {
            cancel.cancelled().await;
            sleep(CANCEL_GRACE).await;
        };
        let response = tokio::select! {
            biased;
            response = timeout(TIMEOUT, io) => response.ok(),
            () = grace_over => None,
        };
        match response {
            Some(Ok(((), reply))) => Ok((self, reply)),
            Some(Err(error)) => Err(self.explain(error).await),
            None => {
                self.exit.abort();
                // Stdout closes when git is gone, and its lock files with it.
                _ = timeout(2 * KILL_GRACE, copy(&mut self.stdout, &mut sink())).await;
                Err(GitError::TimedOut { command: self.name, limit: TIMEOUT })
            }
        }
    }

    /// Ends git after a pipe has failed. Its stderr usually says more than `error` does.
    async fn explain(mut self, error: io::Error) -> GitError {
        drop((self.stdin, self.stdout));
        let exit = timeout(LAST_WORDS, &mut self.exit).await;
        self.exit.abort();
        match exit {
            Ok(Ok((Ok(status), stderr))) if error.kind() != io::ErrorKind::FileTooLarge => {
                failure(self.name, status, &stderr)
            }
            _ => GitError::Failed { command: self.name, words: error.to_string() },
        }
    }
}

async fn read(stdout: &mut BufReader<ChildStdout>, answer: Answer) -> io::Result<Vec<u8>> {
    let (end, count) = match answer {
        Answer::Lines(count) => (b'\n', count),
        Answer::Fields(count) => (0, count),
        Answer::Object => (b'\n', 1),
    };
    let mut reply = Vec::new();
    for _ in 0..count {
        if stdout.read_until(end, &mut reply).await? == 0 || reply.last() != Some(&end) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    if let Answer::Object = answer
        && let Some(Ok(size)) = line(&reply).rsplit(' ').next().map(str::parse::<usize>)
    {
        if size > OUTPUT_LIMIT {
            let words = format!("an object is larger than {} MB", OUTPUT_LIMIT >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, words));
        }
        let start = reply.len();
        reply.resize(start + size + 1, 0);
        stdout.read_exact(&mut reply[start..]).await?;
        reply.pop();
    }
    Ok(reply)
}
