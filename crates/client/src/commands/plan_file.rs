//! A plan's file, read, and the settings under which it runs.

use std::path::{Path, PathBuf};

use ralph_model::{Plan, PlanSource, Project, Settings, StoredSettings};
use ralph_vconfig::{Context, Resolved, Sources};

use crate::{CommandError, ReadArgs, Session, SettingsArgs};

/// A plan, with where it came from.
pub(super) struct PlanFile {
    pub(super) plan: Plan,
    pub(super) source: PlanSource,
    /// The path as the user gave it, for messages.
    given: PathBuf,
}

impl PlanFile {
    /// Reads `file`, and prints its warnings.
    pub(super) fn read(
        session: &Session,
        file: &Path,
        read: &ReadArgs,
    ) -> Result<Self, CommandError> {
        let options = read.options();
        let reading = ralph_plan::read_file(file, &options)?;
        for warning in reading.render_warnings() {
            // A warning that nobody can read is no reason to stop.
            let _ = session.ui().note(warning.trim_end());
        }
        let path = session.dir.join(file);
        let path = path.canonicalize().unwrap_or(path);
        if path.to_str().is_none() {
            return Err(CommandError::invalid(format!("the path {} is not UTF-8", path.display()))
                .hint("rename the file, or the directory that holds it"));
        }
        Ok(Self { plan: reading.plan, source: PlanSource::new(path, options), given: file.into() })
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

/// Reads a plan and its settings. It starts no supervisor, but takes the stored settings from one
/// that runs.
pub async fn load_plan(
    session: &Session,
    file: &Path,
    read: &ReadArgs,
    settings: &SettingsArgs,
) -> Result<(Plan, Settings), CommandError> {
    let sources = session.sources(settings.flags()?);
    let file = PlanFile::read(session, file, read)?;
    let stored = match session.link().connect().await {
        Ok(Some(_)) => session.stored_settings(Some(&file.source.path)).await?,
        _ => session.unregistered(),
    };
    let settings = file.settings(&sources, &stored)?.settings;
    Ok((file.plan, settings))
}
