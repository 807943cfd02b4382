//! A repository on another machine that stands in for the user's. It has their branches, tags and
//! rules for files, and none of their remotes, credentials, hooks or stashes.

use std::path::{Path, PathBuf};

use ralph_model::{Environment, Oid};
use serde::{Deserialize, Serialize};

use crate::command::{MAX_OUTPUT_BYTES, fields, line, path_from, quoted};
use crate::disk::{self, blocking};
use crate::error::{GitError, Result};
use crate::object::parse_oid;
use crate::repo::Repo;

/// The settings that decide how a file is stored, or whose name an agent's commits have.
const COPIED_SETTINGS: &str = r"^(user\.(name|email)|core\.(autocrlf|eol)|filter\..*)$";
const MAX_RULES_BYTES: u64 = 16 << 20;

/// All that a mirror starts with, but for its objects.
#[derive(Serialize, Deserialize)]
pub struct MirrorSetup {
    /// The files of its git directory.
    files: Vec<(PathBuf, String)>,
}

impl Repo {
    /// How to make a mirror, and what its refs point to.
    pub async fn mirror_setup(&self, env: &Environment) -> Result<(MirrorSetup, Vec<Oid>)> {
        let list = self.git("for-each-ref refs/heads refs/remotes refs/tags");
        let grep = self
            .git("grep -h -F --no-color -e filter= HEAD -- *.gitattributes")
            .env("GIT_LITERAL_PATHSPECS", "0");
        let (committed, format, refs, settings, ignore, attributes) = tokio::try_join!(
            grep.output(MAX_OUTPUT_BYTES),
            self.git("rev-parse --show-object-format").run(),
            list.arg("--format=%(objectname) %(refname)").run(),
            self.git("config -z --get-regexp").arg(COPIED_SETTINGS).run_optional(),
            self.global_rules("core.excludesFile", "ignore", env),
            self.global_rules("core.attributesFile", "attributes", env),
        )?;
        let refs = String::from_utf8_lossy(&refs).into_owned();
        let tips = refs.lines().filter_map(|it| parse_oid(it.split(' ').next()?)).collect();
        let format = line(&format);
        let mut config =
            format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {format}\n");

        let dir = self.common_dir().to_owned();
        let read = move || {
            let text = |file: &Path| {
                let bytes =
                    file.canonicalize().ok().and_then(|it| disk::read_start(&it, MAX_RULES_BYTES));
                String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
            };
            // Later rules win, as the repository's own do over the user's global ones.
            let rules = |global: &Path, own: &str| {
                (PathBuf::from(own), text(global) + "\n" + &text(&dir.join(own)))
            };
            let attributes = rules(&attributes, "info/attributes");
            let in_use = line(&committed.stdout) + " filter=lfs " + &attributes.1;
            config.extend(
                fields(&settings.unwrap_or_default()).filter_map(|it| config_entry(it, &in_use)),
            );
            let mut files = vec![
                ("HEAD".into(), "ref: refs/heads/main\n".into()),
                ("config".into(), config),
                ("packed-refs".into(), refs),
                rules(&ignore, "info/exclude"),
                attributes,
            ];
            if dir.join("shallow").is_file() {
                files.push(("shallow".into(), text(&dir.join("shallow"))));
            }
            Ok(MirrorSetup { files })
        };
        Ok((blocking(read).await?, tips))
    }

    /// The file of the user's own rules for all repositories.
    async fn global_rules(&self, setting: &str, usual: &str, env: &Environment) -> Result<PathBuf> {
        if let Some(path) = self.git("config --path --get").arg(setting).run_optional().await? {
            return Ok(self.root().join(path_from(path.trim_ascii_end())));
        }
        let at_home = || env.get("HOME").map(|home| Path::new(home).join(".config"));
        let dir = env.get("XDG_CONFIG_HOME").map(PathBuf::from).or_else(at_home);
        Ok(dir.map(|dir| dir.join("git").join(usual)).unwrap_or_default())
    }

    /// Makes an empty mirror whose top directory is `root`.
    pub async fn create_mirror(root: &Path, setup: MirrorSetup, env: &Environment) -> Result<Self> {
        let dir = root.join(".git");
        blocking(move || {
            ["objects/pack", "refs", "info"]
                .iter()
                .try_for_each(|it| disk::make_dir(&dir.join(it)))?;
            setup
                .files
                .iter()
                .try_for_each(|(name, text)| disk::write_file(&dir.join(name), text.as_bytes()))
        })
        .await?;
        let refused =
            || GitError::Refused(format!("git finds no repository in {}", root.display()));
        Self::discover(root, env).await?.ok_or_else(refused)
    }
}

/// A field of `git config -z`, as the lines of a configuration file. A filter's command may hold a
/// password, so one that `attributes` do not name is left out.
fn config_entry(field: &[u8], attributes: &str) -> Option<String> {
    let field = str::from_utf8(field).ok()?;
    let (key, value) = field.split_once('\n').unwrap_or((field, "true"));
    let (section, name) = key.rsplit_once('.')?;
    let quote = |text: &str| line(&quoted(Path::new(text)));
    let section = match section.split_once('.') {
        Some((_, filter)) if !attributes.contains(&format!("filter={filter}")) => return None,
        Some((section, subsection)) => format!("{section} {}", quote(subsection)),
        None => section.into(),
    };
    Some(format!("[{section}]\n{name} = {}\n", quote(value)))
}
