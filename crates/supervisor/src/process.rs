//! The supervisor as a process: its session, its signals, its start and its end.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use ralph_ipc::{Listener, StateDir, VERSION};
use ralph_model::{Environment, Refusal};

use crate::lock::Lock;
use crate::server::{Server, Stop};
use crate::socket_file::SocketFile;
use crate::{log, os};

/// How the supervisor was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// By a person or a service manager. It logs to stderr as well.
    Foreground,
    /// By [`ralph_ipc::start_supervisor`], which reads its stderr until it is ready.
    Detached,
}

/// Why the supervisor did not start.
#[derive(Debug, thiserror::Error)]
pub enum SupervisorError {
    /// Another one has the state directory.
    #[error(
        "a supervisor is already running in {}{}",
        dir.display(), pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default()
    )]
    AlreadyRunning { dir: PathBuf, pid: Option<u32> },
    /// The state directory cannot be used.
    #[error("cannot keep state in {}: {cause}", dir.display())]
    StateDir {
        dir: PathBuf,
        #[source]
        cause: io::Error,
    },
    /// A thread, a signal handler or a session could not be created.
    #[error("cannot set the supervisor's process up: {0}")]
    System(#[from] io::Error),
    /// The engine did not open.
    #[error(transparent)]
    Engine(Refusal),
}

impl From<SupervisorError> for Refusal {
    fn from(error: SupervisorError) -> Self {
        let message = error.to_string();
        match error {
            SupervisorError::AlreadyRunning { .. } => Self::invalid(message)
                .hint("use it, or end it with `radioactive_ralph service stop`"),
            SupervisorError::StateDir { .. } => {
                Self::invalid(message).hint("set RALPH_STATE_DIR to a directory of your own")
            }
            SupervisorError::System(_) => Self::failed(message),
            SupervisorError::Engine(refusal) => refusal,
        }
    }
}

/// Makes this process the supervisor of `state`, until it is stopped. It takes over the process's
/// signals, working directory and `tracing`, and the process must exit once it returns.
pub fn run(state: &StateDir, env: &Environment, mode: Mode) -> Result<(), SupervisorError> {
    let dir = || state.path().to_owned();
    let unusable = |cause| SupervisorError::StateDir { dir: dir(), cause };
    if mode == Mode::Detached {
        os::leave_terminal()?;
    }
    std::env::set_current_dir("/")?;
    let Some(lock) = Lock::take(state).map_err(unusable)? else {
        return Err(SupervisorError::AlreadyRunning { dir: dir(), pid: Lock::holder(state) });
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let kept = runtime.block_on(async {
        let signalled = os::signals()?;
        // Bind before the engine opens, so that early clients queue and need not poll.
        let listener = Listener::bind(state).map_err(unusable)?;
        let socket = SocketFile::at(&state.socket_file()).map_err(unusable)?;
        let log = log::start(&state.log_file(), env.get("RALPH_LOG"), mode == Mode::Foreground)
            .map_err(unusable)?;
        let server = Server::open(state, env).await.map_err(SupervisorError::Engine)?;
        tracing::info!(version = %VERSION, pid = std::process::id(), state = ?state.path(), "ready");
        if mode == Mode::Detached {
            os::send_stderr_to(&log)?;
        }

        let outside = async {
            let cause = tokio::select! {
                cause = signalled => cause,
                () = socket.gone() => "its socket is gone",
            };
            Stop { pause: false, cause }
        };
        let waiting = server.serve(&listener, outside).await;
        Ok::<_, SupervisorError>((socket, listener, waiting))
    });
    runtime.shutdown_timeout(Duration::from_secs(5));
    let (socket, listener, waiting) = kept?;
    tracing::info!("stopped");
    socket.remove();
    // Clients take a disconnect to mean that another supervisor can start. So the sockets stay open
    // until the exit, which closes files in no fixed order, and the lock goes now.
    drop(lock);
    std::mem::forget((listener, waiting));
    Ok(())
}
