//! A plan's file, read, and the settings under which it runs.

use std::path::{Path, PathBuf};

use ralph_model::{Mark, Plan, PlanSource, Project, ReadOptions, Settings, StoredSettings};
use ralph_observe::{Line, outline};
use ralph_plan::{ParsedPlan, PlanError};
use ralph_vconfig::{Context, Resolved, Sources};

use crate::{CommandError, ReadArgs, Session, SettingsArgs};

/// A plan, with where it came from.
pub(super) struct PlanFile {
    pub(super) plan: Plan,
    pub(super) source: PlanSource,
    /// The path as the user gave it, for messages.
    given: PathBuf,
    pub(super) remarks: Remarks,
}

/// A file's warnings, and what of it will not run.
#[derive(Clone, Default)]
pub(super) struct Remarks {
    warnings: Vec<String>,
    notes: Vec<Line>,
}

impl Remarks {
    pub(super) fn print(self, session: &Session) {
        // A failed write to stderr is no reason to stop.
        for warning in self.warnings {
            let _ = session.ui().note(warning.trim_end());
        }
        let _ = session.ui().show_stderr(self.notes);
    }
}

/// The path by which the supervisor knows the plan in `file`.
pub(super) fn locate(session: &Session, file: &Path) -> Result<PathBuf, CommandError> {
    let path = session.dir.join(file);
    let path = path.canonicalize().unwrap_or(path);
    if path.to_str().is_none() {
        return Err(CommandError::invalid(format!("the path {} is not UTF-8", path.display()))
            .hint("rename the file, or the directory that holds it"));
    }
    Ok(path)
}

impl PlanFile {
    /// Reads `file` as the flags ask, and otherwise as it was read when `stored` was.
    pub(super) fn read(
        session: &Session,
        file: &Path,
        flags: &ReadArgs,
        stored: &StoredSettings,
    ) -> Result<Self, CommandError> {
        let mut earlier = stored.reading.clone();
        let mut parsed = parse(file, flags, &earlier);
        let is_same =
            |it: &ParsedPlan| it.plan.tasks.iter().any(|it| stored.titles.contains(&it.title));
        // A file that now holds another plan is read anew, and its commands were never trusted.
        if !stored.titles.is_empty() && !parsed.as_ref().is_ok_and(is_same) {
            (earlier.reading, earlier.trust_commands) = (None, false);
            parsed = parse(file, flags, &earlier);
        }
        let parsed = parsed?;
        let source = PlanSource::new(locate(session, file)?, parsed.options.clone());
        let warnings = parsed.render_warnings();
        let notes = outline::reading_notes(&parsed.plan, &parsed.left_out);
        Ok(Self {
            plan: parsed.plan,
            source,
            given: file.into(),
            remarks: Remarks { warnings, notes },
        })
    }

    /// The settings for this plan, given what the database has.
    pub(super) fn settings(
        &self,
        sources: &Sources,
        (project, stored): &(Project, StoredSettings),
    ) -> Result<Resolved, CommandError> {
        let front_matter = Some((self.given.as_path(), &self.plan.settings));
        Ok(ralph_vconfig::resolve(
            sources,
            &Context { project: Some(project), stored, front_matter },
        )?)
    }
}

fn parse(file: &Path, flags: &ReadArgs, earlier: &ReadOptions) -> Result<ParsedPlan, PlanError> {
    let (mut options, tag) = (flags.over(earlier), flags.options().tag);
    let parsed = ralph_plan::read_file(file, &options);
    let has_work = |it: &ParsedPlan| it.plan.tasks.iter().any(|task| task.mark == Mark::Open);
    // Keep the earlier tag only while it has open tasks.
    if options.tag == tag || parsed.as_ref().is_ok_and(has_work) {
        return parsed;
    }
    options.tag = tag;
    ralph_plan::read_file(file, &options)
}

/// Reads a plan and its settings. It starts no supervisor, but takes the stored settings from one
/// that runs.
pub async fn load_plan(
    session: &Session,
    file: &Path,
    read: &ReadArgs,
    settings: &SettingsArgs,
) -> Result<(Plan, Settings), CommandError> {
    let sources = session.sources(settings.flags()?);
    let file = PlanFile::read(session, file, read, &StoredSettings::default())?;
    file.remarks.clone().print(session);
    let stored = match session.link().connect().await {
        Ok(Some(_)) => session.stored_settings(Some(&file.source.path)).await?,
        _ => session.first_settings().await?,
    };
    let settings = file.settings(&sources, &stored)?.settings;
    Ok((file.plan, settings))
}
