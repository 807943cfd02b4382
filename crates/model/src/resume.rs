//! Resuming a plan under settings that have changed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Project, Settings, StoredSettings, Table};

/// The layers of a plan's settings that came with a call: named files, front matter and variables.
/// They are stored with the plan, because the call that resumes it may have none of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallLayers {
    /// Where the user's usual file was looked for; `None` if another was read in its place.
    pub user_file: Option<PathBuf>,
    /// What each layer set, by the layer's name.
    pub tables: BTreeMap<String, Table>,
    /// The part of `tables` that the usual file and the database did not override, and so never will.
    pub overrides: Table,
    /// Whether the defaults are those for issues.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub for_issue: bool,
}

/// What is needed to resolve a stored plan's settings again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanSettings {
    /// The plan's slug.
    pub slug: String,
    /// Its project.
    pub project: Project,
    /// The database's layers, and the plan's flags.
    pub stored: StoredSettings,
    /// The settings that it has now.
    pub settings: Settings,
    /// `None` if it was submitted without them, so that nobody knows where its settings came from.
    pub call_layers: Option<CallLayers>,
}

/// New settings for a stored plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SettingsChange {
    /// The plan's slug.
    pub slug: String,
    /// The settings that it is expected to have.
    pub old: Settings,
    /// Those that replace them.
    pub new: Settings,
    /// The layers within `new` that came with a call.
    pub call_layers: CallLayers,
}

/// What came of a [`SettingsChange`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resumed {
    /// A sentence for a person.
    pub message: String,
    /// What the user should know about the new settings before walking away.
    pub notices: Vec<String>,
}
