//! A systemd user unit.

use std::path::{Path, PathBuf};

use ralph_model::Environment;

use super::{Manager, Step};

const NAME: &str = "radioactive-ralph.service";

pub(super) struct Systemd;

impl Manager for Systemd {
    fn file(&self, env: &Environment) -> Option<PathBuf> {
        let xdg = env.get("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let config = xdg.or_else(|| Some(Path::new(env.get("HOME")?).join(".config")))?;
        Some(config.join("systemd/user").join(NAME))
    }

    fn text(&self, program: &str, variables: &[(&str, &str)]) -> String {
        let variables: String =
            variables.iter().map(|(name, value)| self.variable(name, value)).collect();
        // systemd refuses quotes and backslashes in the path of a program, but not in an argument.
        format!(
            "[Unit]\n\
             Description=Radioactive Ralph's supervisor\n\
             \n\
             [Service]\n\
             ExecStart=/bin/sh -c 'exec \"$$0\" --supervisor' {}\n\
             {variables}\
             Restart=on-failure\n\
             RestartSec=1\n\
             # Exit 2 is another supervisor or an unusable directory, which no retry fixes.\n\
             RestartPreventExitStatus=2\n\
             # Ralph ends its own workers, and a git that is moving a branch must finish.\n\
             KillMode=process\n\
             \n\
             [Install]\n\
             WantedBy=default.target\n",
            quoted(program).replace('$', "$$"),
        )
    }

    fn variable(&self, name: &str, value: &str) -> String {
        format!("Environment={}\n", quoted(&format!("{name}={value}")))
    }

    fn commands(&self, step: Step, _file: &str) -> Vec<Vec<String>> {
        let systemctl = |args: &[&str]| {
            ["systemctl", "--user"].iter().chain(args).map(ToString::to_string).collect()
        };
        match step {
            Step::Enable => vec![systemctl(&["daemon-reload"]), systemctl(&["enable", NAME])],
            Step::Start => vec![systemctl(&["restart", NAME])],
            Step::Disable => vec![systemctl(&["disable", "--now", NAME])],
        }
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_quoted() {
        let text = Systemd.text(r#"/a b/$c%d"\e"#, &[("PATH", "/f g:/$h%i")]);
        let lines: Vec<&str> = text.lines().collect();
        assert_eq!(
            lines[4..6],
            [
                r#"ExecStart=/bin/sh -c 'exec "$$0" --supervisor' "/a b/$$c%%d\"\\e""#,
                r#"Environment="PATH=/f g:/$h%%i""#
            ]
        );
    }
}
