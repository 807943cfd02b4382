//! A child whose output is rid of secrets and copied to the raw log, and that heeds its leash.

use std::collections::VecDeque;

use ralph_agent_pty::{Child, Ending, Next, Redactor, Stream};

use crate::context::Leash;
use crate::shell::Shell;

pub(crate) enum Teed {
    Output(Stream, Vec<u8>),
    Ended(Ending),
}

pub(crate) struct Tee<'a> {
    pub(crate) child: Child,
    leash: &'a Leash,
    redactors: [Redactor; 2],
    unlogged: Vec<u8>,
    untold: VecDeque<Teed>,
    stopped: bool,
}

impl<'a> Tee<'a> {
    pub(crate) fn new(child: Child, shell: &Shell<'a>) -> Self {
        let redactors = [shell.secrets.stream(), shell.secrets.stream()];
        Self {
            child,
            leash: shell.leash,
            redactors,
            unlogged: Vec::new(),
            untold: VecDeque::new(),
            stopped: false,
        }
    }

    /// Cancel-safe.
    pub(crate) async fn next(&mut self) -> Teed {
        loop {
            self.leash.log.raw(&mut self.unlogged).await;
            if let Some(next) = self.untold.pop_front() {
                return next;
            }
            let next = tokio::select! {
                biased;
                () = self.leash.cancel.cancelled(), if !self.stopped => None,
                next = self.child.next() => Some(next),
            };
            match next {
                Some(Next::Output(stream, bytes)) => {
                    let mut clean = Vec::new();
                    self.redactors[side(stream)].push(bytes, &mut clean);
                    self.pass_on(stream, clean);
                }
                Some(Next::Ended(ending)) => {
                    for stream in [Stream::Stdout, Stream::Terminal] {
                        let mut clean = Vec::new();
                        self.redactors[side(stream)].finish(&mut clean);
                        self.pass_on(stream, clean);
                    }
                    self.untold.push_back(Teed::Ended(ending));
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
            self.untold.push_back(Teed::Output(stream, bytes));
        }
    }
}

/// The place of a stream's own state in an array of two.
pub(crate) fn side(stream: Stream) -> usize {
    usize::from(matches!(stream, Stream::Terminal))
}
