//! Gives each task an id that depends on its text, not on its position.

use std::collections::{HashMap, HashSet};

use ralph_model::{Task, slugify};
use unicode_normalization::UnicodeNormalization;

use crate::diagnostic::Diagnostics;
use crate::outline::Draft;

/// A slug does not end in one of these words.
const FILLERS: &[&str] = &[
    "a", "an", "and", "as", "at", "by", "for", "from", "in", "into", "its", "of", "on", "or",
    "that", "the", "to", "with",
];

pub(crate) fn assign(drafts: &mut [Draft], diagnostics: &mut Diagnostics<'_>) {
    let mut taken = HashSet::new();
    take_written(drafts, &mut taken, diagnostics);
    // Tasks whose slugs collide all move to a longer one, so that no id depends on position.
    for slug_of in [first_words, whole_title, with_group, with_digest] {
        let candidates: Vec<(usize, String)> = (drafts.iter().enumerate())
            .filter(|(_, draft)| draft.task.id.is_empty() && draft.foreign_id.is_none())
            .map(|(index, draft)| (index, slug_of(&draft.task)))
            .collect();
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for (_, slug) in &candidates {
            *uses.entry(slug).or_default() += 1;
        }
        for (index, slug) in &candidates {
            if uses[slug.as_str()] == 1 && taken.insert(slug.clone()) {
                drafts[*index].task.id = slug.as_str().into();
            }
        }
    }
    number_the_rest(drafts, &mut taken, diagnostics);
}

fn take_written(
    drafts: &mut [Draft],
    taken: &mut HashSet<String>,
    diagnostics: &mut Diagnostics<'_>,
) {
    let mut first_uses = HashMap::new();
    for draft in drafts.iter_mut() {
        let Some(id) = &draft.id else { continue };
        if let Some(line) = first_uses.get(&id.text) {
            let message = format!("duplicate id `{}`: line {line} has it already", id.text);
            diagnostics.error(&id.at, message, "give each task an id of its own");
        } else {
            first_uses.insert(id.text.clone(), diagnostics.line_of(&id.at));
            draft.task.id = id.text.as_str().into();
        }
        draft.aliases.extend(draft.foreign_id.take().map(|id| id.text));
    }
    taken.extend(first_uses.into_keys());
    for draft in drafts {
        if let Some(id) = &draft.foreign_id
            && taken.insert(id.text.clone())
        {
            draft.task.id = id.text.as_str().into();
        }
    }
}

/// Numbers the remaining tasks, which repeat a foreign id or have identical text.
fn number_the_rest(
    drafts: &mut [Draft],
    taken: &mut HashSet<String>,
    diagnostics: &mut Diagnostics<'_>,
) {
    let mut last_numbers: HashMap<String, usize> = HashMap::new();
    for draft in drafts.iter_mut().filter(|draft| draft.task.id.is_empty()) {
        let written = draft.foreign_id.as_ref();
        let stem = written.map_or_else(|| first_words(&draft.task), |id| id.text.clone());
        let number = last_numbers.entry(stem.clone()).or_insert(1);
        let mut id = stem.clone();
        while !taken.insert(id.clone()) {
            *number += 1;
            id = format!("{stem}-{number}");
        }
        if let Some(written) = written {
            let message = format!("the id `{stem}` repeats, so this task is known as `{id}`");
            diagnostics.warn(&written.at, message, "give it an id of its own");
        }
        draft.task.id = id.into();
    }
}

fn first_words(task: &Task) -> String {
    let slug = whole_title(task);
    let words: Vec<&str> = slug.split('-').collect();
    let last = words.iter().skip(3).position(|word| !FILLERS.contains(word));
    words[..last.map_or(words.len(), |last| last + 4)].join("-")
}

fn whole_title(task: &Task) -> String {
    let slug = slugify(&task.title.nfc().collect::<String>(), usize::MAX);
    if slug.is_empty() { "task".to_owned() } else { slug }
}

fn with_group(task: &Task) -> String {
    match slugify(task.group.as_deref().unwrap_or_default(), 3).as_str() {
        "" => whole_title(task),
        group => format!("{}-{group}", first_words(task)),
    }
}

fn with_digest(task: &Task) -> String {
    // FNV-1a, since ids are stored and the standard library's hashes may change.
    let bytes = task.text.bytes().chain(task.group.iter().flat_map(|group| group.bytes()));
    let digest = bytes
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}-{:06x}", first_words(task), digest & 0xff_ffff)
}
