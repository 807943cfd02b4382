//! `plan new`: have an agent draft a plan.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use ralph_ipc::{ProjectRequest, Response};
use ralph_model::{Draft, Project, ReadOptions, StoredSettings};
use ralph_observe::{Line, advice, outline};
use ralph_vconfig::Context;

use crate::args::AgentArgs;
use crate::link::unexpected_response;
use crate::{CommandError, Exit, Session};

/// Have an agent read the repository and draft a plan, for you to read
///
/// Nothing in the plan is run, and no file is overwritten.
#[derive(Args, Debug)]
pub struct New {
    /// What the plan should achieve. With --from, anything to add to the document
    #[arg(required_unless_present = "from")]
    goal: Option<String>,
    /// Make the plan from this document, such as a design or another tool's plan
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Where to write it. A name that ends in .json gets a PRD
    #[arg(short, long, value_name = "FILE", default_value = "plan.md")]
    output: PathBuf,
    #[command(flatten)]
    agent: AgentArgs,
}

impl New {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        ralph_model::platform::require_unix("running an agent")?;
        let path = session.dir.join(&self.output);
        let document = self.from.as_deref().map(ralph_plan::read_document).transpose()?;
        self.validate(&path)?;
        let sources = session.sources(self.agent.flags()?);
        let resolve = |(project, stored): (Project, StoredSettings)| {
            let context = Context { project: Some(&project), stored: &stored, front_matter: None };
            ralph_vconfig::resolve(&sources, &context)
        };
        resolve(session.unregistered())?;

        let mut draft = Draft::default();
        draft.settings = resolve(session.stored_settings(None).await?)?.settings;
        draft.prd = self.output.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
        (draft.goal, draft.document) = (self.goal(), document.unwrap_or_default());
        let (ui, name) = (session.ui(), self.output.display().to_string());
        ui.status("Asking an agent to read the repository and draft the plan. Ctrl-C cancels.");
        let Response::Drafted(text) =
            session.request(ProjectRequest::Draft(draft.into())).await?.receive().await?
        else {
            return Err(unexpected_response());
        };
        if let Err(error) = create(&path, &text) {
            ui.say(&text)?;
            return Err(CommandError::failed(format!("cannot write {name}: {error}"))
                .hint("the draft is printed above, so that it is not lost"));
        }

        let plan = ralph_plan::read(&name, text.as_bytes(), &ReadOptions::default())?.plan;
        ui.show(
            outline::check_page(&plan, &ralph_plan::waves(&plan))
                .into_iter()
                .chain([Line::default()]),
        )?;
        let run = advice::for_plan("run", &name);
        ui.message(format!("Wrote {name}. Read it, and its commands above all; then {run}."))?;
        Ok(Exit::Done)
    }

    fn goal(&self) -> String {
        let from =
            self.from.iter().map(|it| format!("Do the work that `{}` describes.", it.display()));
        from.chain(self.goal.clone()).collect::<Vec<_>>().join("\n\n").trim().to_owned()
    }

    fn validate(&self, path: &Path) -> Result<(), CommandError> {
        let name = self.output.display();
        if self.goal().is_empty() {
            return Err(CommandError::invalid("the goal is empty")
                .hint("say what the plan should achieve, within quotes"));
        }
        let problem = match path.symlink_metadata() {
            Ok(_) => format!("{name} exists, and a draft never overwrites a file"),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => format!("cannot write {name}: {error}"),
        };
        Err(CommandError::invalid(problem).hint("name another file with `-o FILE`"))
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::create_new(path)?.write_all(text.as_bytes())
}
