//! A plan's file as a submission.

use std::path::Path;

use ralph_model::{PlanSource, ReadOptions, Refusal, StoredSettings, Submission};
use ralph_vconfig::{Context, Sources};

/// Reads the plan in `file`, in any format that Ralph knows.
///
/// Its settings are the defaults, under those of its own front matter: no settings file and no
/// variable is read. Every mistake is in the refusal, with its line. Warnings go to `tracing`.
pub fn read_plan(file: impl AsRef<Path>) -> Result<Submission, Refusal> {
    let file = file.as_ref();
    let reading = ralph_plan::read_file(file, &ReadOptions::default())
        .map_err(|it| Refusal::invalid(it.to_string()))?;
    for warning in reading.render_warnings() {
        tracing::warn!("{warning}");
    }
    let front_matter = Some((file, &reading.plan.settings));
    let context = Context { project: None, stored: &StoredSettings::default(), front_matter };
    let settings = ralph_vconfig::resolve(&Sources::default(), &context)?.settings;

    let path = file.canonicalize().map_err(crate::files::at(file)).map_err(Refusal::failed)?;
    let mut submission = Submission::new(reading.plan, settings);
    submission.source = Some(PlanSource::new(path, reading.options));
    Ok(submission)
}
