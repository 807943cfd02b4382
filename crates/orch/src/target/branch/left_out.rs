//! Litter stays out of a task's work unless the task names it, and the summary says so.

use std::path::Path;

use ralph_git::{Litter, LitterKind, MAX_NEW_FILE_BYTES};
use ralph_model::text::list;

use crate::context::PlanContext;
use crate::copies::is_copied;
use crate::state::LEFT_OUT;

/// Nobody misses a cache, or what Ralph itself copied in.
pub(super) fn remarks(cx: &PlanContext, left_out: &[Litter]) -> Vec<String> {
    let is_ours = |path: &Path| {
        is_copied(cx, path) || cx.plan.setup.reading.iter().any(|it| it.starts_with(path))
    };
    let large = format!("files over {} MiB", MAX_NEW_FILE_BYTES >> 20);
    let kinds = [
        (LitterKind::Packages, "installed packages"),
        (LitterKind::BuildOutput, "build output"),
        (LitterKind::Secrets, "secrets"),
        (LitterKind::CoreDump, "core dumps"),
        (LitterKind::Large, &large),
    ];
    let remark = |(kind, what)| {
        let those = left_out.iter().filter(|it| it.kind == kind && !is_ours(&it.path));
        let paths = list(those.map(|it| it.path.display()));
        (!paths.is_empty())
            .then(|| format!("{LEFT_OUT} {what} that the task does not name: {paths}"))
    };
    kinds.into_iter().filter_map(remark).collect()
}
