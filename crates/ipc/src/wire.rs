//! Frames: a length, then that many bytes.

use std::io::{self, ErrorKind};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::Response;

pub(crate) const MAX_HELLO_BYTES: usize = 64 << 10;
/// Room for a plan of 8 MiB, even if JSON must escape all of it.
pub(crate) const MAX_REQUEST_BYTES: usize = 64 << 20;
pub(crate) const MAX_RESPONSE_BYTES: usize = 512 << 20;

const HEADER: usize = size_of::<u32>();
/// Opens a frame of raw bytes. No JSON text starts with it.
const RAW: u8 = 0;
const READ_SIZE: usize = 16 << 10;

/// Why a message could not be sent or received.
#[derive(Debug, thiserror::Error)]
pub enum WireError {
    /// The socket failed.
    #[error("the connection to the supervisor failed: {0}")]
    Io(#[from] io::Error),
    /// The message exceeds the protocol's size limit.
    #[error("a message of {length} bytes is more than the {limit} that the protocol allows")]
    TooLarge { length: usize, limit: usize },
    /// The message has no JSON form, as with a path that is not UTF-8.
    #[error("the message cannot be sent: {0}")]
    Unwritable(#[source] serde_json::Error),
    /// The bytes are not a message of this version. They may hold secrets, so they are not quoted.
    #[error("a message cannot be read from byte {0} on")]
    Unreadable(usize),
}

/// A stream, cut into frames.
pub(crate) struct Wire<S> {
    stream: S,
    /// Grows with the bytes received, never with the length in the header.
    received: Vec<u8>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, received: Vec::new() }
    }

    pub async fn write(&mut self, frame: &[u8]) -> io::Result<()> {
        self.stream.write_all(frame).await
    }

    /// The length of the next frame, or `None` if the other side has hung up. Cancel-safe.
    pub async fn next_length(&mut self, limit: usize) -> Result<Option<usize>, WireError> {
        loop {
            if let Some(header) = self.received.first_chunk() {
                return check_length(u32::from_be_bytes(*header) as usize, limit).map(Some);
            }
            if !self.fill().await? {
                return Ok(None);
            }
        }
    }

    /// The next frame, or `None` if the other side hung up before its end. Cancel-safe.
    pub async fn read<T>(
        &mut self,
        limit: usize,
        decode: fn(&[u8]) -> Result<T, WireError>,
    ) -> Result<Option<T>, WireError> {
        let Some(length) = self.next_length(limit).await? else { return Ok(None) };
        let end = HEADER + length;
        while self.received.len() < end {
            if !self.fill().await? {
                return Ok(None);
            }
        }
        let message = decode(&self.received[HEADER..end]);
        self.received.drain(..end);
        self.received.shrink_to(4 * READ_SIZE);
        message.map(Some)
    }

    /// Returns once the other side has hung up, and discards what it sends until then.
    pub async fn hung_up(&mut self) {
        while self.fill().await.unwrap_or(false) {
            self.received.clear();
        }
    }

