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
const PARTIAL_CLONE_SETTINGS: &str = r"^(remote\..*\.promisor|extensions\.partialclone)$";
const SHALLOW: &str = "shallow";
const MAX_RULES_BYTES: u64 = 16 << 20;

/// All that a mirror starts with, but for its objects.
#[derive(Serialize, Deserialize)]
pub struct MirrorSetup {
    /// The files of its git directory.
    files: Vec<(PathBuf, Vec<u8>)>,
    /// What its refs point to.
    #[serde(skip)]
    pub tips: Vec<Oid>,
    /// False for a partial clone, which would have to download every old file to pass it on. The
    /// mirror then has no refs, and each commit without its parents.
    #[serde(skip)]
    pub has_history: bool,
}

impl Repo {
    /// How to make a mirror of it.
    pub async fn mirror_setup(&self, env: &Environment) -> Result<MirrorSetup> {
        let grep = self
            .git("grep -h -F --no-color -e filter= HEAD -- *.gitattributes")
            .env("GIT_LITERAL_PATHSPECS", "0");
        let (committed, format, promisors, settings, ignore, attributes) = tokio::try_join!(
            grep.output(MAX_OUTPUT_BYTES),
            self.git("rev-parse --show-object-format").run(),
            self.git("config --get-regexp").arg(PARTIAL_CLONE_SETTINGS).run_optional(),
            self.git("config -z --get-regexp").arg(COPIED_SETTINGS).run_optional(),
            self.global_rules("core.excludesFile", "ignore", env),
            self.global_rules("core.attributesFile", "attributes", env),
        )?;
        let has_history = promisors.is_none();
        let (refs, tips) = if has_history { self.sound_refs().await? } else { Default::default() };
        let format = line(&format);
        let mut config =
            format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {format}\n");

        let dir = self.common_dir().to_owned();
        let read = move || {
            let bytes = |file: &Path| {
                file.canonicalize().ok().and_then(|it| disk::read_start(&it, MAX_RULES_BYTES))
            };
            // Later rules win, as the repository's own do over the user's global ones.
            let rules = |global: &Path, own: &str| {
                let both = [global, &dir.join(own)].map(|file| bytes(file).unwrap_or_default());
                (PathBuf::from(own), both.join(&b'\n'))
            };
            let attributes = rules(&attributes, "info/attributes");
            let in_use = line(&committed.stdout) + " filter=lfs " + &line(&attributes.1);
            config.extend(
                fields(&settings.unwrap_or_default()).filter_map(|it| config_entry(it, &in_use)),
            );
            let mut files = vec![
                ("HEAD".into(), "ref: refs/heads/main\n".into()),
                ("config".into(), config.into()),
                ("packed-refs".into(), refs),
                rules(&ignore, "info/exclude"),
                attributes,
            ];
            files.extend(bytes(&dir.join(SHALLOW)).map(|commits| (SHALLOW.into(), commits)));
            Ok(MirrorSetup { files, tips, has_history })
        };
        blocking(read).await
    }

    /// Its branches and tags as the lines of `packed-refs`, and what they point to. One whose object
    /// is gone is left out.
    async fn sound_refs(&self) -> Result<(Vec<u8>, Vec<Oid>)> {
        let list = self.git("for-each-ref refs/heads refs/remotes refs/tags");
        let all = list.arg("--format=%(objectname) %(refname)").run().await?;
        let check = self.git("cat-file").arg("--batch-check=%(objectname) %(rest)");
        let checked = check.input(all).run().await?;
        let lines = checked.split_inclusive(|&byte| byte == b'\n');
        let sound: Vec<&[u8]> = lines.filter(|it| !it.ends_with(b" missing\n")).collect();
        let tips = sound.iter().filter_map(|it| parse_oid(line(it).split(' ').next()?)).collect();
        Ok((sound.concat(), tips))
    }

    /// Tells a mirror that it will never get the parents of `commit`.
    pub async fn mark_shallow(&self, commit: &Oid) -> Result<()> {
        let (file, entry) = (self.common_dir().join(SHALLOW), format!("{commit}\n"));
        blocking(move || {
            let known = disk::read_start(&file, MAX_RULES_BYTES).unwrap_or_default();
            disk::write_file(&file, &[known, entry.into()].concat())
        })
        .await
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
            setup.files.iter().try_for_each(|(name, text)| disk::write_file(&dir.join(name), text))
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
