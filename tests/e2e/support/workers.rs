//! Remote workers, as processes of this machine that have a home of their own.

use std::fs;
use std::path::PathBuf;

use super::{BINARY, World};

impl World {
    /// Has agents and checks run behind a command, which notes each slot in `$SCRATCH/workers`.
    pub fn on_workers(&self) -> &Self {
        self.write(
            self.workers_home().join(".gitconfig"),
            self.read(self.home().join(".gitconfig")),
        );
        // The world's variables then pass for that machine's own, so no test need name them.
        self.behind(r#"unset RADIOACTIVE_RALPH_INHERITED; exec "$@""#)
            .set("executor.binary", BINARY)
    }

    /// Makes `script` that command. It gets the words to run, and the workers' home as `$HOME`.
    pub fn behind(&self, script: &str) -> &Self {
        fs::create_dir_all(self.workers_home()).unwrap();
        let home = self.workers_home().display().to_string();
        let script = format!(
            "echo \"$1\" >>\"$SCRATCH/workers\"; shift; export HOME='{home}'; cd; {script}"
        );
        let program = self.program("elsewhere", &script);
        self.set("executor.type", "command")
            .set("executor.command", [program.to_str().unwrap(), "{slot}"])
    }

    pub fn workers_home(&self) -> PathBuf {
        self.root().join("elsewhere")
    }

    /// The directory of each worker that has one.
    pub fn worker_dirs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.workers_home()).unwrap().flatten();
        entries
            .filter(|it| it.file_name().to_string_lossy().starts_with(".ralph-worker."))
            .map(|it| it.path())
            .collect()
    }
}
