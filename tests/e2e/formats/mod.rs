//! Plans of other tools run as they are, and get their done marks back.

mod marks;
mod other_tools;
mod samples;
mod sections;

use crate::reviews::{PASS, court};
use crate::support::World;

/// A world whose agent makes a file for each task, and whose reviewer passes everything.
fn willing() -> World {
    court(r#"echo work >>"$RALPH_TASK_ID.txt""#, PASS)
}

fn sample(name: &str) -> String {
    let path = format!("{}/../plan/samples/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}
