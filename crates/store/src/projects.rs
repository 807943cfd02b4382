//! Projects, their fingerprints and the stored settings.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::{Project, ProjectId, Table};
use rusqlite::{Connection, Row, params};

use crate::database::{Result, Store};
use crate::json::{self, Json};

/// One property by which a project is recognised.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint {
    pub kind: String,
    pub value: String,
}

/// A project, with every fingerprint that it has had.
#[derive(Clone, Debug)]
pub struct KnownProject {
    pub project: Project,
    pub fingerprints: BTreeSet<Fingerprint>,
}

pub(crate) const BY_FINGERPRINT: &str = "
    SELECT p.id, p.root FROM fingerprints f JOIN projects p ON p.id = f.project
    WHERE f.kind = ?1 AND f.value = ?2";

impl Store {
    /// Every project, oldest first.
    pub async fn projects(&self) -> Result<Vec<Project>> {
        self.read(|db| {
            db.prepare("SELECT id, root FROM projects ORDER BY rowid")?
                .query_map([], project)?
                .collect()
        })
        .await
    }

    /// The projects that have had any of `fingerprints`.
    pub async fn projects_like(&self, fingerprints: Vec<Fingerprint>) -> Result<Vec<KnownProject>> {
        self.read(move |db| {
            let mut matching = db.prepare_cached(BY_FINGERPRINT)?;
            let mut found = BTreeMap::new();
            for Fingerprint { kind, value } in &fingerprints {
                for project in matching.query_map([kind, value], project)? {
                    let project = project?;
                    found.insert(project.id.clone(), project);
                }
            }
            found.into_values().map(|project| with_fingerprints(db, project)).collect()
        })
        .await
    }

    /// Adds the project or updates its root. Deletes its fingerprints of the kinds `replaced`, then
    /// adds `more`.
    pub async fn save_project(
        &self,
        project: Project,
        more: Vec<Fingerprint>,
        replaced: &'static [&str],
    ) -> Result<()> {
        self.write(move |db| {
            let id = project.id.as_str();
            db.execute(
                "INSERT INTO projects (id, root) VALUES (?1, ?2)
                 ON CONFLICT (id) DO UPDATE SET root = excluded.root",
                params![id, project.root.to_string_lossy()],
            )?;
            for kind in replaced {
                db.execute(
                    "DELETE FROM fingerprints WHERE project = ?1 AND kind = ?2",
                    [id, kind],
                )?;
            }
            let mut add = db.prepare("INSERT OR IGNORE INTO fingerprints VALUES (?1, ?2, ?3)")?;
            more.iter().try_for_each(|it| add.execute(params![it.kind, it.value, id]).map(drop))
        })
        .await
    }

    /// The stored settings of a project, or with `None` the user's.
    pub async fn settings(&self, project: Option<ProjectId>) -> Result<Table> {
        self.read(move |db| {
            let table = |row: &Row<'_>| json::column(row, 0);
            match project {
                Some(id) => {
                    db.query_row("SELECT settings FROM projects WHERE id = ?1", [&*id], table)
                }
                None => db.query_row("SELECT settings FROM user", [], table),
            }
        })
        .await
    }

    /// Replaces the stored settings of a project, or with `None` the user's.
    pub async fn save_settings(&self, project: Option<ProjectId>, table: Table) -> Result<()> {
        self.write(move |db| {
            match project {
                Some(id) => db.execute(
                    "UPDATE projects SET settings = ?1 WHERE id = ?2",
                    params![Json(table), &*id],
                ),
                None => db.execute("UPDATE user SET settings = ?1", [Json(table)]),
            }
            .map(drop)
        })
        .await
    }
}

fn project(row: &Row<'_>) -> rusqlite::Result<Project> {
    Ok(Project::new(row.get::<_, String>(0)?.into(), row.get::<_, String>(1)?.into()))
}

fn with_fingerprints(db: &Connection, project: Project) -> rusqlite::Result<KnownProject> {
    let fingerprints = db
        .prepare_cached("SELECT kind, value FROM fingerprints WHERE project = ?1")?
        .query_map([&*project.id], |row| Ok(Fingerprint { kind: row.get(0)?, value: row.get(1)? }))?
        .collect::<rusqlite::Result<_>>()?;
    Ok(KnownProject { project, fingerprints })
}
