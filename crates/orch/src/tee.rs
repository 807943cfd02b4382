//! A child whose output is redacted and copied to the raw log, and that stops when its job is
//! cancelled.

use std::collections::VecDeque;

use ralph_agent_pty::{Child, Ending, Next, Redactor, Stream};

use crate::control::JobControl;
use crate::shell::Shell;

pub(crate) enum ChildEvent {
    Output(Stream, Vec<u8>),
    Stopping,
    Ended(Ending),
}

pub(crate) struct Tee<'a> {
    pub(crate) child: Child,
    control: &'a JobControl,
    redactors: [Redactor; 2],
    unlogged: Vec<u8>,
    pending: VecDeque<ChildEvent>,
    stopped: bool,
}

impl<'a> Tee<'a> {
    pub(crate) fn new(child: Child, shell: &Shell<'a>) -> Self {
        let redactors = [shell.secrets.stream(), shell.secrets.stream()];
        Self {
            child,
            control: shell.control,
            redactors,
            unlogged: Vec::new(),
            pending: VecDeque::new(),
            stopped: false,
        }
    }

    /// Cancel-safe.
    pub(crate) async fn next(&mut self) -> ChildEvent {
        loop {
            self.control.log.raw(&mut self.unlogged).await;
            if let Some(next) = self.pending.pop_front() {
                return next;
            }
            let next = tokio::select! {
                biased;
                () = self.control.cancel.cancelled(), if !self.stopped => None,
                next = self.child.next() => Some(next),
            };
            match next {
                Some(Next::Output(stream, bytes)) => {
                    let mut clean = Vec::new();
                    self.redactors[stream_index(stream)].push(bytes, &mut clean);
                    self.pass_on(stream, clean);
                }
                Some(Next::Stopping) => return ChildEvent::Stopping,
                Some(Next::Ended(ending)) => {
                    for stream in [Stream::Stdout, Stream::Terminal] {
                        let mut clean = Vec::new();
                        self.redactors[stream_index(stream)].finish(&mut clean);
                        self.pass_on(stream, clean);
                    }
                    self.pending.push_back(ChildEvent::Ended(ending));
                }
                None => {
                    self.stopped = true;
                    self.child.stop();
                }
            }
        }
    }

    fn pass_on(&mut self, stream: Stream, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.unlogged.extend_from_slice(&bytes);
            self.pending.push_back(ChildEvent::Output(stream, bytes));
        }
    }
}

/// A stream's index in an array with one entry for each.
pub(crate) fn stream_index(stream: Stream) -> usize {
    usize::from(matches!(stream, Stream::Terminal))
}
