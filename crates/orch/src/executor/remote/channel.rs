//! Messages, files and logs over one stream of bytes, with a heartbeat.
//!
//! A frame is a byte for its kind, four for its length, that many bytes, and a line break, since
//! `srun` holds back an unfinished line. The attachment frames before a message make one file, which
//! comes with it. That goes to disk, so memory stays bounded.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_model::TimeLimit;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::log::Chunk;

const CHUNK_BYTES: usize = 64 << 10;
/// How many heartbeats may go missing before the other side counts as gone.
const MISSED_HEARTBEATS: u32 = 6;

const HEARTBEAT: u8 = 0;
const MESSAGE: u8 = 1;
const ATTACHMENT: u8 = 2;
const TRANSCRIPT: u8 = 3;
const RAW: u8 = 4;

#[derive(Debug, thiserror::Error)]
pub(super) enum ChannelError {
    #[error("its connection closed")]
    Closed,
    #[error("it was silent for {}", TimeLimit::from(*.0))]
    Silent(Duration),
    #[error("it sent {0}")]
    Invalid(String),
    #[error("what is to be sent cannot be read: {0}")]
    Unsendable(#[from] io::Error),
}

/// Writes frames. The stream is closed once every clone is dropped.
#[derive(Clone)]
pub(super) struct Sender(mpsc::Sender<Vec<u8>>);

impl Sender {
    /// `silence` is how long the other side waits for a sign of life.
    pub(super) fn start(
        mut stream: impl AsyncWrite + Unpin + Send + 'static,
        silence: Duration,
    ) -> Self {
        let (frames, mut queue) = mpsc::channel(4);
        tokio::spawn(async move {
            let interval = silence / MISSED_HEARTBEATS;
            while let Some(frame) = timeout(interval, queue.recv())
                .await
                .unwrap_or_else(|_| Some(frame(HEARTBEAT, &[])))
            {
                stream.write_all(&frame).await?;
                stream.flush().await?;
            }
            io::Result::Ok(())
        });
        Self(frames)
    }

    pub(super) async fn send(
        &self,
        message: &impl Serialize,
        attachment: Option<File>,
    ) -> Result<(), ChannelError> {
        let message = serde_json::to_vec(message).map_err(io::Error::other)?;
        if let Some(file) = attachment {
            let (mut file, mut chunk) = (tokio::fs::File::from_std(file), vec![0; CHUNK_BYTES]);
            // An empty file is still a file.
            self.frame(ATTACHMENT, &[]).await?;
            while let count @ 1.. = file.read(&mut chunk).await? {
                self.frame(ATTACHMENT, &chunk[..count]).await?;
            }
        }
        self.frame(MESSAGE, &message).await
    }

    pub(super) async fn log(&self, chunk: Chunk) -> Result<(), ChannelError> {
        match chunk {
            Chunk::Transcript(text) => self.frame(TRANSCRIPT, text.as_bytes()).await,
            Chunk::Raw(bytes) => self.frame(RAW, &bytes).await,
        }
    }

    async fn frame(&self, kind: u8, payload: &[u8]) -> Result<(), ChannelError> {
        self.0.send(frame(kind, payload)).await.map_err(|_| ChannelError::Closed)
    }
}

fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).unwrap_or(u32::MAX);
    [&[kind][..], &length.to_be_bytes(), payload, b"\n"].concat()
}

pub(super) type Attachment = io::Result<Option<File>>;

pub(super) enum Received<T> {
    /// If its file could not be kept, as on a full disk, the stream is still in order.
    Message(T, Attachment),
    Log(Chunk),
}

/// What a receiver accepts.
pub(super) struct Limits {
    pub(super) silence: Duration,
    pub(super) frame_bytes: u32,
    pub(super) attachment_bytes: u64,
    /// Where attachments are kept.
    pub(super) spool: PathBuf,
}

/// Reads frames, also while nobody waits for one, so that silence is always noticed.
pub(super) struct Receiver<T> {
    received: mpsc::Receiver<Result<Received<T>, ChannelError>>,
    _reader: AbortOnDropHandle<()>,
}

