//! The window: the picture of every project, where the user is in it, and the frame around that.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use egui::{CentralPanel, Event, Key, Panel, ScrollArea, Ui};
use jiff::ZonedDateTime;
use ralph_model::{PlanState, Refusal, TaskState};
use ralph_observe::{Line, PlanView, Snapshot, Tone, Update, marks};

use crate::dialog::{Dialog, Reply};
use crate::link::{Absence, Link, News};
use crate::look::{self, BODY, HEADING, Palette, SMALL};
use crate::plan::Plan;
use crate::scene::{Scene, Wish, beside};
use crate::task::Task;
use crate::{Launch, project};

/// How often a running clock is redrawn.
const TICK: Duration = Duration::from_secs(1);

/// All that the window shows.
pub struct App {
    launch: Launch,
    link: Link,
    /// Why there is no supervisor. The last picture stays meanwhile.
    absence: Option<Absence>,
    /// By root. One that cannot be followed has the reason.
    projects: BTreeMap<PathBuf, Result<Snapshot, Refusal>>,
    /// The project that holds this directory is shown, or else the first.
    place: PathBuf,
    plan: Option<Plan>,
    task: Option<Task>,
    /// A question, and the root of the project that it concerns.
    dialog: Option<(Dialog, PathBuf)>,
    /// What came of the last button.
    outcome: Vec<Line>,
}

impl App {
    /// An app that begins to follow the supervisor, and wakes `window` whenever there is news.
    pub fn new(launch: Launch, window: &egui::Context) -> io::Result<Self> {
        look::install(window);
        Ok(Self {
            link: Link::open(launch.clone(), window.clone())?,
            place: launch.dir.clone(),
            launch,
            absence: None,
            projects: BTreeMap::new(),
            plan: None,
            task: None,
            dialog: None,
            outcome: Vec::new(),
        })
    }

    /// Takes in a change to the project at `root`.
    pub fn apply(&mut self, root: PathBuf, update: Update) {
        match (update, self.projects.get_mut(&root)) {
            (Update::Snapshot(snapshot), _) => {
                // The feed of a text has ended with the supervisor before this one.
                self.task.iter_mut().for_each(|task| task.text = None);
                self.projects.insert(root, Ok(*snapshot));
            }
            (update, Some(Ok(snapshot))) => snapshot.apply(update),
            _ => {}
        }
    }

    /// Takes in the news that has come.
    pub fn listen(&mut self) {
        for news in self.link.news() {
            match news {
                News::Projects(projects) => {
                    self.projects.retain(|root, _| projects.iter().any(|it| it.root == *root));
                    self.absence = None;
                }
                News::Absent(absence) => self.absence = Some(absence),
                News::Update(root, update) => self.apply(root, update),
                News::Closed(root, refusal) => drop(self.projects.insert(root, Err(refusal))),
                News::Text(id, piece) => {
                    if let Some(text) = self.task.as_mut().and_then(|task| task.text_of(id)) {
                        text.take(piece);
                    }
                }
                News::Outcome(outcome) => self.outcome = told(outcome, &self.launch.name),
                News::Imported(dir, outcome) => self.imported(dir, outcome),
            }
        }
    }

    fn imported(&mut self, dir: PathBuf, outcome: Result<String, Refusal>) {
        let has_worked = outcome.is_ok();
        let lines = told(outcome, &self.launch.name);
        if has_worked {
            self.dialog.take_if(|(dialog, _)| matches!(dialog, Dialog::Import(_)));
            self.go_to(dir);
        }
        match &mut self.dialog {
            Some((Dialog::Import(form), _)) => (form.is_busy, form.complaint) = (false, lines),
            _ => self.outcome = lines,
        }
    }

    fn go_to(&mut self, dir: PathBuf) {
        (self.place, self.plan, self.task) = (dir, None, None);
    }

    /// The root of the project on the screen.
    fn root(&self) -> Option<PathBuf> {
        let holding = self.place.ancestors().find(|dir| self.projects.contains_key(*dir));
        holding.map(Path::to_owned).or_else(|| self.projects.keys().next().cloned())
    }

