//! A worker: the local executor, answering calls on stdin until that closes or falls silent.

mod calls;
mod machine;
mod workspace;

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use ralph_model::Environment;
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};

use self::calls::Server;
use super::channel::{Attachment, ChannelError, Limits, Received, Receiver, Sender};
use super::protocol::{Call, CallError, READY, Report, Request};
use super::worker::MAX_REPORT_BYTES;
use crate::control::{CANCEL_GRACE, JobControl};
use crate::error::{Result, StepError};
use crate::log::{Chunk, Log};
use crate::state::Progress;

/// A cancelled call that saves a turn's files gets this long, as they do not outlast this process.
const SAVE_GRACE: Duration = Duration::from_secs(60);

/// A call's result, as JSON, and the file that goes with it.
type Answer = (Box<RawValue>, Option<File>);

/// Serves the supervisor that is on stdin and stdout, with its own files in `dir`. It ends, and its
/// children with it, when the supervisor has been gone for `silence`.
pub async fn serve(dir: &Path, silence: Duration, env: Environment) -> io::Result<()> {
    let mut server = Server::open(dir, env).await?;
    let mut stdout = tokio::io::stdout();
    stdout.write_all(format!("{READY}\n").as_bytes()).await?;
    stdout.flush().await?;
    let limits = Limits {
        silence,
        frame_bytes: u32::MAX,
        attachment_bytes: u64::MAX,
        spool: dir.to_owned(),
    };
    let mut link =
        Link::new(Sender::start(stdout, silence), Receiver::start(tokio::io::stdin(), limits));
    let Err(end) = link.serve(&mut server).await;
    drop(link);
    server.close().await;
    match end {
        ChannelError::Closed => Ok(()),
        error => Err(io::Error::other(format!("the worker gave up on its supervisor: {error}"))),
    }
}

/// The way to the supervisor, and what the present job has to tell it.
struct Link {
    sender: Sender,
    receiver: Receiver<Request>,
    control: JobControl,
    logged: mpsc::Receiver<Chunk>,
    reported: mpsc::UnboundedReceiver<Report>,
}

impl Link {
    fn new(sender: Sender, receiver: Receiver<Request>) -> Self {
        let (log, logged) = mpsc::channel(8);
        let (reports, reported) = mpsc::unbounded_channel();
        let control = JobControl::new(Log::forwarded(log), move |progress| {
            _ = match progress {
                Progress::Activity(activity) => reports.send(Report::Activity(activity)),
                Progress::Remark(remark) => reports.send(Report::Remark(remark)),
                Progress::Committed(_)
                | Progress::Waiting(_)
                | Progress::Cluster(_)
                | Progress::Worker(_) => Ok(()),
            }
        });
        Self { sender, receiver, control, logged, reported }
    }

    async fn serve(
        &mut self,
        server: &mut Server,
    ) -> Result<std::convert::Infallible, ChannelError> {
        loop {
            match self.receiver.next().await? {
                Received::Message(Request::Call(call), file) => {
                    self.answer(server, call, file).await?
                }
                Received::Message(Request::Cancel, _) => self.control.cancel.cancel(),
                Received::Log(_) => {}
            }
        }
    }

    async fn answer(
        &mut self,
        server: &mut Server,
        call: Call,
        file: Attachment,
    ) -> Result<(), ChannelError> {
        if let Call::Open(_) | Call::Connect(_) = call {
            self.control.cancel = Default::default();
        }
        let (control, sender) = (self.control.clone(), &self.sender);
        let grace = if call.saves_work() { SAVE_GRACE } else { CANCEL_GRACE };
        let (answered, mut answer) = oneshot::channel();
        let work = async {
            _ = answered.send(tokio::select! {
                biased;
                answer = server.call(call, file, &control) => answer,
                () = control.abandoned(grace) => Err(StepError::Cancelled),
            });
            std::future::pending().await
        };
        let tell = async {
            let answer = loop {
                tokio::select! {
                    biased;
                    Some(report) = self.reported.recv() => sender.send(&report, None).await?,
                    Some(chunk) = self.logged.recv() => sender.log(chunk).await?,
                    Ok(answer) = &mut answer => break answer,
                }
            };
            let (answer, file) = match answer.and_then(require_small) {
                Ok((answer, file)) => (Ok(answer), file),
                Err(error) => (Err(CallError::from(error)), None),
            };
            sender.send(&Report::Answer(answer), file).await
        };
        // Apart from `tell`, so that a stream which is blocked cannot keep an agent alive.
        let listen = async {
            loop {
                if let Received::Message(Request::Cancel, _) = self.receiver.next().await? {
                    control.cancel.cancel();
                }
            }
        };
        tokio::select! {
            // The next call may follow the answer at once, and `listen` must not take it.
            biased;
            told = tell => told,
            error = listen => error,
            never = work => never,
        }
    }
}

/// The supervisor would take a larger one for a broken worker's, and try the same on another.
fn require_small(answer: Answer) -> Result<Answer> {
    if answer.0.get().len() < MAX_REPORT_BYTES as usize - 100 {
        return Ok(answer);
    }
    Err(io::Error::other(format!("a result is larger than {} MiB", MAX_REPORT_BYTES >> 20)).into())
}

fn json(value: impl serde::Serialize) -> Result<Answer> {
    Ok((serde_json::value::to_raw_value(&value).map_err(io::Error::other)?, None))
}
