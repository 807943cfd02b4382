//! Whether a thread waits for input from a child's terminal, judged by the system call it is in.

use std::ffi::{c_long, c_ulong};
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{self, LocalModes};

use super::tree::Stat;
use crate::terminal::Terminal;

/// How many descriptors of one wait are checked.
const MAX_DESCRIPTORS: usize = 1024;

/// `/dev/tty`, which stands for the controlling terminal of whoever opens it.
const DEV_TTY: u64 = libc::makedev(5, 0);

/// One pass over the threads of a tree.
pub(super) struct Inspection<'a> {
    terminals: &'a [Terminal],
    found: bool,
    /// The kernel hid a thread's system call, as it does for `sudo`.
    saw_hidden_syscall: bool,
}

impl<'a> Inspection<'a> {
    pub fn new(terminals: &'a [Terminal]) -> Self {
        Self { terminals, found: false, saw_hidden_syscall: false }
    }

    /// Inspects a sleeping or stopped thread, given its directory in `/proc`.
    pub fn inspect(&mut self, directory: &str, stat: &Stat) {
        let thread = Thread { directory, stat, terminals: self.terminals };
        self.found |= thread.was_stopped_by_the_terminal();
        match fs::read_to_string(format!("{directory}/syscall")) {
            Ok(call) => self.found |= thread.waits_in(&call).unwrap_or(false),
            Err(_) => self.saw_hidden_syscall = true,
        }
    }

    pub fn found_waiter(&self) -> bool {
        self.found || self.saw_hidden_syscall && self.terminals.iter().any(has_blocked_reader)
    }
}

/// A terminal serves one reader at a time, so even an empty read fails with `EAGAIN` while another
/// reader is blocked.
pub(crate) fn has_blocked_reader(terminal: &Terminal) -> bool {
    open(terminal).is_some_and(|it| rustix::io::read(it, &mut [0_u8; 0]) == Err(Errno::AGAIN))
}

/// Whether echo or canonical mode is off, as for a password or a single-key prompt.
fn is_in_prompt_mode(terminal: &Terminal) -> bool {
    let modes = open(terminal).and_then(|it| termios::tcgetattr(it).ok());
    modes.is_some_and(|it| !it.local_modes.contains(LocalModes::ECHO | LocalModes::ICANON))
}

fn open(terminal: &Terminal) -> Option<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(&terminal.path, flags, Mode::empty()).ok()
}

enum Call {
    Read,
    Ioctl,
    Poll,
    Select,
    Epoll,
}

impl Call {
    fn of(number: c_long) -> Option<Self> {
        Some(match number {
            libc::SYS_read | libc::SYS_readv | libc::SYS_preadv2 | libc::SYS_splice => Self::Read,
            libc::SYS_ioctl => Self::Ioctl,
            libc::SYS_ppoll => Self::Poll,
            libc::SYS_pselect6 => Self::Select,
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Self::Epoll,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => Self::Poll,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => Self::Select,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => Self::Epoll,
            _ => return None,
        })
    }
}

struct Thread<'a> {
    directory: &'a str,
    stat: &'a Stat,
    terminals: &'a [Terminal],
}

impl Thread<'_> {
    /// This happens to a background job that reads the terminal or turns its echo off.
    fn was_stopped_by_the_terminal(&self) -> bool {
        self.stat.state == 'T'
            && [libc::SIGTTIN, libc::SIGTTOU].contains(&self.stat.stop_signal)
            && self.is_ours(self.stat.terminal)
    }

    /// `call` is a number, and then arguments in hexadecimal.
    fn waits_in(&self, call: &str) -> Option<bool> {
        let mut words = call.split_ascii_whitespace();
        let call = Call::of(words.next()?.parse().ok()?)?;
        let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        let (first, second) = (argument()?, argument()?);
        let awaited = match call {
            Call::Read => vec![first as i32],
            Call::Ioctl if self.stat.state == 'T' => vec![first as i32],
            Call::Ioctl => return None,
            Call::Poll => self.polled(first, second as u32)?,
            Call::Select => self.selected(second, first as u32)?,
            Call::Epoll => self.registered(first as i32)?,
        };
        Some(awaited.into_iter().any(|descriptor| self.is_terminal(descriptor)))
    }

    /// The descriptors in an array of `pollfd` that are polled for reading.
    fn polled(&self, address: u64, count: u32) -> Option<Vec<i32>> {
        const SIZE: usize = size_of::<libc::pollfd>();
        let bytes = self.memory(address, MAX_DESCRIPTORS.min(count as usize) * SIZE)?;
        let awaited = |&[a, b, c, d, e, f, _, _]: &[u8; SIZE]| {
            let reads = i16::from_ne_bytes([e, f]) & (libc::POLLIN | libc::POLLRDNORM) != 0;
            reads.then_some(i32::from_ne_bytes([a, b, c, d]))
        };
        Some(bytes.as_chunks().0.iter().filter_map(awaited).collect())
    }

    /// The descriptors in an `fd_set`.
    fn selected(&self, address: u64, count: u32) -> Option<Vec<i32>> {
        const BITS: usize = c_ulong::BITS as usize;
        let count = MAX_DESCRIPTORS.min(count as usize);
        let bytes = self.memory(address, count.div_ceil(BITS) * size_of::<c_ulong>())?;
        let words = bytes.as_chunks().0;
        let is_set =
            |&bit: &usize| c_ulong::from_ne_bytes(words[bit / BITS]) >> (bit % BITS) & 1 == 1;
        Some((0..count).filter(is_set).map(|bit| bit as i32).collect())
    }

    /// The descriptors that an epoll instance watches for reading, from lines like `tfd: 5 events:
    /// 19 …`.
    fn registered(&self, epoll: i32) -> Option<Vec<i32>> {
        let list = fs::read_to_string(format!("{}/fdinfo/{epoll}", self.directory)).ok()?;
        let is_prompting = std::cell::LazyCell::new(|| is_in_prompt_mode(&self.terminals[0]));
        let awaited = |line: &str| {
            let mut words = line.strip_prefix("tfd:")?.split_ascii_whitespace();
            let descriptor = words.next()?.parse().ok()?;
            let events = u32::from_str_radix(words.nth(1)?, 16).ok()? as i32;
            // Go and tokio register every descriptor for both directions, edge-triggered, whether
            // or not they are reading it.
            let blanket = libc::EPOLLOUT | libc::EPOLLET;
            let reads =
                events & libc::EPOLLIN != 0 && (events & blanket != blanket || *is_prompting);
            reads.then_some(descriptor)
        };
        Some(list.lines().filter_map(awaited).take(MAX_DESCRIPTORS).collect())
    }

    fn memory(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let memory = File::open(format!("{}/mem", self.directory)).ok()?;
        memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    fn is_terminal(&self, descriptor: i32) -> bool {
        let path = format!("{}/fd/{descriptor}", self.directory);
        // Check the link's target first: following it could block on a network file system.
        let is_device = fs::read_link(&path).is_ok_and(|target| target.starts_with("/dev"));
        is_device
            && fs::metadata(path).is_ok_and(|file| {
                let device = if file.rdev() == DEV_TTY { self.stat.terminal } else { file.rdev() };
                file.file_type().is_char_device() && self.is_ours(device)
            })
    }

    fn is_ours(&self, device: u64) -> bool {
        self.terminals.iter().any(|terminal| terminal.device == device)
    }
}
