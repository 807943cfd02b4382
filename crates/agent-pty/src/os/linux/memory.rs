//! Discarding the keeper's copy of the supervisor's memory.
//!
//! A fork shares its parent's pages only until the parent writes to them. Without this, each keeper
//! would end up with a private copy of the whole heap.

use std::ops::Range;
use std::{ptr, str};

use super::keeper::for_each_record;

/// What is kept on either side of an address that is still in use. A multiple of any page size.
const MARGIN: usize = 64 * 1024;

/// Discards the heaps and the stacks, except around the caller's frame and the thread's control
/// block. The statics of the program and its libraries stay.
///
/// # Safety
///
/// The process must have one thread, and may afterwards use neither the heap nor any frame above
/// the caller's.
#[inline(never)]
pub(crate) unsafe fn discard_memory() {
    let frame = 0_u8;
    // SAFETY: both calls only work out an address.
    let (thread, errno) = unsafe { (libc::pthread_self() as usize, libc::__errno_location()) };
    let mut kept = [ptr::from_ref(&frame).addr(), thread, errno.addr()].map(|address| {
        let start = address - address % MARGIN;
        start.saturating_sub(MARGIN)..start.saturating_add(2 * MARGIN)
    });
    kept.sort_unstable_by_key(|range| range.start);

    let mut end_of_statics = 0;
    for_each_record(c"/proc/self/maps", b'\n', |line| match Mapping::parse(line) {
        Some(Mapping { range, has_file: true }) => end_of_statics = range.end,
        // An anonymous mapping right after a file's writable one is its `.bss`, unless it is the
        // heap.
        Some(Mapping { range, .. }) if range.start != end_of_statics || line.ends_with(b"]") => {
            let mut start = range.start;
            for kept in &kept {
                // SAFETY: the caller has no more use for anything outside `kept`.
                unsafe { discard(start..kept.start.min(range.end)) };
                start = start.max(kept.end);
            }
            // SAFETY: as above.
            unsafe { discard(start..range.end) };
        }
        _ => {}
    });
}

/// # Safety
///
/// Nothing may depend on what is in `range`, which reads as zeroes afterwards.
unsafe fn discard(range: Range<usize>) {
    if !range.is_empty() {
        let start = ptr::without_provenance_mut(range.start);
        // SAFETY: the caller guarantees that nothing uses the range.
        unsafe { libc::madvise(start, range.len(), libc::MADV_DONTNEED) };
    }
}

/// A private, writable mapping.
struct Mapping {
    range: Range<usize>,
    has_file: bool,
}

impl Mapping {
    /// Reads `START-END PERMISSIONS OFFSET DEVICE INODE NAME`.
    fn parse(line: &[u8]) -> Option<Self> {
        let address = |hex| usize::from_str_radix(str::from_utf8(hex).ok()?, 16).ok();
        let mut fields = line.split(|&byte| byte == b' ');
        let mut ends = fields.next()?.split(|&byte| byte == b'-');
        if fields.next()? != b"rw-p" {
            return None;
        }
        let range = address(ends.next()?)?..address(ends.next()?)?;
        Some(Self { range, has_file: fields.nth(2)? != b"0" })
    }
}
