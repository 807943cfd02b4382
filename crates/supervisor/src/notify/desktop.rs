//! Desktop notifications, by the program that each system has for them.

use ralph_model::Environment;

use super::Message;
use super::delivery::Delivery;
use crate::markup;

/// Whether the run was started where someone could see a notification.
pub(super) fn has_session(env: &Environment) -> bool {
    let signs: &[&str] = if cfg!(target_os = "macos") {
        &["XPC_SERVICE_NAME", "TERM_PROGRAM"]
    } else {
        &["DBUS_SESSION_BUS_ADDRESS", "WAYLAND_DISPLAY", "DISPLAY"]
    };
    signs.iter().any(|name| env.get(name).is_some())
}

pub(super) fn delivery(message: &Message) -> Delivery {
    if cfg!(target_os = "macos") { osascript(message) } else { notify_send(message) }
}

fn notify_send(Message { title, body }: &Message) -> Delivery {
    // The body is read as markup, after its backslashes are read as escapes.
    let body = markup::escape(body).replace('\\', r"\\");
    Delivery::new("notify-send", ["--app-name=Ralph", "--", title, &body], String::new())
}

fn osascript(Message { title, body }: &Message) -> Delivery {
    let script = "on run argv\n\
                  display notification (item 2 of argv) with title (item 1 of argv)\n\
                  end run";
    Delivery::new("osascript", ["-e", script, "--", title, body], String::new())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let body = r#"-u <a href="x">\n</a> & do shell script "y""#;
        let message = Message { title: "Ralph".into(), body: body.into() };
        assert_eq!(
            notify_send(&message).args[1..],
            ["--", "Ralph", r#"-u &lt;a href="x"&gt;\\n&lt;/a&gt; &amp; do shell script "y""#]
        );
        assert_eq!(osascript(&message).args[2..], ["--", "Ralph", body]);
    }
}
