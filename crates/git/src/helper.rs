//! A long-lived git that answers one request after another.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::command::{Git, OUTPUT_LIMIT, Running, TIMEOUT, failure, keep_tail, line};
use crate::error::{GitError, Result};

/// Git reads its configuration and the time once, so what it told us goes stale.
pub(crate) const FRESH_FOR: Duration = Duration::from_secs(300);

/// Where an answer ends.
#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Lines(usize),
    Fields(usize),
    /// A header line, then as many bytes as it announces.
    Object,
}

/// Starts at the first request. Git ends when its input does: when this is dropped, or we die.
#[derive(Default)]
pub(crate) struct Helper(Arc<Mutex<Option<Process>>>);

struct Process {
    name: &'static str,
    started: Instant,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    ending: JoinHandle<(io::Result<ExitStatus>, Vec<u8>)>,
}

impl Helper {
    /// A request that has been sent is carried through even if its caller leaves, so the next
    /// caller never reads its answer or overtakes its effect.
    pub async fn ask(
        &self,
        git: impl FnOnce() -> Git,
        request: Vec<u8>,
        answer: Answer,
    ) -> Result<Vec<u8>> {
        let mut slot = Arc::clone(&self.0).lock_owned().await;
        let process = match slot.take().filter(Process::is_fit) {
            Some(process) => process,
            None => Process::start(&git())?,
        };
        let command = process.name;
        let exchange = tokio::spawn(async move {
            let (process, reply) = process.exchange(&request, answer).await?;
            *slot = Some(process);
            Ok(reply)
        });
        exchange.await.map_err(|error| GitError::Failed { command, words: error.to_string() })?
    }
}

impl Process {
    fn start(git: &Git) -> Result<Self> {
        let mut running = Running(git.spawn(Stdio::piped(), Stdio::piped(), Stdio::piped())?);
        let stdin = running.0.stdin.take().expect("stdin is piped");
        let stdout = BufReader::new(running.0.stdout.take().expect("stdout is piped"));
        let ending = tokio::spawn(async move {
            let mut words = Vec::new();
            keep_tail(running.0.stderr.take(), &mut words).await;
            (running.0.wait().await, words)
        });
        Ok(Self { name: git.name, started: Instant::now(), stdin, stdout, ending })
    }

    fn is_fit(&self) -> bool {
        !self.ending.is_finished() && self.started.elapsed() < FRESH_FOR
    }

    async fn exchange(mut self, request: &[u8], answer: Answer) -> Result<(Self, Vec<u8>)> {
        let command = self.name;
        let stop = self.ending.abort_handle();
        let attempt = async {
            let sent = self.stdin.write_all(request);
            let error = match tokio::try_join!(sent, read(&mut self.stdout, answer)) {
                Ok(((), reply)) => return Ok((self, reply)),
                Err(error) => error,
            };
            drop((self.stdin, self.stdout));
            Err(match self.ending.await {
                Ok((Ok(status), words)) if error.kind() != io::ErrorKind::FileTooLarge => {
                    failure(command, status, &words)
                }
                _ => GitError::Failed { command, words: error.to_string() },
            })
        };
        timeout(TIMEOUT, attempt).await.unwrap_or_else(|_| {
            stop.abort();
            Err(GitError::TimedOut { command, limit: TIMEOUT })
        })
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
