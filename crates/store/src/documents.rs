//! Named JSON documents of a project, whose shape is their owner's business.

use ralph_model::ProjectId;
use rusqlite::params;
use serde_json::Value;

use crate::database::{Result, Store};
use crate::json::{self, Json};

impl Store {
    pub async fn projects_with_documents(&self) -> Result<Vec<ProjectId>> {
        self.read(|db| {
            db.prepare("SELECT DISTINCT project FROM documents")?
                .query_map([], |row| Ok(row.get::<_, String>(0)?.into()))?
                .collect()
        })
        .await
    }

    /// Every document of a project, by name.
    pub async fn documents(&self, project: ProjectId) -> Result<Vec<(String, Value)>> {
        self.read(move |db| {
            db.prepare_cached("SELECT name, json FROM documents WHERE project = ?1 ORDER BY name")?
                .query_map([&*project], |row| Ok((row.get(0)?, json::column(row, 1)?)))?
                .collect()
        })
        .await
    }

    /// Replaces a document, or with `None` deletes it.
    pub async fn save_document(
        &self,
        project: ProjectId,
        name: String,
        json: Option<Value>,
    ) -> Result<()> {
        self.write(move |db| {
            match json {
                Some(json) => db.execute(
                    "INSERT OR REPLACE INTO documents VALUES (?1, ?2, ?3)",
                    params![&*project, name, Json(json)],
                ),
                None => db.execute(
                    "DELETE FROM documents WHERE project = ?1 AND name = ?2",
                    [&*project, &*name],
                ),
            }
            .map(drop)
        })
        .await
    }
}
