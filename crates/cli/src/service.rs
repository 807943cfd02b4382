//! `service …`: the supervisor in the background.

use ralph_client::{CommandError, Exit, Session};
use ralph_ipc::{ConnectError, Connection, Hello, start_supervisor, stop_supervisor};
use ralph_model::Refusal;
use ralph_model::platform::require_unix;
use ralph_model::text::count;
use ralph_supervisor::Unit;

#[derive(clap::Subcommand)]
pub enum Service {
    /// Start the supervisor, and return once it answers
    Start,
    /// Pause the active plans, and end the supervisor
    Stop,
    /// Replace the supervisor; active plans carry on
    Restart,
    /// Show the supervisor; exits 0 only if it answers
    Status,
    /// Start it at login and after a crash, by systemd or launchd
    Install,
    /// Undo `install`
    Uninstall,
}

impl Service {
    pub async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let text = match self {
            Self::Start => start(session).await,
            Self::Stop => stop(session).await,
            Self::Restart => restart(session).await,
            Self::Status => status(session).await,
            Self::Install => install(session).await,
            Self::Uninstall => uninstall(session).await,
        };
        session.ui().say(text?)?;
        Ok(Exit::Done)
    }
}

async fn start(session: &Session) -> Result<String, Refusal> {
    let (message, hello) = match Connection::open(&session.state).await {
        Err(ConnectError::NotRunning) => ("Started the supervisor", launch(session).await?),
        opened => ("The supervisor is already running", opened?.peer().clone()),
    };
    Ok(format!("{message} ({}).", describe(&hello)))
}

async fn stop(session: &Session) -> Result<String, Refusal> {
    let active = match Connection::open(&session.state).await {
        Ok(connection) => connection.peer().active_plans,
        Err(ConnectError::OtherVersion { peer }) => peer.active_plans,
        Err(ConnectError::NotRunning) => 0,
        Err(error) => return Err(error.into()),
    };
    Ok(match (stop_supervisor(&session.state, true).await?, active) {
        (false, _) => "No supervisor is running.".into(),
        (true, 0) => "Stopped the supervisor.".into(),
        (true, _) => format!(
            "Stopped the supervisor, and paused {}.\nTo go on: `radioactive_ralph plan resume`",
            count(active, "plan")
        ),
    })
}

async fn restart(session: &Session) -> Result<String, Refusal> {
    require_unix("a supervisor in the background")?;
    let verb = if stop_supervisor(&session.state, false).await? { "Restarted" } else { "Started" };
    Ok(format!("{verb} the supervisor ({}).", describe(&launch(session).await?)))
}

async fn status(session: &Session) -> Result<String, Refusal> {
    let connection = Connection::open(&session.state).await?;
    let mut lines = vec![
        format!("The supervisor is running ({}).", describe(connection.peer())),
        format!("  state  {}", session.state.path().display()),
        format!("  log    {}", session.state.log_file().display()),
    ];
    lines.extend(installed(session).map(|unit| format!("  unit   {}", unit.file().display())));
    if connection.peer().is_older() {
        lines.push("It is older than this program: `radioactive_ralph service restart`".into());
    }
    Ok(lines.join("\n"))
}

async fn install(session: &Session) -> Result<String, Refusal> {
    require_unix("installing the service")?;
    let unit = Unit::new(&session.state, &session.env)?;
    unit.install(&session.program).await?;
    stop_supervisor(&session.state, false).await?;
    let started = describe(unit.start().await?.peer());
    Ok(format!("Installed {}.\nStarted the supervisor ({started}).", unit.file().display()))
}

async fn uninstall(session: &Session) -> Result<String, Refusal> {
    let unit = Unit::new(&session.state, &session.env)?;
    if !unit.file().exists() {
        return Ok("The service is not installed.".into());
    }
    unit.uninstall().await?;
    Ok(format!("Removed {}.", unit.file().display()))
}

/// Starts a supervisor, through the installed service if there is one and it works.
async fn launch(session: &Session) -> Result<Hello, Refusal> {
    if let Some(unit) = installed(session) {
        match unit.start().await {
            Ok(connection) => return Ok(connection.peer().clone()),
            Err(error) => {
                session.ui().note(format!("Going without the installed service: {error}")).ok();
            }
        }
    }
    Ok(start_supervisor(&session.program, &session.state, &session.env).await?.peer().clone())
}

fn installed(session: &Session) -> Option<Unit<'_>> {
    Unit::new(&session.state, &session.env).ok().filter(Unit::is_installed)
}

fn describe(Hello { pid, version, active_plans, .. }: &Hello) -> String {
    match active_plans {
        0 => format!("pid {pid}, version {version}"),
        _ => format!("pid {pid}, version {version}, {}", count(*active_plans, "active plan")),
    }
}
