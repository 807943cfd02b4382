//! An agent reads the project and writes a plan, which Ralph reads back before the user does.

use ralph_model::{Category, Draft, Format, ReadOptions, TurnKind};
use serde_json::Value;

use super::turn::{Assignee, Question, ask};
use crate::context::Job;
use crate::prompt::{Sections, bullets, fenced, fill};
use crate::report;
use crate::setback::Setback;
use crate::workspace::Workspace;

pub(crate) async fn draft(
    mut job: Job,
    mut workspace: Workspace,
    agent: Assignee,
    request: Draft,
) -> Result<String, Setback> {
    let drafted = write(&mut job, &mut workspace, agent, &request).await;
    workspace.discard(&job).await?;
    drafted
}

async fn write(
    job: &mut Job,
    workspace: &mut Workspace,
    mut agent: Assignee,
    request: &Draft,
) -> Result<String, Setback> {
    if !job.cx.in_place() {
        let head = job.cx.repo()?.resolve("HEAD").await?;
        workspace.reset(job, &head.unwrap_or_default(), None).await?;
    }
    let (mut text, mut faults) = (String::new(), Vec::new());
    for attempt in 1..=request.settings.max_attempts {
        job.attempt = attempt as usize;
        let prompt = prompt(job, workspace, request, &text, &faults);
        let question =
            Question { kind: TurnKind::Draft, prompt, schema: Some(report::draft_schema()) };
        let served = ask(job, workspace, &agent, question).await?;
        job.leash.go_on()?;
        if let Some(failure) = served.summary.failure {
            return Err(failure.into());
        }
        let answer = served.report.or_else(|| report::object(&served.summary.last_message));
        text = match answer.as_ref().map(|answer| &answer["plan"]) {
            Some(Value::String(text)) => format!("{}\n", text.trim_end()),
            Some(object @ Value::Object(_)) => format!("{object:#}\n"),
            _ => String::new(),
        };
        faults = find_faults(&text, request.prd);
        if faults.is_empty() {
            return Ok(text);
        }
        let spent = served.usage.cost_usd.unwrap_or_default();
        agent.budget_usd = agent.budget_usd.map(|left| left - spent);
        if served.over_budget || agent.budget_usd.is_some_and(|left| left <= 0.0) {
            let message = "the budget was spent before there was a sound draft; raise --budget";
            return Err(Setback::failed(Category::AgentError, message));
        }
    }
    let message =
        format!("{} could not mend its draft:\n{}", agent.provider.name(), bullets(faults));
    Err(Setback::failed(Category::AgentError, message.trim_end()))
}

fn find_faults(text: &str, prd: bool) -> Vec<String> {
    if text.trim().is_empty() {
        return vec!["the answer had no `plan`".into()];
    }
    match ralph_plan::read("draft", text.as_bytes(), &ReadOptions::default()) {
        Ok(reading) if (reading.plan.format == Format::Prd) != prd => {
            vec![format!("it must be {}", if prd { "JSON" } else { "Markdown" })]
        }
        Ok(reading) => ralph_plan::draft_faults(&reading),
        Err(error) => vec![error.to_string()],
    }
}

fn prompt(
    job: &Job,
    workspace: &Workspace,
    request: &Draft,
    last: &str,
    faults: &[String],
) -> String {
    let mut sections = Sections::default();
    sections.add("Your last draft", &fenced(last));
    sections.add_list("What must be mended in it", faults);
    let form = if request.prd {
        include_str!("../../prompts/form-prd.md")
    } else {
        include_str!("../../prompts/form-steps.md")
    };
    let report = workspace.report_file(&job.cx);
    let values = [
        ("goal", &*request.goal),
        ("form", form),
        ("sections", sections.as_str()),
        ("report", &report.to_string_lossy()),
    ];
    fill(include_str!("../../prompts/draft.md"), &values)
}
