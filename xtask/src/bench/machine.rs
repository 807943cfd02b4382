//! What `/proc` says of the machine and of a process.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::workspace::{command, stdout};

pub(super) fn describe() -> Result<String> {
    Ok(format!(
        "{} × {}, {:.0} GB, Linux {}, {}",
        std::thread::available_parallelism()?,
        field(&read("cpuinfo")?, "model name").unwrap_or(std::env::consts::ARCH),
        megabytes(&read("meminfo")?, "MemTotal")? / 1000.0,
        read("sys/kernel/osrelease")?.trim(),
        stdout(command("git").arg("--version"))?.trim(),
    ))
}

pub(super) fn load_average() -> Result<String> {
    Ok(read("loadavg")?.split(' ').next().unwrap_or_default().to_owned())
}

/// Clock ticks so far. Only user time can be attributed, as kernel threads work for us too.
pub(super) struct Usage {
    elapsed: f64,
    of_others: f64,
}

impl Usage {
    /// Our descendants count as ours once they have been waited for.
    pub(super) fn now() -> Result<Self> {
        let numbers = |text: &str| -> Vec<f64> {
            text.split_whitespace().skip(1).map_while(|word| word.parse().ok()).collect()
        };
        let (all, own) = (numbers(&read("stat")?), read("self/stat")?);
        let own = numbers(own.rsplit_once(") ").context("/proc/self/stat has no name")?.1);
        let (user, nice, own_user, childrens_user) = (all[0], all[1], own[10], own[12]);
        let of_others = user + nice - own_user - childrens_user;
        Ok(Self { elapsed: all.iter().take(8).sum(), of_others })
    }

    pub(super) fn share_of_others_since(&self, earlier: &Self) -> f64 {
        ((self.of_others - earlier.of_others) / (self.elapsed - earlier.elapsed)).max(0.0)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Process(pub(super) u32);

impl Process {
    pub(super) fn resident_mb(self) -> Result<f64> {
        megabytes(&read(&format!("{}/status", self.0))?, "VmRSS")
    }

    pub(super) fn peak_mb(self) -> Result<f64> {
        megabytes(&read(&format!("{}/status", self.0))?, "VmHWM")
    }

    /// The memory that it shares with no other process.
    pub(super) fn private_mb(self) -> Result<f64> {
        let totals = read(&format!("{}/smaps_rollup", self.0))?;
        Ok(megabytes(&totals, "Private_Clean")? + megabytes(&totals, "Private_Dirty")?)
    }

    /// For each thread, how often it has gone to sleep.
    pub(super) fn sleeps(self) -> Result<Vec<(PathBuf, f64)>> {
        let count = |(thread, status): (_, String)| {
            Ok((thread, number(&status, "voluntary_ctxt_switches")?))
        };
        self.of_each_thread("status")?.map(count).collect()
    }

    pub(super) fn children(self) -> Result<Vec<Self>> {
        let lists: String = self.of_each_thread("children")?.map(|(_, list)| list).collect();
        lists.split_whitespace().map(|pid| Ok(Self(pid.parse()?))).collect()
    }

    /// Whether this child of a supervisor is a keeper. The others are git, and have no children.
    pub(super) fn is_keeper(self) -> bool {
        self.children().is_ok_and(|children| !children.is_empty())
    }

    /// A thread that ends meanwhile is left out.
    fn of_each_thread(self, file: &str) -> Result<impl Iterator<Item = (PathBuf, String)>> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0))?.flatten();
        Ok(threads.filter_map(move |thread| {
            Some((thread.path(), fs::read_to_string(thread.path().join(file)).ok()?))
        }))
    }
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(format!("/proc/{path}")).with_context(|| format!("/proc/{path}"))
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn number(text: &str, name: &str) -> Result<f64> {
    let value = field(text, name).with_context(|| format!("/proc shows no {name}"))?;
    Ok(value.trim_end_matches(" kB").parse()?)
}

fn megabytes(text: &str, name: &str) -> Result<f64> {
    Ok(number(text, name)? * 1024.0 / 1e6)
}