    /// Draws one frame, and does what the user asked for in it.
    pub fn show(&mut self, ui: &mut Ui) {
        self.heed_input(ui);
        let palette = Palette::of(ui);
        let side = Panel::left("projects").frame(look::panel(palette.side));
        side.default_size(220.0).size_range(160.0..=400.0).show(ui, |ui| self.sidebar(ui));
        self.notices(ui);
        match self.root() {
            Some(root) => self.project(ui, root),
            None => {
                drop(CentralPanel::default().frame(look::panel(palette.page)).show(ui, welcome))
            }
        }
        self.question(ui);

        let mut snapshots = self.projects.values().flatten();
        if self.absence.is_none() && snapshots.any(has_running_clock) {
            ui.ctx().request_repaint_after(TICK);
        }
    }

    fn heed_input(&mut self, ui: &Ui) {
        if ui.input(|input| input.events.contains(&Event::WindowFocused(true))) {
            self.link.look_for_projects();
        }
        if let Some(file) = ui.input(|it| Some(it.raw.dropped_files.first()?.path().to_owned())) {
            self.ask_to_import(&file);
        }
        let goes_back = self.dialog.is_none() && ui.input(|input| input.key_pressed(Key::Escape));
        if goes_back && self.task.take().is_none() {
            self.plan = None;
        }
    }

    /// A file that lies in a checkout is meant for that one.
    fn ask_to_import(&mut self, file: &Path) {
        let is_project = |dir: &&Path| dir.is_absolute() && dir.join(".git").exists();
        let dir = file.ancestors().find(is_project).map(Path::to_owned).or_else(|| self.root());
        let dir = dir.unwrap_or_else(|| self.launch.dir.clone());
        self.dialog = Some((Dialog::import(&dir, file), dir));
    }

    fn sidebar(&mut self, ui: &mut Ui) {
        if ui.add_sized([ui.available_width(), 28.0], egui::Button::new("Import a plan…")).clicked()
        {
            self.ask_to_import(Path::new(""));
        }
        let foot = Panel::bottom("theme").frame(egui::Frame::NONE).show_separator_line(false);
        foot.show(ui, look::theme_switch);
        let (shown, mut chosen) = (self.root(), None);
        let open = self.plan.as_ref().map(|plan| &plan.slug);
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 2.0;
            for (root, project) in &self.projects {
                let is_shown = shown.as_ref() == Some(root);
                ui.add_space(10.0);
                let name = Line::of(Tone::Strong, name(root));
                let row = look::choice(ui, is_shown && open.is_none(), &name, BODY);
                if row.on_hover_text(Line::plain(root.to_string_lossy()).to_string()).clicked() {
                    chosen = Some((root.clone(), None));
                }
                let plans = project.iter().flat_map(project::listed);
                for plan in plans.filter(|plan| is_shown || !plan.state.is_finished()) {
                    let is_open = is_shown && open == Some(&plan.slug);
                    if look::choice(ui, is_open, &entry(plan), BODY).clicked() {
                        chosen = Some((root.clone(), Some(plan.slug.clone())));
                    }
                }
            }
        });
        if let Some((root, slug)) = chosen {
            self.go_to(root);
            self.plan = slug.map(Plan::new);
        }
    }

    /// A missing supervisor above, and what came of the last button below.
    fn notices(&mut self, ui: &mut Ui) {
        let palette = Palette::of(ui);
        if let Some(absence) = &self.absence {
            let frame = look::panel(palette.page.lerp_to_gamma(palette.tone(Tone::Warn), 0.14));
            let can_start = *absence == Absence::NotRunning;
            let words = match absence {
                Absence::NotRunning => {
                    Line::plain("No supervisor is running, so no plan can make progress.")
                }
                Absence::Unusable(why) => Line::plain(why).called(&self.launch.name),
            };
            let start = |ui: &mut Ui| {
                if can_start && ui.add(look::primary(ui, "Start the supervisor")).clicked() {
                    self.link.start_supervisor();
                }
            };
            let panel = Panel::top("absence").frame(frame);
            panel.show(ui, |ui| beside(ui, start, |ui| look::say(ui, &words, BODY)));
        }
        if !self.outcome.is_empty() {
            let mut is_read = false;
            Panel::bottom("outcome").frame(look::panel(palette.side)).show(ui, |ui| {
                let lines = |ui: &mut Ui| {
                    for line in self.outcome.iter().take(6) {
                        look::say(ui, line, BODY);
                    }
                };
                beside(ui, |ui| is_read = ui.button("Dismiss").clicked(), lines);
            });
            self.outcome.retain(|_| !is_read);
        }
    }

    fn project(&mut self, ui: &mut Ui, root: PathBuf) {
        let palette = Palette::of(ui);
        let page = CentralPanel::default().frame(look::panel(palette.page));
        let snapshot = match &self.projects[&root] {
            Ok(snapshot) => snapshot,
            Err(refusal) => {
                page.show(ui, |ui| {
                    heading(ui, &root);
                    for line in told(Err(refusal.clone()), &self.launch.name) {
                        look::say(ui, &line, BODY);
                    }
                });
                return;
            }
        };
        let (now, name) = (&ZonedDateTime::now(), &self.launch.name);
        let mut scene = Scene { snapshot, now, name, wishes: Vec::new() };

        let plan = self.plan.as_ref().and_then(|screen| snapshot.plan(&screen.slug));
        if let (Some(plan), Some(screen)) = (plan, &mut self.task)
            && let Some(task) = plan.tasks.iter().find(|task| task.id == screen.id)
        {
            let room = ui.available_width();
            let panel = Panel::right("task").frame(look::panel(palette.side));
            let panel =
                panel.default_size(room * 0.45).size_range(320.0..=(room - 320.0).max(320.0));
            panel.show(ui, |ui| screen.show(ui, &mut scene, &mut self.link, (plan, task)));
        }
        page.show(ui, |ui| match plan.zip(self.plan.as_mut()) {
            Some((plan, screen)) => {
                screen.show(ui, &mut scene, plan, self.task.as_ref().map(|task| &task.id));
            }
            None => {
                heading(ui, &root);
                project::show(ui, &mut scene);
            }
        });

        for wish in scene.wishes {
            match wish {
                Wish::Open(slug, task) => {
                    let plan = self.plan.take().filter(|plan| plan.slug == slug);
                    self.plan = Some(plan.unwrap_or_else(|| Plan::new(slug)));
                    (self.place, self.task) = (root.clone(), task.map(Task::new));
                }
                Wish::Act(action) => self.link.act(root.clone(), action),
                Wish::Ask(dialog) => self.dialog = Some((dialog, root.clone())),
            }
        }
    }

    fn question(&mut self, ui: &Ui) {
        let Some((dialog, root)) = &mut self.dialog else { return };
        match dialog.show(ui, &self.launch) {
            None => return,
            Some(Reply::Import(import)) => return self.link.import(import),
            Some(Reply::Act(action)) => self.link.act(root.clone(), action),
            Some(Reply::Cancel) => {}
        }
        self.dialog = None;
    }
}

