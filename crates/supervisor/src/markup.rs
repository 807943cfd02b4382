//! Keeping text literal where angle brackets mean something.

/// `text` as Slack, a desktop's notification server or an XML parser will show it unchanged.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
