//! Following one plan until it is no longer active.

use std::time::Duration;

use ralph_ipc::{Ask, Connection, Response, start_supervisor};
use ralph_model::{PlanState, Scope};
use ralph_observe::{Line, Narrator, PlanView, Snapshot, Tone, Update, advice, pages};
use tokio::time::{Instant, sleep_until};

use crate::link::{Answers, out_of_turn};
use crate::live::Live;
use crate::{CommandError, Exit, Session, Ui};

/// How often the live lines are drawn while something moves, and while only the clock does.
const BUSY_FRAME: Duration = Duration::from_millis(100);
const IDLE_FRAME: Duration = Duration::from_secs(1);
/// How long `service restart` or a service manager is given to bring the supervisor back.
const COMEBACK: Duration = Duration::from_secs(1);
/// A supervisor that dies this often with no task moving will not do better the next time.
const MOST_REVIVALS: u32 = 10;

/// Who follows a plan, and what they are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// A person, from the start of the run.
    Starter,
    /// A person, from now on.
    Latecomer,
    /// A program reads stdout, so stderr is told what the plan waits for.
    Script,
    /// Nobody: only the end counts.
    Absent,
}

/// Follows the plan `slug` through any restart of the supervisor, and gives the last picture.
pub(crate) async fn follow(
    session: &Session,
    slug: &str,
    audience: Audience,
) -> Result<Snapshot, CommandError> {
    let mut follower = Follower {
        session,
        slug,
        audience,
        ui: session.ui(),
        narrator: match audience {
            Audience::Script => Narrator::of_waits(slug),
            _ => Narrator::new(slug, audience == Audience::Starter),
        },
        live: Live::new(session.ui()),
        untold: Vec::new(),
        revivals: 0,
    };
    let mut connection = session.supervisor().await?;
    loop {
        let scope = Scope::One(Some(slug.to_owned()));
        let ask = Ask::Follow { scope, lend_environment: true };
        let stopped = follower.listen(session.link().ask(connection, ask).await?).await?;
        follower.draw().await?;
        if stopped {
            return Ok(follower.narrator.snapshot().clone());
        }
        connection = follower.reconnect().await?;
    }
}

struct Follower<'a> {
    session: &'a Session,
    slug: &'a str,
    audience: Audience,
    ui: Ui,
    narrator: Narrator,
    live: Live,
    /// Lines that wait for the next frame.
    untold: Vec<Line>,
    /// Supervisors that were started since a task last changed.
    revivals: u32,
}

impl Follower<'_> {
    /// Takes updates in. True once the plan has stopped, and false if the supervisor goes first.
    async fn listen(&mut self, mut updates: Answers) -> Result<bool, CommandError> {
        let animated = self.is_watched() && self.ui.terminal().is_some();
        let mut next_frame = Instant::now() + BUSY_FRAME;
        loop {
            let response = tokio::select! {
                biased;
                () = sleep_until(next_frame), if animated => {
                    self.draw().await?;
                    next_frame = Instant::now() + if self.is_busy() { BUSY_FRAME } else { IDLE_FRAME };
                    continue;
                }
                response = updates.next() => response?,
            };
            let update = match response {
                Some(Response::Update(update)) => update,
                Some(_) => return Err(out_of_turn()),
                None => return Ok(false),
            };
            if matches!(update, Update::Task { .. }) {
                self.revivals = 0;
            }
            self.untold.extend(self.narrator.take(update, &self.ui.viewport()));
            match self.narrator.plan() {
                None => return Err(CommandError::failed(format!("{} was removed", self.slug))),
                Some(plan) if plan.state != PlanState::Active => return Ok(true),
                Some(_) if animated => next_frame = next_frame.min(Instant::now() + BUSY_FRAME),
                Some(_) => self.draw().await?,
            }
        }
    }

    fn is_watched(&self) -> bool {
        matches!(self.audience, Audience::Starter | Audience::Latecomer)
    }

    fn is_busy(&self) -> bool {
        self.narrator.plan().is_some_and(|plan| {
            plan.activity.is_some() || plan.tasks.iter().any(|task| task.state.is_in_flight())
        })
    }

    async fn draw(&mut self) -> Result<(), CommandError> {
        let lasting = std::mem::take(&mut self.untold);
        if self.is_watched() {
            let live = |height| self.narrator.live(&self.ui.viewport(), height);
            self.live.draw(lasting, live).await?;
        } else if self.audience == Audience::Script && !lasting.is_empty() {
            // A remark that nobody can read is no reason to stop.
            let _ = self.ui.show_aside(lasting);
        }
        Ok(())
    }

    /// `service stop` pauses the plan before the supervisor goes, so this follows only a restart
    /// or a crash.
    async fn reconnect(&mut self) -> Result<Connection, CommandError> {
        let Session { program, state, env, .. } = self.session;
        self.remark("Lost the supervisor; reconnecting.");
        if let Some(connection) = self.session.link().reconnect(COMEBACK).await? {
            return Ok(connection);
        }
        if !state.path().exists() {
            let dir = state.path().display();
            return Err(CommandError::failed(format!("the state directory {dir} is gone")));
        }
        self.revivals += 1;
        if self.revivals > MOST_REVIVALS {
            return Err(CommandError::failed("the supervisor keeps dying")
                .hint(format!("its log is {}", state.log_file().display())));
        }
        let connection = start_supervisor(program, state, env).await?;
        self.remark("Started a new supervisor, which carries on.");
        Ok(connection)
    }

    fn remark(&mut self, text: &str) {
        if self.audience != Audience::Absent {
            self.live.clear();
            self.ui.remark(text);
        }
    }
}

/// Prints how the plan `slug` ended, as a summary or as `json`, and gives the exit for that.
pub(crate) fn conclude(
    ui: &Ui,
    snapshot: &Snapshot,
    slug: &str,
    json: bool,
) -> Result<Exit, CommandError> {
    let plan = snapshot.plan(slug).ok_or_else(out_of_turn)?;
    let printed = if json {
        ui.json(snapshot).and_then(|()| {
            ui.show_aside(plan.unchecked.iter().map(|sentence| Line::of(Tone::Warn, sentence)))
        })
    } else {
        ui.show([Line::default()].into_iter().chain(pages::summary(snapshot, plan, &ui.viewport())))
    };
    match printed.map_err(CommandError::from) {
        Err(error) if !error.is_output_closed() => Err(error),
        _ => Ok(exit_for(plan)),
    }
}

/// The exit for a plan that has stopped.
pub(crate) fn exit_for(plan: &PlanView) -> Exit {
    if plan.delivered { Exit::Done } else { Exit::Short }
}

/// Says that the plan `slug` runs on unwatched.
pub(crate) fn say_detached(ui: &Ui, slug: &str) {
    let again = advice::for_plan("plan wait", slug);
    ui.remark(format!("Detached. The plan goes on; {again} follows it again."));
}

/// Output that nobody reads only detaches. The plan is not known to be done, so that is no exit 0.
pub(crate) fn detach_if_unread(ended: Result<Exit, CommandError>) -> Result<Exit, CommandError> {
    ended.or_else(|error| if error.is_output_closed() { Ok(Exit::Short) } else { Err(error) })
}
