//! Running git non-interactively, with limits on time and output.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use ralph_model::Environment;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::error::{GitError, IoContext, Result};
use crate::os;

/// Long enough to check out a very large repository.
pub(crate) const GIT_TIMEOUT: Duration = Duration::from_secs(600);
/// The limit on one call's stdout.
pub(crate) const MAX_OUTPUT_BYTES: usize = 256 << 20;
const MAX_STDERR_BYTES: usize = 16 << 10;
/// How long to keep reading stderr after git has failed. A daemon that git started may hold it open
/// forever.
pub(crate) const STDERR_TIMEOUT: Duration = Duration::from_secs(2);

/// Variables that would point git at another repository, change its output or give it a terminal.
const DROPPED: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_DATE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INDEX_VERSION",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_TRACE2_EVENT_BRIEF",
    "GIT_WORK_TREE",
    "GPG_TTY",
    "LANGUAGE",
];

const FORCED: &[(&str, &str)] = &[
    ("GCM_INTERACTIVE", "never"),
    ("GIT_ASKPASS", ""),
    ("GIT_EDITOR", "false"),
    ("GIT_FLUSH", "1"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LC_ALL", "C"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

const SETTINGS: &[&str] = &[
    "core.filesRefLockTimeout=2000",
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.packedRefsTimeout=10000",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

/// The git executable, and the environment that it runs in.
#[derive(Debug)]
pub(crate) struct Program {
    pub path: PathBuf,
    env: Environment,
}

impl Program {
    /// Looks on `env`'s PATH. Relative entries would lead into an agent's files, and are skipped.
    pub fn find(env: &Environment) -> Result<Arc<Self>> {
        let search_path = ralph_model::search_path::absolute(env);
        let path =
            which::which_in_global("git", search_path.as_ref()).ok().and_then(|mut it| it.next());
        let kept = env.iter().filter(|(name, _)| !DROPPED.contains(name));
        let mut env: Environment = kept.chain(FORCED.iter().copied()).collect();
        env.set("PATH", search_path.unwrap_or_default().to_string_lossy());
        Ok(Arc::new(Self { path: path.ok_or(GitError::NotInstalled)?, env }))
    }
}

/// A builder for one git command.
pub(crate) struct Git {
    pub name: &'static str,
    program: Arc<Program>,
    cwd: PathBuf,
    env: Vec<(&'static str, OsString)>,
    options: Vec<OsString>,
    args: Vec<OsString>,
    input: Option<Vec<u8>>,
    stdin: Option<File>,
    stdout: Option<File>,
    timeout: Duration,
}

/// The exit status and output of a git command.
pub(crate) struct Output {
    name: &'static str,
    /// `None` if git was killed for exceeding the output limit.
    status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Git {
    /// `command_line` is the subcommand and its fixed arguments, with spaces between them.
    pub fn new(program: &Arc<Program>, cwd: &Path, command_line: &'static str) -> Self {
        let git = Self {
            name: command_line.split(' ').next().unwrap_or(command_line),
            program: Arc::clone(program),
            cwd: cwd.to_owned(),
            env: Vec::new(),
            options: Vec::new(),
            args: command_line.split(' ').map(OsString::from).collect(),
            input: None,
            stdin: None,
            stdout: None,
            timeout: GIT_TIMEOUT,
        };
        git.settings(SETTINGS)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().to_owned()));
        self
    }

    /// Overrides the user's configuration, each as `key=value`.
    pub fn settings(mut self, settings: &[&str]) -> Self {
        self.options.extend(settings.iter().flat_map(|setting| ["-c".into(), setting.into()]));
        self
    }

    /// Overrides one setting through the environment. Unlike `-c`, this allows a `=` in the key, as
    /// in a branch's name.
    pub fn named_setting(mut self, key: &str, value: &str) -> Self {
        self.options.push(format!("--config-env={key}=RALPH_GIT_SETTING").into());
        self.env("RALPH_GIT_SETTING", value)
    }

    /// Runs on the files in `root`.
    pub fn work_tree(mut self, root: &Path) -> Self {
        self.cwd = root.to_owned();
        self.env("GIT_WORK_TREE", root)
    }

    pub fn input(mut self, bytes: Vec<u8>) -> Self {
        self.input = Some(bytes);
        self
    }

    pub fn stdin(mut self, file: File) -> Self {
        self.stdin = Some(file);
        self
    }

    /// Its output goes there, and is not limited.
    pub fn stdout(mut self, file: File) -> Self {
        self.stdout = Some(file);
        self
    }

    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// Returns stdout, or an error if git failed.
    pub async fn run(self) -> Result<Vec<u8>> {
        self.output(MAX_OUTPUT_BYTES).await?.success()
    }

    /// Like [`Self::run`], but returns `None` for exit code 1, which means "no" or "not found".
    pub async fn run_optional(self) -> Result<Option<Vec<u8>>> {
        let output = self.output(MAX_OUTPUT_BYTES).await?;
        if output.code() == Some(1) { Ok(None) } else { output.success().map(Some) }
    }

    /// Runs git until it ends, or has printed more than `limit` bytes.
    pub async fn output(mut self, limit: usize) -> Result<Output> {
        let stdin = match self.stdin.take() {
            Some(file) => file.into(),
            None if self.input.is_some() => Stdio::piped(),
            None => Stdio::null(),
        };
        let stdout = self.stdout.take().map_or_else(Stdio::piped, Stdio::from);
        let mut guard = ChildGuard::new(self.spawn(stdin, stdout, Stdio::piped())?);
        let stderr_pipe = guard.child().stderr.take();
        let mut stderr = Vec::new();
        let (status, stdout) = {
            let input = self.input.take().unwrap_or_default();
            let mut work = std::pin::pin!(timeout(self.timeout, guard.communicate(&input, limit)));
            let mut read_stderr = std::pin::pin!(keep_tail(stderr_pipe, &mut stderr));
            let (ended, is_stderr_closed) = tokio::select! {
                ended = &mut work => (ended, false),
                () = &mut read_stderr => (work.await, true),
            };
            let timed_out = GitError::TimedOut { command: self.name, limit: self.timeout };
            let (status, stdout) = ended.map_err(|_| timed_out)?.with_path(&self.program.path)?;
            if !is_stderr_closed && status.is_some_and(|status| !status.success()) {
                _ = timeout(STDERR_TIMEOUT, read_stderr).await;
            }
            (status, stdout)
        };
        Ok(Output { name: self.name, status, stdout, stderr })
    }

    /// Starts git in a process group of its own, out of reach of the terminal and its Ctrl-C.
    pub fn spawn(&self, stdin: Stdio, stdout: Stdio, stderr: Stdio) -> Result<Child> {
        tracing::trace!(command = self.name, cwd = %self.cwd.display(), "starting git");
        os::in_new_process_group(&mut Command::new(&self.program.path))
            .args(&self.options)
            .args(&self.args)
            .current_dir(&self.cwd)
            .env_clear()
            .envs(self.program.env.iter())
            .envs(self.env.iter().map(|(name, value)| (name, value)))
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .map_err(|error| GitError::Spawn {
                command: self.name,
                dir: self.cwd.clone(),
                source: error,
            })
    }
}

impl Output {
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    pub fn is_truncated(&self) -> bool {
        self.status.is_none()
    }

    pub fn stderr_contains(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.stderr).contains(text)
    }

    pub fn success(self) -> Result<Vec<u8>> {
        match self.status {
            Some(status) if status.success() => Ok(self.stdout),
            Some(status) => Err(failure(self.name, status, &self.stderr)),
            None => Err(GitError::Failed {
                command: self.name,
                message: format!("it printed more than {} MB", MAX_OUTPUT_BYTES >> 20),
            }),
        }
    }
}

/// A running git. Dropping it ends git and whatever git started: filters, ssh, a signing program.
pub(crate) struct ChildGuard(Option<Child>);

impl ChildGuard {
    pub fn new(child: Child) -> Self {
        Self(Some(child))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().expect("only `drop` takes the child")
    }

    async fn communicate(
        &mut self,
        input: &[u8],
        limit: usize,
    ) -> std::io::Result<(Option<ExitStatus>, Vec<u8>)> {
        let (stdin, stdout) = (self.child().stdin.take(), self.child().stdout.take());
        let mut output = Vec::new();
        let write = async {
            if let Some(mut stdin) = stdin {
                // If git closed its stdin early, its exit status reports why.
                _ = stdin.write_all(input).await;
            }
        };
        let read = async {
            let Some(stdout) = stdout else { return Ok(0) };
            stdout.take((limit as u64).saturating_add(1)).read_to_end(&mut output).await
        };
        let ((), read) = tokio::join!(write, read);
        let status = if read? > limit { None } else { Some(self.child().wait().await?) };
        Ok((status, output))
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        if let Some(child) = self.0.take() {
            os::kill_group(child);
        }
    }
}

/// Reads `stream` to its end, and keeps the last [`MAX_STDERR_BYTES`].
pub(crate) async fn keep_tail(stream: Option<impl AsyncRead + Unpin>, tail: &mut Vec<u8>) {
    let Some(mut stream) = stream else { return };
    while stream.read_buf(tail).await.is_ok_and(|count| count > 0) {
        tail.drain(..tail.len().saturating_sub(MAX_STDERR_BYTES));
    }
}

pub(crate) fn failure(command: &'static str, status: ExitStatus, stderr: &[u8]) -> GitError {
    if status.code().is_none() {
        return GitError::Killed { command, status };
    }
    let mut text = String::from_utf8_lossy(stderr).trim().to_owned();
    text.retain(|c| !c.is_control() || c == '\n' || c == '\t');
    GitError::Failed { command, message: if text.is_empty() { status.to_string() } else { text } }
}

/// Output as text, without trailing whitespace. Lossy, so not for paths or commit text.
pub(crate) fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output.trim_ascii_end()).into_owned()
}

/// Splits the NUL-terminated output of `-z`.
pub(crate) fn fields(output: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    output.split_inclusive(|&byte| byte == 0).map(|it| it.strip_suffix(b"\0").unwrap_or(it))
}

pub(crate) fn path_from(bytes: &[u8]) -> PathBuf {
    os::name_from(bytes).into()
}

/// A path in the quotes that git reads in its configuration and in lists of paths.
pub(crate) fn quoted(path: &Path) -> Vec<u8> {
    let escaped = path.as_os_str().as_encoded_bytes().iter().flat_map(|&byte| match byte {
        b'"' | b'\\' => vec![b'\\', byte],
        b'\n' => b"\\n".to_vec(),
        _ => vec![byte],
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}

/// Appends one NUL-terminated record for `-z --stdin`.
pub(crate) fn push_record(input: &mut Vec<u8>, prefix: &str, path: &Path) {
    input.extend(prefix.as_bytes());
    input.extend(path.as_os_str().as_encoded_bytes());
    input.push(0);
}
