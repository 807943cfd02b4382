//! A launchd agent.

use std::path::{Path, PathBuf};

use ralph_model::Environment;

use super::{Manager, Step};
use crate::markup::escape;

const LABEL: &str = "radioactive-ralph";

pub(super) struct Launchd;

impl Manager for Launchd {
    fn file(&self, env: &Environment) -> Option<PathBuf> {
        Some(Path::new(env.get("HOME")?).join(format!("Library/LaunchAgents/{LABEL}.plist")))
    }

    fn text(&self, program: &str, variables: &[(&str, &str)]) -> String {
        let program = escape(program);
        let variables: String =
            variables.iter().map(|(name, value)| self.variable(name, value)).collect();
        // With any other `ProcessType`, the system throttles the supervisor and all that it starts.
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>--supervisor</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
"#
        )
    }

    fn variable(&self, name: &str, value: &str) -> String {
        format!("    <key>{name}</key><string>{}</string>\n", escape(value))
    }

    fn commands(&self, step: Step, file: &str) -> Vec<Vec<String>> {
        let domain = format!("gui/{}", crate::os::user_id());
        let service = format!("{domain}/{LABEL}");
        // launchd reads the file only when it loads the agent, and fails to unload an absent one.
        let reload = r#"launchctl bootout "$1" 2>/dev/null; exec launchctl bootstrap "$2" "$3""#;
        let words: &[&str] = match step {
            Step::Enable => &["launchctl", "enable", &service],
            Step::Start => &["/bin/sh", "-c", reload, "sh", &service, &domain, file],
            Step::Disable => &["launchctl", "bootout", &service],
        };
        vec![words.iter().map(ToString::to_string).collect()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_escaped() {
        let text = Launchd.text("/a b/<c>", &[("PATH", "/d&e")]);
        assert!(text.contains("<string>/a b/&lt;c&gt;</string><string>--supervisor</string>"));
        assert!(text.contains("<key>PATH</key><string>/d&amp;e</string>"));
    }

    #[test]
    fn agents_are_not_throttled() {
        let text = Launchd.text("/ralph", &[]);
        assert!(text.contains("<key>ProcessType</key><string>Interactive</string>"));
    }
}
