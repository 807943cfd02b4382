//! What counts as a secret, and that none gets through a stream.

use crate::Secrets;

fn secrets(variables: &[(&str, &str)]) -> Secrets {
    Secrets::of(&variables.iter().copied().collect())
}

#[test]
fn names_decide_what_is_secret() {
    let is_hidden = |name, value| secrets(&[(name, value)]).redact(value) == "[redacted]";
    for name in
        ["ANTHROPIC_API_KEY", "PGPASSWORD", "npm_config__authToken", "DB_PASS", "API_KEYS_2"]
    {
        assert!(is_hidden(name, "0123-made-up"), "{name}");
    }
    for name in ["PATH", "SSH_AUTH_SOCK", "TOKEN_FILE", "GIT_CONFIG_KEY_0", "GIT_AUTHOR_EMAIL"] {
        assert!(!is_hidden(name, "0123-made-up"), "{name}");
    }
    assert!(!is_hidden("MAX_OUTPUT_TOKENS", "32000"));
}

#[test]
fn a_secret_is_known_in_urls_in_json_and_on_a_terminal() {
    let key = "first line of a made-up key\nsecond line of the same key";
    let secrets = secrets(&[
        ("DATABASE_URL", "postgres://app:p@ss-made-up@db/main"),
        ("A_SECRET", r#"made"up\value"#),
        ("SIGNING_KEY", key),
    ]);
    assert_eq!(
        secrets.redact("é postgres://app:p@ss-made-up@db"),
        "é postgres://app:[redacted]@db"
    );
    assert_eq!(secrets.redact(r#"{"a":"made\"up\\value"}"#), r#"{"a":"[redacted]"}"#);
    assert_eq!(secrets.redact(&key.replace('\n', "\r\n")), "[redacted]\r\n[redacted]");
    assert!(!format!("{secrets:?}{:?}", secrets.stream()).contains("made"));
}

#[test]
fn only_a_possible_start_is_held_back() {
    let mut redactor = secrets(&[("KEY", "sk-made-up")]).stream();
    let mut out = Vec::new();
    redactor.push(b"\xff ask sk-ma", &mut out);
    assert_eq!(out, b"\xff ask ");
    redactor.push(b"de-up", &mut out);
    assert_eq!(out, b"\xff ask [redacted]");
    redactor.push(b" sk-", &mut out);
    redactor.finish(&mut out);
    assert_eq!(out, b"\xff ask [redacted] sk-");
}

#[test]
fn any_chunking_gives_what_the_whole_text_gives() {
    // They begin with, contain and overlap one another.
    let values = ["abababab", "ababababba", "bbabababaa", "aabbabababaab"];
    let secrets = secrets(&std::array::from_fn::<_, 4, _>(|index| {
        (["A_KEY", "B_KEY", "C_KEY", "D_KEY"][index], values[index])
    }));
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..500 {
        let mut text = values[random.usize(..4)].to_owned();
        for _ in 0..12 {
            let value = values[random.usize(..4)];
            text += &value[..random.usize(..=value.len())];
        }
        let (mut redactor, mut out, mut rest) = (secrets.stream(), Vec::new(), text.as_bytes());
        while !rest.is_empty() {
            redactor.push(rest.split_off(..random.usize(..20).min(rest.len())).unwrap(), &mut out);
        }
        redactor.finish(&mut out);
        let out = String::from_utf8(out).unwrap();
        assert_eq!(out, secrets.redact(&text));
        assert!(out.starts_with("[redacted]") && values.iter().all(|it| !out.contains(it)));
    }
}
