//! The sample files, however they are saved, and the examples in the manual.

use ralph_model::{Format, Mark, ReadOptions};

use super::{read, samples};
use crate::ParsedPlan;

#[test]
fn every_sample_reads_as_expected() {
    let samples = samples();
    assert_eq!(samples.len(), 28);
    assert!(samples.iter().any(|sample| sample.text.contains("\r\n")));
    for sample in samples {
        let plan = read(&sample.text).plan;
        let done = plan.tasks.iter().filter(|task| task.mark == Mark::Done).count();
        let waves: Vec<String> = crate::waves(&plan).iter().map(usize::to_string).collect();
        let found = [
            plan.format.to_string(),
            plan.tasks.len().to_string(),
            done.to_string(),
            waves.join(" "),
        ];
        assert_eq!(found, sample.row[1..5], "{}", sample.row[0]);
        assert_eq!(
            (plan.keeps_progress, plan.final_review),
            (found[0] == "prd", found[0] == "prd")
        );
    }
}

#[test]
fn the_other_tools_samples_have_their_criteria_commands_and_warnings() {
    let samples: Vec<_> = samples().into_iter().filter(|it| it.row.len() > 5).collect();
    assert_eq!(samples.len(), 17);
    for sample in samples {
        let ParsedPlan { plan, warnings, .. } = read(&sample.text);
        let skipped = plan.tasks.iter().filter(|task| task.mark == Mark::Skipped).count();
        let criteria: Vec<_> = plan.tasks.iter().map(|it| it.criteria.len().to_string()).collect();
        // Those of each task, and last those of the plan.
        let commands = plan.tasks.iter().map(|it| &it.suggested).chain([&plan.suggested]);
        let commands = commands.map(|it| if it.is_empty() { "-".into() } else { it.join(", ") });
        let found =
            [skipped.to_string(), criteria.join(" "), commands.collect::<Vec<_>>().join("; ")];
        assert_eq!(found, sample.row[5..8], "{}", sample.row[0]);
        match &warnings[..] {
            [] => assert_eq!(sample.row[8], "-"),
            [only] => {
                assert!(only.message.contains(sample.row[8]) && sample.row[8] != "-", "{only}")
            }
            more => panic!("{more:?}"),
        }
    }
}

#[test]
fn how_a_file_is_saved_changes_nothing() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
    };
    for sample in samples() {
        let text = sample.text.replace("\r\n", "\n");
        let coloured = text.lines().map(|line| format!("\x1b[32m{line}\x1b[0m\n"));
        for bytes in [
            text.replace('\n', "\r\n").into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            format!("\u{feff}{text}").into_bytes(),
            text.trim_end().into(),
            coloured.collect::<String>().into_bytes(),
            utf16(&text, u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes),
        ] {
            let parsed = crate::read("plan", &bytes, &ReadOptions::default()).unwrap();
            assert_eq!(parsed.plan, read(&text).plan, "{}", sample.row[0]);
        }
    }
}

/// The fenced markdown, JSON and YAML of a page.
fn examples(page: &str) -> Vec<String> {
    let path = format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(path).unwrap();
    let mut lines = page.lines();
    let mut examples = Vec::new();
    while let Some(opening) = lines.find(|line| line.starts_with("```")) {
        let language = opening.trim_start_matches('`');
        let closing = &opening[..opening.len() - language.len()];
        let body = lines.by_ref().take_while(|line| *line != closing).collect::<Vec<_>>();
        if ["markdown", "json", "jsonl", "yaml"].contains(&language) {
            examples.push(body.join("\n"));
        }
    }
    examples
}

#[test]
fn the_manual_shows_every_format_and_its_examples_read_cleanly() {
    let formats = |page| -> Vec<Format> {
        let readings = examples(page).into_iter().map(|example| read(&example));
        readings.inspect(|it| assert_eq!(it.warnings, [])).map(|it| it.plan.format).collect()
    };
    assert_eq!(formats("plans.md"), [Format::Steps; 3]);
    let mut shown = formats("formats.md");
    shown.dedup();
    assert_eq!(shown, Format::ALL);
}

#[test]
fn the_manual_shows_a_real_error() {
    let error = super::attempt("# Export\n\n- Write CSV `acept: cargo test csv`\n").unwrap_err();
    assert!(include_str!("../../../../docs/plans.md").contains(&error.to_string()), "{error}");
}
