//! Finding the variables that a plan began with and a later environment lacks. Values are never
//! stored, so only names are compared.

use ralph_model::Environment;

/// Variables that describe a terminal or a login, and no tool or credential. One that ends in `_`
/// is a prefix.
const SESSION_VARIABLES: &str = "\
    ALACRITTY_ COLORFGBG COLORTERM COLUMNS DBUS_SESSION_BUS_ADDRESS DESKTOP_SESSION DISPLAY GDMSESSION \
    GHOSTTY_ GNOME_ GPG_TTY INVOCATION_ID ITERM_ JOURNAL_STREAM KDE_ KITTY_ KONSOLE_ LC_TERMINAL \
    LC_TERMINAL_VERSION LINES LS_COLORS MAIL MANAGERPID MOTD_SHOWN NO_COLOR OLDPWD PS1 PS2 PWD RALPH_ \
    SECURITYSESSIONID SESSION_MANAGER SHLVL SSH_ STY SUDO_ SYSTEMD_EXEC_PID TERM TERMINFO TERM_ TMUX \
    TMUX_ VSCODE_ VTE_VERSION WAYLAND_DISPLAY WEZTERM_ WINDOW WINDOWID WT_ XAUTHORITY \
    XDG_CURRENT_DESKTOP XDG_RUNTIME_DIR XDG_SEAT XDG_SESSION_ XDG_VTNR XPC_ ZELLIJ ZELLIJ_ __";

fn is_session_variable(name: &str) -> bool {
    let covers = |known: &str| name == known || known.ends_with('_') && name.starts_with(known);
    name == "_" || SESSION_VARIABLES.split(' ').any(covers)
}

/// The names that a later environment must have too.
pub fn names(env: &Environment) -> Vec<String> {
    env.iter()
        .map(|(name, _)| name)
        .filter(|name| !is_session_variable(name))
        .map(String::from)
        .collect()
}

/// Those of `names` that `env` lacks.
pub fn missing(names: &[String], env: &Environment) -> Vec<String> {
    names.iter().filter(|name| !env.has(name)).cloned().collect()
}

/// `env`, less what the plan never had: an API key from another shell would change who is billed.
pub fn restricted(names: &[String], env: &Environment) -> Environment {
    env.iter()
        .filter(|(name, _)| is_session_variable(name) || names.iter().any(|it| it == name))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_variable_that_is_no_terminals_can_be_lacking() {
        let first =
            [("KEY", "1"), ("TERM", "xterm"), ("SSH_TTY", "x"), ("_", "x")].into_iter().collect();
        let later = [("OTHER_KEY", "2"), ("TERM", "dumb")].into_iter().collect();
        assert_eq!(missing(&names(&first), &later), ["KEY"]);
        assert_eq!(restricted(&names(&first), &later), [("TERM", "dumb")].into_iter().collect());
    }
}
