//! An isolated environment for one test, and the app's window in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs};

use egui::Role;
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use ralph_gui::{App, Launch};
use ralph_ipc::StateDir;
use ralph_model::Environment;
use serde_json::Value;
use tempfile::TempDir;

const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// Dropping it stops its supervisor and removes its files.
pub struct Fixture {
    dir: TempDir,
    env: Environment,
}

impl Fixture {
    /// `agent` is a shell script, with its prompt's file in `$1`.
    pub fn new(agent: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let path = |name: &str| dir.path().join(name).display().to_string();
        let settings = format!(
            "provider = 'sh'\nmax_attempts = 1\nnotify.desktop = false\n\
             [bindings.sh]\ntype = 'plain-stdout'\nbinary = 'sh'\nargs = [{:?}, '{{prompt_file}}']\n",
            path("agent")
        );
        let git =
            "[user]\nname = Test User\nemail = user@example.com\n[init]\ndefaultBranch = main";
        fs::create_dir_all(path(".config/radioactive-ralph")).unwrap();
        fs::write(path(".config/radioactive-ralph/config.toml"), settings).unwrap();
        fs::write(path(".gitconfig"), git).unwrap();
        fs::write(path("agent"), agent).unwrap();
        let variables = [
            ("HOME", path("")),
            ("PATH", env::var("PATH").unwrap()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            (StateDir::VARIABLE, path("state")),
        ];
        Self { env: variables.into_iter().collect(), dir }
    }

    /// Makes a repository that holds `plan` as `plan.md`.
    pub fn project(&self, name: &str, plan: &str) -> PathBuf {
        let root = self.dir.path().join(name);
        fs::create_dir(&root).unwrap();
        fs::write(root.join("plan.md"), plan).unwrap();
        let script = "git init -q && git add . && git commit -qm Start";
        assert!(self.command("sh", &root).args(["-c", script]).status().unwrap().success());
        root.canonicalize().unwrap()
    }

    fn command(&self, program: impl AsRef<Path>, dir: &Path) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(self.env.iter()).current_dir(dir).stdin(Stdio::null());
        command
    }

    pub fn ralph(&self, dir: &Path, args: &str) -> Command {
        let mut command = self.command(executable(), dir);
        command.args(args.split_whitespace());
        command
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn run(&self, dir: &Path, args: &str) -> String {
        let output = self.ralph(dir, args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The project's last plan, as the command line sees it.
    pub fn plan(&self, dir: &Path) -> Value {
        let status: Value = serde_json::from_str(&self.run(dir, "status --json")).unwrap();
        status["plans"].as_array().unwrap().last().unwrap().clone()
    }

    pub fn window(&self, dir: &Path) -> Window {
        let launch = Launch {
            name: "ralph".into(),
            program: executable(),
            dir: dir.to_owned(),
            env: self.env.clone(),
            state: StateDir::from_env(&self.env).unwrap(),
        };
        let frame = |ui: &mut egui::Ui, app: &mut Option<App>| {
            if let Some(app) = app {
                app.show(ui);
            }
        };
        let mut harness =
            Harness::builder().with_size([1400.0, 1000.0]).build_ui_state(frame, None);
        let (wake, woken) = mpsc::channel();
        harness.ctx.set_request_repaint_callback(move |request| {
            if request.delay.is_zero() {
                wake.send(()).ok();
            }
        });
        *harness.state_mut() = Some(App::new(launch, &harness.ctx).unwrap());
        Window { harness, woken }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.ralph(self.dir.path(), "service stop").output().ok();
    }
}

fn executable() -> PathBuf {
    let test = env::current_exe().unwrap();
    let path = test.ancestors().nth(2).unwrap().join("radioactive_ralph");
    assert!(path.exists(), "first run `cargo build --features gui`");
    path
}

pub struct Window {
    pub harness: Harness<'static, Option<App>>,
    woken: mpsc::Receiver<()>,
}

impl Window {
    pub fn app(&mut self) -> &mut App {
        self.harness.state_mut().as_mut().unwrap()
    }

    /// Every label, one to a line.
    pub fn text(&self) -> String {
        let nodes = self.harness.query_all_by(|node| node.role() != Role::TextRun);
        let text = |node: egui_kittest::Node<'_>| node.accesskit_node().label().or(node.value());
        nodes.filter_map(text).map(|text| text + "\n").collect()
    }

    /// Draws a frame only when the app requests one at once, so an event that does not wake the
    /// window fails the test. Events are handled nowhere else, so that no button moves under a
    /// click.
    #[track_caller]
    pub fn until(&mut self, what: &str, condition: impl Fn(&str) -> bool) -> &mut Self {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            self.woken.try_iter().count();
            self.app().handle_events();
            self.harness.step();
            if condition(&self.text()) {
                return self;
            }
            let woken = self.woken.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            assert!(woken.is_ok() && Instant::now() < deadline, "no `{what}` in:\n{}", self.text());
        }
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(text, |all| all.contains(text))
    }

    /// Presses the button with this label, once there is one. Of several, it takes the first.
    #[track_caller]
    pub fn click(&mut self, label: &str) -> &mut Self {
        self.until(label, |all| all.lines().any(|line| line == label));
        let mut named = self.harness.get_all_by_label(label);
        named.find(|it| it.accesskit_node().role() != Role::Label).unwrap().click_accesskit();
        drop(named);
        self.harness.run_steps(2);
        self
    }

    /// Replaces what is in the field with this label.
    #[track_caller]
    pub fn fill(&mut self, label: &str, text: &str) -> &mut Self {
        self.sees(label).harness.get_by_label(label).focus();
        self.harness.key_press_modifiers(egui::Modifiers::COMMAND, egui::Key::A);
        self.harness.get_by_label(label).type_text(text);
        self.harness.run_steps(2);
        self
    }
}
