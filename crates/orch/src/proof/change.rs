//! A change as text, and the trees that mix one side's code with the other's tests.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_git::{Edit, Repo};
use ralph_model::Oid;
use ralph_proof::{ChangedFile, Graft, Reach, TestFiles};

use crate::context::PlanContext;
use crate::error::Result;
use crate::files::blocking;
use crate::source;
use crate::state::Check;
use crate::target::guard::Protected;

/// A larger file is generated, and is judged by its path alone.
pub(super) const MAX_FILE_BYTES: usize = 2 << 20;
/// So is every file, once this much has been read.
const MAX_TOTAL_BYTES: usize = 64 << 20;

/// What differs between two trees, and which of that is test.
pub(super) struct Change {
    old: Oid,
    new: Oid,
    /// The same files as `files`, by names that need not be UTF-8.
    pub(super) changes: Vec<ralph_git::Change>,
    pub(super) files: Vec<ChangedFile>,
    pub(super) tests: TestFiles,
}

impl Change {
    /// `checks` and the `task`'s text tell which scripts are tests.
    pub(super) async fn read(
        cx: &PlanContext,
        (old, new): (&Oid, &Oid),
        checks: &[Check],
        task: &str,
    ) -> Result<Arc<Self>> {
        let repo = cx.repo()?;
        let mut changes = repo.changes(old, new).await?;
        changes.retain(|change| !source::is_ralphs(cx, &change.path));
        let (mut files, mut total) = (Vec::new(), 0);
        for change in &changes {
            let mut file =
                ChangedFile { path: change.path.to_string_lossy().into(), ..Default::default() };
            if TestFiles::needs_text(&file.path) && total < MAX_TOTAL_BYTES {
                let (old, new) =
                    (text(repo, old, &change.path).await?, text(repo, new, &change.path).await?);
                let size = old.iter().chain(&new).map(String::len).max().unwrap_or(0);
                total += size;
                if size <= MAX_FILE_BYTES {
                    (file.old, file.new) = (old, new);
                }
            }
            files.push(file);
        }

        let commands: Vec<String> = checks.iter().map(Check::to_string).collect();
        let mut reach = Reach::new(commands.iter().map(String::as_str), task);
        while let Some(path) = reach.wanted() {
            let found = text(repo, old, Path::new(path)).await?;
            reach.give(found.as_deref());
        }
        let globs = Protected::new(&cx.settings().tests);
        let named = files.iter().filter(|it| globs.covers(&it.path) || TestFiles::is_helper(it));
        let tests = TestFiles::new(reach, named.map(|file| file.path.clone()).collect());
        Ok(Arc::new(Self { old: old.clone(), new: new.clone(), changes, files, tests }))
    }

    /// What `look` finds. A large change takes long enough to hold up other work.
    pub(super) async fn scan<T: Send + 'static>(
        self: &Arc<Self>,
        look: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T> {
        let change = self.clone();
        Ok(blocking(move || Ok(look(&change))).await?)
    }

    /// The edits that give the new tree the old one's tests.
    pub(super) fn old_tests(&self) -> Vec<Edit> {
        self.grafts(&self.old, |file| (file.new.as_deref(), file.old.as_deref()))
    }

    /// The edits that give the old tree the new one's tests.
    pub(super) fn new_tests(&self) -> Vec<Edit> {
        self.grafts(&self.new, |file| (file.old.as_deref(), file.new.as_deref()))
    }

    /// `sides` gives a file's code and its tests, which are from `source`.
    fn grafts(
        &self,
        source: &Oid,
        sides: fn(&ChangedFile) -> (Option<&str>, Option<&str>),
    ) -> Vec<Edit> {
        let edit = |(change, file): (&ralph_git::Change, &ChangedFile)| {
            let ((code, tests), path) = (sides(file), change.path.clone());
            Some(match self.tests.graft(&file.path, code, tests)? {
                Graft::Whole => Edit::CopyFrom(path, source.clone()),
                Graft::Text(text) => Edit::Write(path, text.into_bytes()),
            })
        };
        self.changes.iter().zip(&self.files).filter_map(edit).collect()
    }

    /// The files in which anything but tests, and what they depend on, has changed.
    pub(super) fn code_paths(&self) -> Vec<PathBuf> {
        let has_code = |file: &ChangedFile| match self.tests.graft(
            &file.path,
            file.new.as_deref(),
            file.old.as_deref(),
        ) {
            _ if TestFiles::lists_dependencies(&file.path) => false,
            Some(Graft::Whole) => false,
            Some(Graft::Text(rest)) => {
                !rest.split_whitespace().eq(file.old.as_deref().unwrap_or("").split_whitespace())
            }
            None => true,
        };
        let pairs = self.changes.iter().zip(&self.files);
        pairs.filter(|(_, file)| has_code(file)).map(|(change, _)| change.path.clone()).collect()
    }

    /// Whether `check` names a test, or a test file, that only the new tree has.
    pub(super) fn adds_test_named_by(&self, check: &Check) -> bool {
        let command = check.to_string();
        let words = || command.split(|c: char| c.is_whitespace() || "'\":;&|".contains(c));
        let added = ralph_proof::added_tests(&self.files, &self.tests);
        if words().any(|word| added.iter().any(|name| name == word.trim_matches(['^', '$']))) {
            return true;
        }
        self.changes.iter().zip(&self.files).any(|(change, file)| {
            let [name, stem] = [change.path.file_name(), change.path.file_stem()];
            change.kind == ralph_git::ChangeKind::Added
                && self.tests.is_test(&file.path)
                && words()
                    .any(|word| Path::new(word).file_name() == name || Some(word.as_ref()) == stem)
        })
    }
}

pub(super) fn path_of(edit: &Edit) -> &Path {
    let (Edit::Write(path, _) | Edit::CopyFrom(path, _)) = edit;
    path
}

pub(super) async fn text(repo: &Repo, tree: &Oid, path: &Path) -> Result<Option<String>> {
    Ok(repo.read(tree, path).await?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
