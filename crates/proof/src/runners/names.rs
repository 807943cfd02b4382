//! Tests' names, bounded in number and length, and the same from one run to the next.

use std::collections::BTreeSet;

use super::text::file_name;

/// How many names a set holds.
pub(super) const MAX_NAMES: usize = 100_000;
/// A longer name is cut.
const MAX_NAME_BYTES: usize = 400;
/// Groups that are nested deeper are left out of a name.
const MAX_DEPTH: usize = 32;
/// Where checkouts and temporary files lie. Other absolute paths are more likely those of URLs.
const ROOTS: [&str; 11] = [
    "/home/",
    "/Users/",
    "/root/",
    "/tmp/",
    "/var/",
    "/private/",
    "/run/",
    "/mnt/",
    "/opt/",
    "/srv/",
    "/work",
];

#[derive(Default)]
pub(super) struct Names {
    pub set: BTreeSet<String>,
    /// How many were added, counting repeats and those that found no room.
    pub count: u64,
    pub overflowed: bool,
}

impl Names {
    pub fn add(&mut self, name: &str) {
        self.count += 1;
        if self.set.len() < MAX_NAMES {
            self.set.insert(stable(name));
        } else {
            self.overflowed = true;
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.set.contains(&stable(name))
    }

    pub fn remove(&mut self, name: &str) {
        self.set.remove(&stable(name));
    }

    pub fn append(&mut self, other: Self) {
        let room = MAX_NAMES - self.set.len();
        self.count += other.count;
        self.overflowed |= other.overflowed || other.set.len() > room;
        self.set.extend(other.set.into_iter().take(room));
    }
}

/// The start of `text`, no longer than a name may be.
pub(super) fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
}

/// `name` without the directories and memory addresses that a test's parameters may put in it.
fn stable(name: &str) -> String {
    let mut stable = String::new();
    let mut rest = name;
    while stable.len() < MAX_NAME_BYTES
        && let Some(at) = rest.bytes().position(|it| it == b'/' || it == b'0')
    {
        stable += &rest[..at];
        rest = &rest[at..];
        let starts_word = !stable.ends_with(|it: char| it.is_alphanumeric() || it == '.');
        let hex = |digits: &str| digits.bytes().take_while(u8::is_ascii_hexdigit).count();
        let (kept, length) = if let Some(digits @ 10..) = rest.strip_prefix("0x").map(hex) {
            ("0x", 2 + digits)
        } else if starts_word && ROOTS.iter().any(|root| rest.starts_with(root)) {
            let end = rest.find([' ', ']', ')', '\'', '"', ',']).unwrap_or(rest.len());
            (file_name(&rest[..end]), end)
        } else {
            (&rest[..1], 1)
        };
        stable += kept;
        rest = &rest[length..];
    }
    stable += clipped(rest);
    clipped(&stable).to_owned()
}

/// The titles of the groups around a line, where a runner shows nesting by indent.
#[derive(Default)]
pub(super) struct Titles(Vec<(usize, String)>);

impl Titles {
    pub fn enter(&mut self, indent: usize, title: &str) {
        self.leave(indent);
        if self.0.len() < MAX_DEPTH {
            self.0.push((indent, clipped(title).to_owned()));
        }
    }

    /// Leaves the groups that do not hold a line with this indent.
    pub fn leave(&mut self, indent: usize) {
        while self.0.pop_if(|it| it.0 >= indent).is_some() {}
    }

    pub fn is_inside(&self) -> bool {
        !self.0.is_empty()
    }

    /// The indent of the innermost title, or 0.
    pub fn indent(&self) -> usize {
        self.0.last().map_or(0, |it| it.0)
    }

    /// The full name of the test with this indent.
    pub fn name(&mut self, indent: usize, test: &str) -> String {
        self.leave(indent);
        self.0.iter().flat_map(|it| [&it.1, " > "]).chain([test]).collect()
    }
}
