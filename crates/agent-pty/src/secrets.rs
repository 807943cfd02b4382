//! Keeping the environment's secrets out of logs and records.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use ralph_model::Environment;

const REPLACEMENT: &str = "[redacted]";

/// A shorter value would match ordinary text.
const MIN_SECRET_LEN: usize = 8;

/// A name looks secret if one of its words ends in one of these, as `PGPASSWORD` does.
const SECRET_ENDINGS: &[&str] =
    &["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "COOKIE"];

/// Or is one of these.
const SECRET_WORDS: &[&str] = &["PASS", "PAT", "AUTH", "AUTHORIZATION", "DSN", "WEBHOOK", "JWT"];

/// A name that ends in one of these words holds a secret's location or kind, not the secret.
const LOCATION_WORDS: &[&str] =
    &["FILE", "PATH", "DIR", "SOCK", "TYPE", "MODE", "METHOD", "NAME", "USER"];

/// The values in an environment that must not be written down.
#[derive(Clone)]
pub struct Secrets(Arc<Matcher>);

struct Matcher {
    /// Sorted, for prefix search.
    values: Vec<String>,
    longest: usize,
    finder: AhoCorasick,
}

impl Secrets {
    /// The values of variables whose names look secret, and the passwords in any URL.
    pub fn of(env: &Environment) -> Self {
        let mut values = BTreeSet::new();
        for (name, value) in env.iter() {
            let whole = Some(value.trim()).filter(|value| is_secret(name, value));
            values.extend(whole.into_iter().chain(url_passwords(value)).flat_map(printed_forms));
        }
        let values: Vec<String> =
            values.into_iter().filter(|it| it.len() >= MIN_SECRET_LEN).collect();
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&values)
            .expect("an environment is far below the limit of two billion states");
        let longest = values.iter().map(String::len).max().unwrap_or(0);
        Self(Arc::new(Matcher { values, longest, finder }))
    }

    /// `text`, with `[redacted]` for each secret.
    pub fn redact(&self, text: &str) -> String {
        let mut redacted = String::with_capacity(text.len());
        self.0.finder.replace_all_with(text, &mut redacted, |_, _, redacted| {
            redacted.push_str(REPLACEMENT);
            true
        });
        redacted
    }

    /// Does the same to one stream, however it is cut into chunks.
    pub fn stream(&self) -> Redactor {
        Redactor { secrets: self.clone(), pending: Vec::new() }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

impl Matcher {
    /// The first offset from `start` at which the rest of `bytes` is an incomplete prefix of a
    /// secret.
    fn undecided_from(&self, bytes: &[u8], start: usize) -> usize {
        let may_grow = |&place: &usize| {
            let rest = &bytes[place..];
            let next = self.values.partition_point(|value| value.as_bytes() <= rest);
            self.values.get(next).is_some_and(|value| value.as_bytes().starts_with(rest))
        };
        let start = start.max(bytes.len().saturating_sub(self.longest));
        (start..bytes.len()).find(may_grow).unwrap_or(bytes.len())
    }

    /// Redacts `bytes` into `out`, stopping where more input could change the result. Returns the
    /// number of bytes consumed.
    fn redact(&self, bytes: &[u8], more_follows: bool, out: &mut Vec<u8>) -> usize {
        let mut done = 0;
        let mut end = if more_follows { self.undecided_from(bytes, 0) } else { bytes.len() };
        for found in self.finder.find_iter(bytes) {
            if found.start() >= end {
                break;
            }
            out.extend_from_slice(&bytes[done..found.start()]);
            out.extend_from_slice(REPLACEMENT.as_bytes());
            done = found.end();
            if done > end {
                end = self.undecided_from(bytes, done);
            }
        }
        out.extend_from_slice(&bytes[done..end]);
        end
    }
}

/// Redacts a stream. It holds back only what could be the start of a secret.
pub struct Redactor {
    secrets: Secrets,
    pending: Vec<u8>,
}

impl Redactor {
    /// Takes the next chunk, and appends to `out` what is now safe.
    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        let matcher = &self.secrets.0;
        if matcher.values.is_empty() {
            return out.extend_from_slice(bytes);
        }
        let joined;
        let bytes = if self.pending.is_empty() {
            bytes
        } else {
            joined = [&self.pending, bytes].concat();
            &joined
        };
        self.pending = bytes[matcher.redact(bytes, true, out)..].to_vec();
    }

    /// Appends what was held back, now that the stream has ended.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        self.secrets.0.redact(&std::mem::take(&mut self.pending), false, out);
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = || name.split(|it: char| !it.is_ascii_alphabetic()).filter(|it| !it.is_empty());
    let looks_secret = |word: &str| {
        let singular = word.strip_suffix('S').unwrap_or(word);
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|it| singular.ends_with(it))
    };
    let is_location = words().next_back().is_some_and(|last| LOCATION_WORDS.contains(&last))
        || name.starts_with("GIT_CONFIG_KEY_")
        || name.ends_with("_CREDENTIALS") && value.starts_with('/');
    words().any(looks_secret) && !is_location
}

/// The password in each `scheme://user:password@host`.
fn url_passwords(value: &str) -> impl Iterator<Item = &str> {
    value.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(['/', ' ']).next()?;
        let login = authority.rsplit_once('@')?.0;
        match login.split_once(':') {
            Some((_, password)) => Some(password),
            // With no colon, a long value is probably a token and a short one a user name.
            None => Some(login).filter(|login| login.len() >= 20),
        }
    })
}

/// The forms in which a value may be printed: as is, JSON-escaped, and line by line, since a
/// terminal changes line endings.
fn printed_forms(value: &str) -> Vec<String> {
    let escapes = [("\\", "\\\\"), ("\"", "\\\""), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t")];
    let in_json = escapes.iter().fold(value.to_owned(), |text, (from, to)| text.replace(from, to));
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= 2 * MIN_SECRET_LEN);
    lines.chain([value]).map(str::to_owned).chain([in_json]).collect()
}