    /// Waits for more bytes. False if none will come.
    async fn fill(&mut self) -> io::Result<bool> {
        self.received.reserve(READ_SIZE);
        match self.stream.read_buf(&mut self.received).await {
            Ok(count) => Ok(count > 0),
            Err(error) if is_hang_up(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

pub(crate) fn is_hang_up(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::NotConnected
    )
}

pub(crate) fn encode(message: &impl Serialize, limit: usize) -> Result<Vec<u8>, WireError> {
    let mut frame = vec![0; HEADER];
    serde_json::to_writer(&mut frame, message).map_err(WireError::Unwritable)?;
    write_header(frame, limit)
}

pub(crate) fn encode_response(response: &Response) -> Result<Vec<u8>, WireError> {
    match response {
        Response::Bytes(bytes) => {
            write_header([&[0; HEADER][..], &[RAW], bytes].concat(), MAX_RESPONSE_BYTES)
        }
        other => encode(other, MAX_RESPONSE_BYTES),
    }
}

pub(crate) fn decode<T: DeserializeOwned>(content: &[u8]) -> Result<T, WireError> {
    serde_json::from_slice(content).map_err(|error| WireError::Unreadable(error.column()))
}

pub(crate) fn decode_response(content: &[u8]) -> Result<Response, WireError> {
    match content {
        [RAW, bytes @ ..] => Ok(Response::Bytes(bytes.to_vec())),
        json => decode(json),
    }
}

/// Fills in the frame's length header.
fn write_header(mut frame: Vec<u8>, limit: usize) -> Result<Vec<u8>, WireError> {
    let length = check_length(frame.len() - HEADER, limit)? as u32;
    frame[..HEADER].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}

fn check_length(length: usize, limit: usize) -> Result<usize, WireError> {
    if length > limit { Err(WireError::TooLarge { length, limit }) } else { Ok(length) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tokio::io::duplex;

    use super::*;

    /// What is read from `bytes`, arriving `chunk` at a time, up to the first error.
    fn read_all(bytes: &[u8], chunk: usize) -> (Vec<Response>, Option<WireError>) {
        let (mut near, far) = duplex(chunk);
        let write = async move { near.write_all(bytes).await };
        let read = async move {
            let (mut wire, mut responses) = (Wire::new(far), Vec::new());
            loop {
                match wire.read(MAX_RESPONSE_BYTES, decode_response).await {
                    Ok(Some(response)) => responses.push(response),
                    end => return (responses, end.err()),
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async { tokio::join!(write, read).1 })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn frames_survive_any_chunking(bytes: Vec<u8>, text: String, chunk in 1..64usize) {
            let sent = [Response::Bytes(bytes), Response::Drafted(text), Response::End];
            let stream: Vec<u8> = sent.iter().flat_map(|it| encode_response(it).unwrap()).collect();
            let (received, error) = read_all(&stream, chunk);
            prop_assert!(error.is_none());
            prop_assert_eq!(format!("{received:?}"), format!("{sent:?}"));
        }

        #[test]
        fn a_frame_of_garbage_is_an_error(first in 128..=255u8, rest: Vec<u8>) {
            let frame = write_header([&[0; HEADER][..], &[first], &rest].concat(), 1000).unwrap();
            prop_assert!(matches!(read_all(&frame, 7).1, Some(WireError::Unreadable(_))));
        }
    }

    #[test]
    fn bytes_cost_five_more_on_the_wire() {
        assert_eq!(encode_response(&Response::Bytes(vec![0xff; 1000])).unwrap().len(), 1005);
    }

    #[test]
    fn a_frame_cut_short_is_a_hang_up() {
        let frame = encode_response(&Response::End).unwrap();
        let (received, error) = read_all(&frame[..frame.len() - 1], 64);
        assert!(received.is_empty() && error.is_none());
    }

    #[test]
    fn a_length_past_the_bound_is_refused_before_its_content() {
        assert!(matches!(read_all(b"GET ", 64).1, Some(WireError::TooLarge { .. })));
    }

    #[tokio::test]
    async fn an_announced_length_allocates_nothing() {
        let (mut near, far) = duplex(64);
        near.write_all(&(MAX_REQUEST_BYTES as u32).to_be_bytes()).await.unwrap();
        drop(near);
        let mut wire = Wire::new(far);
        assert!(wire.read(MAX_REQUEST_BYTES, decode_response).await.unwrap().is_none());
        assert!(wire.received.capacity() <= 2 * READ_SIZE);
    }

    #[tokio::test]
    async fn a_cancelled_read_loses_nothing() {
        let (mut near, far) = duplex(64);
        let mut wire = Wire::new(far);
        let frame = encode_response(&Response::End).unwrap();
        near.write_all(&frame[..6]).await.unwrap();
        tokio::select! {
            biased;
            _ = wire.read(100, decode_response) => panic!("half a frame was read"),
            () = std::future::ready(()) => {}
        }
        near.write_all(&frame[6..]).await.unwrap();
        assert!(matches!(wire.read(100, decode_response).await, Ok(Some(Response::End))));
    }
}
