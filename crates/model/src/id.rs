//! The names by which things are known.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

macro_rules! text_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id! {
    /// A project, whatever its path is today.
    ProjectId
}
text_id! {
    /// One import of a plan. Safe in a path and in a ref's name; users see the slug instead.
    PlanId
}
text_id! {
    /// A task within its plan. It comes from the plan's file, so it may hold any text.
    TaskId
}
text_id! {
    /// A git object's full hexadecimal name.
    Oid
}

const SLUG_LIMIT: usize = 48;

/// The first `words` words of `text`, in lower case and joined by hyphens.
///
/// The result is safe in a branch's name and in a path. It is empty if `text` has no letter or
/// digit.
pub fn slugify(text: &str, words: usize) -> String {
    let lower = text.to_lowercase().replace(['\'', '’'], "");
    let mut slug = String::new();
    for word in lower.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).take(words) {
        if slug.is_empty() {
            slug.push_str(&word[..word.floor_char_boundary(SLUG_LIMIT)]);
        } else if slug.len() + word.len() < SLUG_LIMIT {
            slug.push('-');
            slug.push_str(word);
        } else {
            break;
        }
    }
    slug
}

#[cfg(test)]
mod tests {
    use super::slugify;

    #[test]
    fn a_slug_keeps_whole_words_of_any_script() {
        assert_eq!(slugify("Add the `Invoice` type, then more", 4), "add-the-invoice-type");
        assert_eq!(slugify("Don't ../escape", 4), "dont-escape");
        assert_eq!(slugify("検索を追加する", 4), "検索を追加する");
        assert_eq!(slugify("?!", 4), "");
        assert_eq!(slugify(&"é".repeat(100), 4).len(), 48);
    }
}
