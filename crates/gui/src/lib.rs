//! The desktop app: every project's plans as graphs, and the buttons that control them.
//!
//! [`App`] holds the snapshots, which only events from the supervisor change. Each screen draws a
//! part of them and queues the user's commands, which the app runs after the frame.

mod app;
mod context;
mod dialog;
mod graph;
mod link;
mod plan;
mod project;
mod style;
mod task;
mod text;

use std::path::PathBuf;

use ralph_ipc::StateDir;
use ralph_model::Environment;

pub use app::App;

/// The window's title.
const TITLE: &str = "Radioactive Ralph";
/// The name of the `.desktop` file, by which a desktop finds the window's icon.
const APP_ID: &str = "radioactive-ralph";

/// What the app was started with.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The program's name, as it was called.
    pub name: String,
    /// Its executable, which starts a supervisor and imports plans.
    pub program: PathBuf,
    /// The current directory. The app opens on the project that holds it.
    pub dir: PathBuf,
    /// Its variables.
    pub env: Environment,
    /// Where the supervisor is found.
    pub state: StateDir,
}

/// Why there is no window.
#[derive(Debug, thiserror::Error)]
#[error("the window cannot be opened: {0}")]
pub struct NoWindow(String);

/// Shows the window until the user closes it. It must be called on the main thread.
pub fn open(launch: Launch) -> Result<(), NoWindow> {
    let viewport = egui::ViewportBuilder::default()
        .with_app_id(APP_ID)
        .with_icon(egui::IconData::default())
        .with_inner_size([1360.0, 820.0])
        .with_min_inner_size([900.0, 520.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let app: eframe::AppCreator<'_> = Box::new(|it| Ok(Box::new(App::new(launch, &it.egui_ctx)?)));
    eframe::run_native(TITLE, options, app).map_err(|error| NoWindow(error.to_string()))
}

impl eframe::App for App {
    /// Runs while the window is hidden too, so that events do not pile up.
    fn logic(&mut self, _: &egui::Context, _: &mut eframe::Frame) {
        self.handle_events();
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }
}
