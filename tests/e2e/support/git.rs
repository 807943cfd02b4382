//! Git and the shell, as the user would run them in the checkout.

use super::World;
use super::command::Args;

impl World {
    /// Runs git, which must succeed, and returns its stdout without the last line break.
    #[track_caller]
    pub fn git(&self, args: impl Args) -> String {
        self.tool("git", args)
    }

    /// Runs a script under `sh -e`, which must succeed, and returns its stdout likewise.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.tool("sh", ["-ec", script])
    }

    #[track_caller]
    pub(super) fn tool(&self, program: &str, args: impl Args) -> String {
        let output = self.command(args).program(program).spawn_unrecorded().finish().success();
        output.stdout.trim_end_matches('\n').to_owned()
    }

    /// Commits everything in the checkout.
    #[track_caller]
    pub fn commit(&self, subject: &str) -> &Self {
        self.git("add --all");
        self.git(["commit", "--quiet", "--allow-empty", "-m", subject]);
        self
    }

    /// The commit that is checked out.
    pub fn head(&self) -> String {
        self.git("rev-parse HEAD")
    }

    /// The names of the local branches.
    pub fn branches(&self) -> Vec<String> {
        lines(&self.git("for-each-ref --format=%(refname:short) refs/heads"))
    }

    /// The tasks whose commits are on the user's branch, oldest first.
    pub fn landed(&self) -> Vec<String> {
        self.trailers("HEAD", "Ralph-Task")
    }

    /// Each value of a trailer such as `Ralph-Grade` in the history of `revision`, oldest first.
    #[track_caller]
    pub fn trailers(&self, revision: &str, key: &str) -> Vec<String> {
        let format = format!("--format=%(trailers:key={key},valueonly)");
        lines(&self.git(["log", "--reverse", &format, revision, "--"]))
    }

    /// Asserts that the checkout holds nothing modified, untracked or ignored.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.git("status --porcelain --ignored"), "", "the checkout is not clean");
    }
}

fn lines(text: &str) -> Vec<String> {
    text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}