impl<T: DeserializeOwned + Send + 'static> Receiver<T> {
    pub(super) fn start(stream: impl AsyncRead + Unpin + Send + 'static, limits: Limits) -> Self {
        let (sender, received) = mpsc::channel(1);
        let reader = tokio::spawn(async move {
            let mut reader = Reader { stream, limits };
            loop {
                let next = reader.next().await;
                let is_last = next.is_err();
                if sender.send(next).await.is_err() || is_last {
                    return;
                }
            }
        });
        Self { received, _reader: AbortOnDropHandle::new(reader) }
    }

    /// Cancel-safe.
    pub(super) async fn next(&mut self) -> Result<Received<T>, ChannelError> {
        self.received.recv().await.unwrap_or(Err(ChannelError::Closed))
    }
}

struct Reader<R> {
    stream: R,
    limits: Limits,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    async fn next<T: DeserializeOwned>(&mut self) -> Result<Received<T>, ChannelError> {
        let (mut attachment, mut attached_bytes) = (Ok(None), 0);
        loop {
            let mut header = [0; 5];
            self.fill(&mut header).await?;
            let [kind, length @ ..] = header;
            let length = u32::from_be_bytes(length);
            if kind > RAW {
                return Err(ChannelError::Invalid("something that is no frame of Ralph's".into()));
            } else if length > self.limits.frame_bytes {
                return Err(too_large("a message", self.limits.frame_bytes.into()));
            }
            let mut payload = vec![0; (length as usize).saturating_add(1)];
            self.fill(&mut payload).await?;
            payload.pop();
            match kind {
                MESSAGE => {
                    let message = serde_json::from_slice(&payload).map_err(unreadable)?;
                    return Ok(Received::Message(message, finish(attachment).await));
                }
                ATTACHMENT => {
                    attached_bytes += u64::from(length);
                    if attached_bytes > self.limits.attachment_bytes {
                        return Err(too_large("a file", self.limits.attachment_bytes));
                    }
                    attachment = append(attachment, &payload, &self.limits.spool).await;
                }
                TRANSCRIPT => {
                    return Ok(Received::Log(Chunk::Transcript(
                        String::from_utf8_lossy(&payload).into_owned(),
                    )));
                }
                RAW => return Ok(Received::Log(Chunk::Raw(payload))),
                _ => {}
            }
        }
    }

    /// On a slow link a frame may take long, so any byte counts as a sign of life.
    async fn fill(&mut self, mut buffer: &mut [u8]) -> Result<(), ChannelError> {
        while !buffer.is_empty() {
            match timeout(self.limits.silence, self.stream.read(buffer)).await {
                Ok(Ok(count @ 1..)) => buffer = &mut buffer[count..],
                Ok(_) => return Err(ChannelError::Closed),
                Err(_) => return Err(ChannelError::Silent(self.limits.silence)),
            }
        }
        Ok(())
    }
}

type Spooled = io::Result<Option<tokio::fs::File>>;

async fn append(spooled: Spooled, bytes: &[u8], dir: &Path) -> Spooled {
    let mut file = match spooled? {
        Some(file) => file,
        None => tempfile::tempfile_in(dir)?.into(),
    };
    file.write_all(bytes).await?;
    Ok(Some(file))
}

async fn finish(spooled: Spooled) -> Attachment {
    let Some(mut file) = spooled? else { return Ok(None) };
    file.flush().await?;
    file.rewind().await?;
    Ok(Some(file.into_std().await))
}

fn too_large(what: &str, limit: u64) -> ChannelError {
    ChannelError::Invalid(format!("{what} of more than {} MiB", limit >> 20))
}

pub(super) fn unreadable(error: serde_json::Error) -> ChannelError {
    let why = ralph_model::text::one_line(&error.to_string(), 200);
    ChannelError::Invalid(format!("a message that cannot be read ({why})"))
}
