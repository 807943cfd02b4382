//! A program that has started, and the record of all that have.

use std::fmt;
use std::io::{Read, Write};
use std::process::{Child, ExitStatus};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use pty_process::blocking::Pty;
use rustix::process::{Pid, Signal, kill_process};

use super::output::{Output, abridge};
use super::wait::{PATIENCE, in_time};

/// What each of a world's commands has printed so far.
#[derive(Default)]
pub(super) struct Journal(Mutex<Vec<Arc<Record>>>);

pub(super) struct Record {
    title: String,
    streams: Mutex<Streams>,
    changed: Condvar,
}

#[derive(Default)]
struct Streams {
    /// Stdout and stderr.
    bytes: [Vec<u8>; 2],
    open: usize,
    status: Option<ExitStatus>,
}

impl Journal {
    pub(super) fn add(&self, title: String) -> Arc<Record> {
        let record = Arc::new(Record { title, streams: Mutex::default(), changed: Condvar::new() });
        self.0.lock().unwrap().push(record.clone());
        record
    }
}

impl fmt::Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for record in self.0.lock().unwrap().iter() {
            let streams = record.streams.lock().unwrap();
            let status = streams.status.map_or("not ended".into(), |status| status.to_string());
            let [stdout, stderr] = streams.bytes.each_ref().map(|bytes| abridge(bytes));
            write!(f, "--- {} ({status})\n{stdout}{stderr}", abridge(record.title.as_bytes()))?;
        }
        Ok(())
    }
}

impl Record {
    fn collect(
        self: &Arc<Self>,
        index: usize,
        mut read: impl FnMut(&mut [u8]) -> usize + Send + 'static,
    ) {
        self.streams.lock().unwrap().open += 1;
        let record = self.clone();
        thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            while let count @ 1.. = read(&mut buffer) {
                record.streams.lock().unwrap().bytes[index].extend(&buffer[..count]);
                record.changed.notify_all();
            }
            record.streams.lock().unwrap().open -= 1;
            record.changed.notify_all();
        });
    }

    /// Returns once `enough` has been printed, nothing more can be, or patience has run out.
    fn wait(&self, mut enough: impl FnMut(&Streams) -> bool) -> MutexGuard<'_, Streams> {
        let streams = self.streams.lock().unwrap();
        let waiting = |streams: &mut Streams| !enough(streams) && streams.open > 0;
        self.changed.wait_timeout_while(streams, PATIENCE, waiting).unwrap().0
    }
}

/// A program in the background. Dropping it kills it.
#[must_use = "dropping it kills the program"]
pub struct Running {
    child: Child,
    terminal: Option<Arc<Pty>>,
    record: Arc<Record>,
    /// How much of each stream has been awaited.
    seen: [usize; 2],
}

impl Running {
    pub(super) fn new(mut child: Child, terminal: Option<Pty>, record: Arc<Record>) -> Self {
        let terminal = terminal.map(Arc::new);
        if let Some(terminal) = terminal.clone() {
            record.collect(0, move |buffer| (&*terminal).read(buffer).unwrap_or(0));
        }
        if let (Some(mut stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take()) {
            record.collect(0, move |buffer| stdout.read(buffer).unwrap_or(0));
            record.collect(1, move |buffer| stderr.read(buffer).unwrap_or(0));
        }
        Self { child, terminal, record, seen: [0; 2] }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Returns once it has printed `text` on either stream, after what was last awaited there.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> &mut Self {
        let end = |bytes: &[u8]| {
            let start = bytes.windows(text.len()).position(|window| window == text.as_bytes());
            start.map(|start| start + text.len())
        };
        let found = self.advance(&[0, 1], end).is_some();
        assert!(found, "`{}` never printed {text:?}", self.record.title);
        self
    }

    /// The next whole line of its stdout, or `None` once it has ended.
    #[track_caller]
    pub fn next_line(&mut self) -> Option<String> {
        let line = self.advance(&[0], |bytes| Some(bytes.iter().position(|it| *it == b'\n')? + 1));
        let ended = self.record.streams.lock().unwrap().open == 0;
        assert!(line.is_some() || ended, "`{}` printed no further line", self.record.title);
        line.map(|line| line.trim_end().to_owned())
    }

    /// Takes the unseen text of one of `indices`, up to the `end` that is found in it.
    fn advance(
        &mut self,
        indices: &[usize],
        end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Option<String> {
        let mut taken = None;
        drop(self.record.wait(|streams| {
            taken = indices.iter().find_map(|&index| {
                let unseen = &streams.bytes[index][self.seen[index]..];
                let length = end(unseen)?;
                self.seen[index] += length;
                Some(String::from_utf8_lossy(&unseen[..length]).into_owned())
            });
            taken.is_some()
        }));
        taken
    }

    /// All that it has printed on stdout so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.record.streams.lock().unwrap().bytes[0]).into_owned()
    }

    /// Sends it a signal, such as `Signal::INT` for Ctrl-C.
    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Types on its terminal.
    pub fn press(&self, keys: &str) -> &Self {
        self.terminal.as_deref().expect("a terminal").write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits until it has ended, and nothing holds its output open.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        match self.try_finish() {
            Some(output) => output,
            None => panic!("`{}` never ended, or left its output open", self.record.title),
        }
    }

    pub(super) fn try_finish(&mut self) -> Option<Output> {
        let closed = self.record.wait(|_| false).open == 0;
        if !closed || !in_time(|| !matches!(self.child.try_wait(), Ok(None))) {
            return None;
        }
        let status = self.child.wait().ok()?;
        let mut streams = self.record.streams.lock().unwrap();
        streams.status = Some(status);
        let [stdout, stderr] =
            streams.bytes.each_ref().map(|it| String::from_utf8_lossy(it).into());
        Some(Output { command: self.record.title.clone(), status, stdout, stderr })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            self.child.wait().ok();
        }
    }
}
