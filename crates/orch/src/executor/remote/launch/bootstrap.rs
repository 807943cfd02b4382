//! Having a shell run a worker: find Ralph's executable there or copy it, and start it.

use std::env::consts::{ARCH, OS};

use ralph_model::text::shell_quoted;
use ralph_model::{Environment, Refusal};

use super::process::INHERITED;
use super::shell::{MARK, Machine, Place, Shell};
use super::{Request, StartError, Started};
use crate::executor::remote::protocol::{NAME, READY, about};
use crate::executor::remote::silence;
use crate::state::Progress;

pub(super) async fn run(
    request: &Request<'_>,
    place: Place,
    mut shell: Shell,
) -> Result<Started, StartError> {
    let cx = &request.job.cx;
    let binary = cx.settings().executor.binary.as_deref().unwrap_or(NAME);
    let machine = shell.look(request, place, binary).await?;
    let name = &machine.name;
    if machine.dir.is_empty() {
        let refusal = Refusal::failed(format!("{name} has no directory that a worker can write"));
        return Err(StartError::Refused(
            refusal.hint("see that it has `mktemp`, and a writable HOME or TMPDIR"),
        ));
    }
    provide_binary(request, &machine, &mut shell).await?;

    let clear = if machine.has_our_variables { without_variables(&cx.env) } else { String::new() };
    let seconds = silence(cx.settings()).as_secs();
    let start = format!("{clear}\"$binary\" worker \"$dir\" --silence {seconds}; exit\n");
    if shell.ask(&start).await? != READY[MARK.len()..] {
        return Err(StartError::Refused(Refusal::failed(format!(
            "the worker on {name} did not start"
        ))));
    }
    let Shell { stdin, stdout, mut host, .. } = shell;
    host.process.on_ready();
    Ok(Started { name: machine.name, stdin, stdout, host })
}

/// Sees that the shell's `$binary` is this version of Ralph. One that the user has named is never
/// replaced.
async fn provide_binary(
    request: &Request<'_>,
    machine: &Machine,
    shell: &mut Shell,
) -> Result<(), StartError> {
    let (job, ours, Machine { name, system, .. }) = (request.job, about(), machine);
    let named = job.cx.settings().executor.binary.as_ref();
    let lack = match (&machine.found, named) {
        (Some((_, about)), _) if *about == ours => return Ok(()),
        (Some((path, about)), _) => {
            format!("the workers' {path} answers \"{about}\", and this is {ours}")
        }
        (None, Some(named)) => format!("{name} has no {named}"),
        (None, None) => format!("{name} has no {NAME} on its PATH"),
    };
    let remedy =
        format!("install {ours} for {system} there, on the PATH or where `executor.binary` says");
    let refused = |why: String| Err(StartError::Refused(Refusal::failed(why).hint(&remedy)));
    let (Some(own), None) = (request.own_binary, named) else { return refused(lack) };
    if !is_like_ours(system) {
        return refused(format!("{lack}, and this one cannot run there: it is for {OS} {ARCH}"));
    }
    let copied = job.control.doing_if_slow("copying Ralph to its worker", shell.copy(own)).await?;
    if copied != ours {
        return refused(format!("{lack}, and a copy of this one does not run there: {copied}"));
    }
    if machine.found.is_some() {
        let remark = format!("{lack}, so this one is copied to each; to save that time, {remedy}");
        job.control.report(Progress::Remark(remark));
    }
    Ok(())
}

/// The start of a command that runs with none of `users` but those that every login has.
fn without_variables(users: &Environment) -> String {
    const KEPT: [&str; 9] =
        ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];
    let names = users.iter().map(|(name, _)| name).chain([INHERITED]);
    let options: String = names
        .filter(|name| !KEPT.contains(name))
        .map(|name| format!("-u {} ", shell_quoted(name)))
        .collect();
    format!("env {options}")
}

/// Whether this executable was built for what `uname -sm` names.
fn is_like_ours(system: &str) -> bool {
    let usual = system
        .to_lowercase()
        .replace("darwin", "macos")
        .replace("arm64", "aarch64")
        .replace("amd64", "x86_64");
    usual == format!("{OS} {ARCH}")
}