fn has_running_clock(snapshot: &Snapshot) -> bool {
    snapshot.plans.iter().any(|plan| plan.state == PlanState::Active)
        || snapshot.providers.iter().any(|provider| provider.until.is_some())
}

fn name(root: &Path) -> String {
    root.file_name().unwrap_or(root.as_os_str()).to_string_lossy().into_owned()
}

/// A plan in the sidebar. One with a gate that waits says so, whichever project is on the screen.
fn entry(plan: &PlanView) -> Line {
    let mark = marks::of_plan(plan);
    let gate = plan.tasks.iter().find(|task| task.state == TaskState::ReadyPendingApproval);
    let mark = gate.filter(|_| plan.state == PlanState::Active).map_or(mark, marks::of_task);
    Line::of(mark.tone, format!("  {}  ", mark.symbol)).with(Tone::Plain, &plan.slug)
}

fn heading(ui: &mut Ui, root: &Path) {
    look::row(ui, &Line::of(Tone::Strong, name(root)), HEADING);
    look::row(ui, &Line::of(Tone::Faint, root.to_string_lossy()), SMALL);
    ui.add_space(4.0);
}

fn welcome(ui: &mut Ui) {
    ui.vertical_centered(|ui| {
        ui.add_space(ui.available_height() / 3.0);
        look::say(ui, &Line::of(Tone::Strong, crate::TITLE), HEADING);
        let words = "Import a plan, or drop its file here, and its project shows on the left.";
        look::say(ui, &Line::of(Tone::Faint, words), BODY);
    });
}

fn told(outcome: Result<String, Refusal>, name: &str) -> Vec<Line> {
    let lines = match outcome {
        Ok(message) => Line::each(Tone::Plain, &message),
        Err(Refusal { message, hint, .. }) => {
            [Line::each(Tone::Bad, &message), Line::each(Tone::Plain, &hint.unwrap_or_default())]
                .concat()
        }
    };
    lines.into_iter().map(|line| line.called(name)).collect()
}
