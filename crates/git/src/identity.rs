//! Whose name goes on new commits, and whether they are signed.

use std::time::{Instant, SystemTime};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use gix_actor::SignatureRef;
use gix_object::bstr::BString;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::batch::MAX_CONFIG_AGE;
use crate::command::{MAX_OUTPUT_BYTES, line};
use crate::error::Result;
use crate::repo::Repo;

/// What git's configuration says about new commits.
#[derive(Clone)]
pub(crate) struct CommitConfig {
    pub author: Identity,
    pub committer: Identity,
    pub signs: bool,
    /// Cancelling this makes the next commit read the configuration again.
    pub stale: CancellationToken,
    read_at: Instant,
}

pub(crate) type CommitConfigCache = Mutex<Option<CommitConfig>>;

#[derive(Clone)]
pub(crate) struct Identity {
    name: String,
    email: String,
    /// The offset from UTC, such as `+0530`.
    zone: String,
}

impl Repo {
    /// Cached, because reading it takes three processes.
    pub(crate) async fn commit_config(&self) -> Result<CommitConfig> {
        let mut cache = self.0.commit_config.lock().await;
        if let Some(config) = &*cache
            && config.read_at.elapsed() < MAX_CONFIG_AGE
            && !config.stale.is_cancelled()
        {
            return Ok(config.clone());
        }
        let (author, committer, signs) = tokio::try_join!(
            self.identity("var GIT_AUTHOR_IDENT"),
            self.identity("var GIT_COMMITTER_IDENT"),
            self.git("config --type=bool commit.gpgsign").run_optional(),
        )?;
        let signs = signs.is_some_and(|value| line(&value) == "true");
        let (stale, read_at) = (CancellationToken::new(), Instant::now());
        let config = CommitConfig { author, committer, signs, stale, read_at };
        Ok(cache.insert(config).clone())
    }

    async fn identity(&self, command: &'static str) -> Result<Identity> {
        let ident = self.git(command).output(MAX_OUTPUT_BYTES).await?.stdout;
        let Ok(signature) = SignatureRef::from_bytes(&ident) else {
            return Ok(Identity::fallback());
        };
        let encoding = if str::from_utf8(&ident).is_ok() {
            UTF_8
        } else {
            // Git takes such a name to be in `i18n.commitEncoding`, or else in Latin-1.
            let label = self.git("config i18n.commitEncoding").run_optional().await?;
            let configured = label.and_then(|label| Encoding::for_label(&label));
            configured.filter(|it| *it != UTF_8).unwrap_or(WINDOWS_1252)
        };
        let decode = |bytes: &[u8]| encoding.decode_without_bom_handling(bytes).0.into_owned();
        Ok(Identity {
            name: decode(signature.name),
            email: decode(signature.email),
            zone: signature.time.split(' ').nth(1).unwrap_or("+0000").to_owned(),
        })
    }
}

impl Identity {
    /// For a user who has not told git their name.
    fn fallback() -> Self {
        Self { name: "Ralph".into(), email: "ralph@localhost".into(), zone: "+0000".into() }
    }

    /// The value of an `author` or `committer` header with the current time.
    pub fn header_now(&self, encoding: &'static Encoding) -> BString {
        let Self { name, email, zone } = self;
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        encoding.encode(&format!("{name} <{email}> {seconds} {zone}")).0.as_ref().into()
    }
}
