//! What the supervisor keeps in the engine's database.

use ralph_model::{ProjectId, Refusal};
use serde_json::Value;

use super::Engine;

#[doc(hidden)]
impl Engine {
    /// The projects that have a document.
    pub async fn projects_with_documents(&self) -> Result<Vec<ProjectId>, Refusal> {
        self.0.store.projects_with_documents().await.map_err(Refusal::failed)
    }

    /// A project's documents, by name.
    pub async fn documents(&self, project: &ProjectId) -> Result<Vec<(String, Value)>, Refusal> {
        self.0.store.documents(project.clone()).await.map_err(Refusal::failed)
    }

    /// Replaces a document, or with `None` deletes it.
    pub async fn save_document(
        &self,
        project: &ProjectId,
        name: &str,
        json: Option<Value>,
    ) -> Result<(), Refusal> {
        self.0
            .store
            .save_document(project.clone(), name.into(), json)
            .await
            .map_err(Refusal::failed)
    }
}
