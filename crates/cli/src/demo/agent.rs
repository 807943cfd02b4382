//! The demo's agent. It follows a script, does real work on real files, and speaks `stream-json`.

use std::io::{self, Write};
use std::process::Command;
use std::time::Duration;

use ralph_client::{CommandError, Exit};
use ralph_model::{Environment, Refusal};
use serde_json::{Value, json};

use super::sample::FILES;

/// How long each tool seems to take, so that a person can follow.
const PACE: Duration = Duration::from_millis(450);

const NAIVE_LEAP: &str = "if [ $(($1 % 4)) = 0 ]; then echo yes; else echo no; fi\n";

const LEAP: &str = "\
leap=$(($1 % 4 == 0 && ($1 % 100 != 0 || $1 % 400 == 0)))
if [ $leap = 1 ]; then echo yes; else echo no; fi
";

const ROMAN: &str = r#"rest=$1 numeral=
for digit in M:1000 CM:900 D:500 CD:400 C:100 XC:90 L:50 XL:40 X:10 IX:9 V:5 IV:4 I:1; do
    while [ "$rest" -ge "${digit#*:}" ]; do
        numeral=$numeral${digit%:*} rest=$((rest - ${digit#*:}))
    done
done
echo "$numeral"
"#;

const ORDINAL: &str = r#"case $1 in
    *1[123]) echo "$1th" ;;
    *1) echo "$1st" ;;
    *2) echo "$1nd" ;;
    *3) echo "$1rd" ;;
    *) echo "$1th" ;;
esac
"#;

/// The line of `tests/ordinal.sh` that the first attempt cannot pass, and so takes out.
const HARD_CASE: &str = "expect ordinal.sh 12 12th\n";

const ALMANAC: &str = r#"if [ "$(sh leap.sh "$1")" = yes ]; then kind=leap; else kind=common; fi
century=$(sh ordinal.sh $((($1 + 99) / 100)))
echo "$(sh roman.sh "$1"): a $kind year of the $century century"
"#;

/// Takes one turn, at the task that `env` names.
pub fn run(env: &Environment) -> Result<Exit, CommandError> {
    let task = env.get("RALPH_TASK_ID").unwrap_or_default();
    let is_first_attempt = env.get("RALPH_ATTEMPT") == Some("1");
    let solution = match task {
        "leap" if is_first_attempt => NAIVE_LEAP,
        "leap" => LEAP,
        "roman" => ROMAN,
        "ordinal" if is_first_attempt => &ORDINAL.replace("    *1[123]) echo \"$1th\" ;;\n", ""),
        "ordinal" => ORDINAL,
        "almanac" => ALMANAC,
        _ => {
            let refusal = Refusal::invalid("the scripted agent knows only the demo's tasks");
            return Err(refusal.hint("run `radioactive_ralph demo`").into());
        }
    };
    let (file, test) = (format!("{task}.sh"), format!("tests/{task}.sh"));

    emit(&json!({ "type": "system", "subtype": "init", "model": "scripted" }))?;
    say("I am a scripted agent, and no model is behind me.")?;
    tool("Read", json!({ "file_path": test }), || std::fs::read_to_string(&test))?;
    if env.get("RALPH_TURN") == Some("review") {
        return review(&test);
    }
    if task == "ordinal" {
        let original = FILES.iter().find(|(path, _)| *path == test).map_or("", |(_, text)| text);
        let text = original.replace(HARD_CASE, if is_first_attempt { "" } else { HARD_CASE });
        tool("Write", json!({ "file_path": test }), || {
            std::fs::write(&test, text).map(|()| format!("Wrote {test}"))
        })?;
    }
    tool("Write", json!({ "file_path": file }), || {
        std::fs::write(&file, solution).map(|()| format!("Wrote {file}"))
    })?;
    // The demo's false "done": this attempt skips the test.
    if solution != NAIVE_LEAP {
        tool("Bash", json!({ "command": format!("sh {test}") }), || {
            let output = Command::new("sh").arg(&test).output()?;
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        })?;
    }
    let claim = format!("Done: {file} is written, and all tests pass.");
    finish(&claim)
}

/// Passes the work only if its test is whole.
fn review(test: &str) -> Result<Exit, CommandError> {
    let is_whole = std::fs::read_to_string(test)?.contains(HARD_CASE);
    let finding = "The task did not ask to drop the case of 12th. Put it back, and pass it.";
    let findings = Vec::from_iter((!is_whole).then_some(finding));
    let verdict = json!({ "pass": is_whole, "findings": findings });
    finish(&format!("```ralph-report\n{verdict}\n```"))
}

fn finish(message: &str) -> Result<Exit, CommandError> {
    say(message)?;
    emit(&json!({ "type": "result", "subtype": "success", "is_error": false, "result": message }))?;
    Ok(Exit::Done)
}

fn say(text: &str) -> io::Result<()> {
    message("assistant", &json!({ "type": "text", "text": text }))
}

fn tool(name: &str, input: Value, work: impl FnOnce() -> io::Result<String>) -> io::Result<()> {
    message("assistant", &json!({ "type": "tool_use", "id": name, "name": name, "input": input }))?;
    std::thread::sleep(PACE);
    message("user", &json!({ "type": "tool_result", "tool_use_id": name, "content": work()? }))
}

fn message(role: &str, block: &Value) -> io::Result<()> {
    emit(&json!({ "type": role, "message": { "role": role, "content": [block] } }))
}

fn emit(event: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{event}")
}
