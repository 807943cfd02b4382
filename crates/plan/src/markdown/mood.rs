//! Whether an English line gives an order, as a task does, or states a fact, as a specification does.

use std::collections::HashSet;
use std::sync::LazyLock;

const VERBS: &str = "accept adapt add adjust adopt align allow apply archive audit avoid back backfill \
    benchmark bind build bump cache call capture change check choose clarify clean clear close collect \
    combine commit compare compile complete compute configure confirm connect consolidate convert copy \
    correct count cover create cut debug decide declare deduplicate define delete deploy deprecate \
    describe design detect develop disable display document download draft draw drop edit emit enable \
    enforce enhance ensure establish expand explain export expose extend extract fetch fill filter \
    finalize find finish fix format gate generate give guard handle harden hide hook identify implement \
    import improve include increase initialise initialize inject inline insert install integrate \
    introduce investigate keep let limit link lint list load log make map mark measure merge migrate \
    modify mount move normalize open optimise optimize parse pass patch persist pin polish populate \
    port prepare preserve prevent print profile provide prune publish push put raise read rebuild \
    record redesign reduce refactor refine refresh refuse regenerate register reject release remove \
    rename render reorganize repair replace report reproduce require reset resolve restore \
    restructure retry return reuse revert review rework rewrite route run save scaffold seed send \
    separate serve set setup ship show simplify skip sort speed spell split start stop store strip \
    support swap switch sync tag take teach test tidy tighten track translate trim tune turn unify \
    update upgrade upload use validate verify warn wire wrap write";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mood {
    Order,
    Statement,
    /// A bare name, or another language.
    Unknown,
}

impl Mood {
    pub fn of(line: &str) -> Self {
        static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| VERBS.split(' ').collect());
        let line = line[..line.floor_char_boundary(200)].to_lowercase();
        let line = pattern!(r"^(?:\[.?\]|[^\p{L}`])+").replace(&line, "");
        let states = pattern!(
            r"(?x) ^(?:an?|the|all|each|every|no|we|it|there|users?|some|this|only)\s
            | ^[a-z]{2,}[a-df-z]ed\s | ^(?:\S+\s+){1,3} (?:is|are|was|has|have|must|should|shall|can|cannot|will|may|does)\s"
        );
        let opens_with_verb = |text: &str| {
            let word = pattern!(r"^[\s*]*(?:re-)?([a-z]+)(?:[\s,/]|$)").captures(text);
            word.is_some_and(|it| KNOWN.contains(&it[1]))
        };
        // "`auth.rs`: add the check" names its place first.
        let after_place = line.split_once(':').map(|(_, rest)| rest);
        if opens_with_verb(&line) || after_place.is_some_and(opens_with_verb) {
            Self::Order
        } else if states.is_match(&line) {
            Self::Statement
        } else {
            Self::Unknown
        }
    }

    /// Whether at least half of `lines` are in this mood.
    pub fn prevails<'t>(self, lines: impl IntoIterator<Item = &'t str>) -> bool {
        // A sample is enough, and bounds the cost.
        let moods: Vec<Self> = lines.into_iter().take(200).map(Self::of).collect();
        !moods.is_empty() && 2 * moods.iter().filter(|it| **it == self).count() >= moods.len()
    }
}
