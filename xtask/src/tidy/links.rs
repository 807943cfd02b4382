//! Links between the manual's pages lead somewhere.

/// Other markdown, such as prompts and sample plans, is data.
pub(super) fn is_page(path: &str) -> bool {
    let is_manual =
        !path.contains('/') || path.starts_with("docs/") || path.ends_with("/README.md");
    is_manual && path.ends_with(".md")
}

/// The broken links of the page at `path`. `open` gives the text at a path, if anything is there.
pub(super) fn errors(path: &str, text: &str, open: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    let mut errors = Vec::new();
    for (number, line) in prose(text) {
        for link in links(line).iter().filter(|link| !link.contains(':')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { Some(text.into()) } else { open(&[folder, file].concat()) };
            let lacks_anchor = |page: &str| !anchors(page).any(|known| known == anchor);
            let problem = match target {
                None => "no such file",
                Some(page) if !anchor.is_empty() && lacks_anchor(&page) => "no such heading",
                Some(_) => continue,
            };
            errors.push(format!("{path}:{number}: {link}: {problem}"));
        }
    }
    errors
}

/// The lines outside fenced blocks, with their numbers.
fn prose(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut open_fence = 0;
    (1..).zip(text.lines()).filter(move |(_, line)| {
        let ticks = line.trim_start().bytes().take_while(|byte| *byte == b'`').count();
        let is_fence = ticks >= open_fence.max(3);
        if is_fence {
            open_fence = if open_fence == 0 { ticks } else { 0 };
        }
        !is_fence && open_fence == 0
    })
}

/// The targets of `[text](target)` and of `[name]: target`, outside code spans.
fn links(line: &str) -> Vec<String> {
    let line: String = line.split('`').step_by(2).collect();
    let defined =
        line.strip_prefix('[').and_then(|rest| rest.split_once(']')?.1.strip_prefix(": "));
    let targets = line.split("](").skip(1).chain(defined);
    targets.filter_map(|rest| rest.split([')', ' ']).next()).map(str::to_owned).collect()
}

/// The name that GitHub gives each heading.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    prose(page).filter(|(_, line)| line.starts_with('#')).map(|(_, line)| {
        let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    })
}

#[cfg(test)]
mod tests {
    fn errors(text: &str) -> Vec<String> {
        let open = |path: &str| (path == "docs/b.md").then(|| "## The `run` step\n".into());
        super::errors("docs/a.md", text, open)
    }

    #[test]
    fn good_links_and_code_pass() {
        let page = "# Top\n[`b`](b.md#the-run-step), [up](#top), [web](https://example.com)\n\
                    `[x](span.md)`\n````\n```\n[x](fenced.md)\n````\n";
        assert_eq!(errors(page), [""; 0]);
    }

    #[test]
    fn broken_links_are_named() {
        let expected = [
            "docs/a.md:3: c.md: no such file",
            "docs/a.md:3: b.md#gone: no such heading",
            "docs/a.md:4: d.md: no such file",
        ];
        assert_eq!(errors("```\n```\n[c](c.md) and [b](b.md#gone)\n[d]: d.md"), expected);
    }
}
