//! Decoding the files that people write, such as plans and settings.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// A file's text, and how it was saved.
#[derive(Debug)]
pub struct Decoded<'a> {
    /// Without the byte order mark.
    pub text: Cow<'a, str>,
    /// Whether invalid bytes were replaced with U+FFFD.
    pub malformed: bool,
    bom: &'a [u8],
    encoding: &'static Encoding,
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and anything else as Windows-1252.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let (encoding, bom_len) = Encoding::for_bom(bytes).unwrap_or_else(|| match bytes {
        [1..=127, 0, 1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, 0, 1..=127, ..] => (UTF_16BE, 0),
        // A file with any multi-byte UTF-8 character is UTF-8, even if it is damaged elsewhere.
        _ if bytes.is_ascii() || bytes.utf8_chunks().any(|it| !it.valid().is_ascii()) => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let (bom, body) = bytes.split_at(bom_len);
    let (text, malformed) = encoding.decode_without_bom_handling(body);
    Decoded { text, malformed, bom, encoding }
}

impl Decoded<'_> {
    /// The encoding's standard name, such as `UTF-8`.
    pub fn encoding_name(&self) -> &'static str {
        self.encoding.name()
    }

    /// Whether the file was read as Windows-1252, which cannot hold every character.
    pub fn is_legacy(&self) -> bool {
        self.encoding == WINDOWS_1252
    }

    /// Encodes `text` as this file was saved, with its byte order mark if it had one.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let mut bytes = self.bom.to_vec();
        // `encoding_rs` has no UTF-16 encoder.
        if self.encoding == UTF_16LE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            bytes.extend_from_slice(&self.encoding.encode(text).0);
        }
        bytes
    }
}

/// `text` without a leading byte order mark, for what a program wrote as UTF-8.
pub fn strip_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_documented_encoding_is_read_and_written_back() {
        for bytes in [
            &b"ab\xc3\xa9"[..],
            b"\xef\xbb\xbfab\xc3\xa9",
            b"\xff\xfea\0b\0\xe9\0",
            b"\xfe\xff\0a\0b\0\xe9",
            b"a\0b\0\xe9\0",
            b"\0a\0b\0\xe9",
            b"ab\xe9",
        ] {
            let file = decode(bytes);
            assert_eq!((&*file.text, file.malformed), ("abé", false), "{bytes:?}");
            assert_eq!(file.is_legacy(), bytes == b"ab\xe9");
            assert_eq!(file.encode(&file.text), bytes);
        }
    }

    #[test]
    fn damaged_utf_8_is_not_read_as_windows_1252() {
        let file = decode(b"\xc3\xa9 \xff");
        assert_eq!((file.encoding_name(), file.malformed), ("UTF-8", true));
    }
}
