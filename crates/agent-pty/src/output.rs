//! Reading what a child prints, fairly and through one small buffer.

use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};

use crate::next::Stream;
use crate::tail::{self, Tail};

const CHUNK: usize = 32 * 1024;

/// The most that is read after the tree has exited. It is more than a pipe holds, so any further
/// output comes from an unrelated process.
const MAX_DRAINED_BYTES: usize = 16 * 1024 * 1024;

/// Our non-blocking end of a pipe or a pty.
pub(crate) trait Reader: AsyncRead + AsFd + Unpin + Send + Sync {}

impl<T: AsyncRead + AsFd + Unpin + Send + Sync> Reader for T {}

pub(crate) struct Output {
    /// The open streams, in round-robin order.
    sources: Vec<(Stream, Box<dyn Reader>)>,
    buffer: Box<[u8]>,
    filled: usize,
    drained: usize,
    terminal_tail: Tail,
    stdout_tail: Tail,
}

impl Output {
    pub fn new(terminal: Box<dyn Reader>, stdout: Option<Box<dyn Reader>>) -> Self {
        let stdout = stdout.map(|reader| (Stream::Stdout, reader));
        Self {
            sources: stdout.into_iter().chain([(Stream::Terminal, terminal)]).collect(),
            buffer: vec![0; CHUNK].into(),
            filled: 0,
            drained: 0,
            terminal_tail: Tail::default(),
            stdout_tail: Tail::default(),
        }
    }

    /// The bytes of the last read.
    pub fn chunk(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    /// Reads a chunk. EOF is not reported, as a closed stream does not mean that the child exited.
    pub fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<Stream> {
        let mut index = 0;
        while let Some((_, reader)) = self.sources.get_mut(index) {
            let mut buffer = ReadBuf::new(&mut self.buffer);
            let poll = Pin::new(reader).poll_read(context, &mut buffer);
            match (poll, buffer.filled().len()) {
                (Poll::Pending, _) => index += 1,
                // At EOF a pipe reads zero bytes, and a pty returns an error.
                (Poll::Ready(_), 0) => drop(self.sources.remove(index)),
                (Poll::Ready(_), length) => return Poll::Ready(self.take(index, length)),
            }
        }
        Poll::Pending
    }

    /// Reads a chunk of the output that is left after the tree has exited. Uses a direct
    /// non-blocking read: the runtime may not have seen it become ready, and another process may
    /// still hold the stream open.
    pub fn drain(&mut self) -> Option<Stream> {
        while let Some((_, reader)) = self.sources.first() {
            match rustix::io::retry_on_intr(|| rustix::io::read(reader, &mut *self.buffer)) {
                Ok(length @ 1..) if self.drained < MAX_DRAINED_BYTES => {
                    self.drained += length;
                    return Some(self.take(0, length));
                }
                _ => drop(self.sources.remove(0)),
            }
        }
        None
    }

    /// The line most likely to be the question of a process that waits for an answer.
    pub fn prompt(&self) -> String {
        tail::prompt([&self.terminal_tail, &self.stdout_tail])
    }

    fn take(&mut self, index: usize, length: usize) -> Stream {
        let stream = self.sources[index].0;
        self.sources.rotate_left(index + 1);
        self.filled = length;
        let tail = match stream {
            Stream::Stdout => &mut self.stdout_tail,
            Stream::Terminal => &mut self.terminal_tail,
        };
        tail.push(&self.buffer[..length]);
        stream
    }
}
