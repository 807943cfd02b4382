//! What the stand-ins for GitHub and GitLab hold. Their repositories are real, and bare.

use std::path::PathBuf;
use std::process::Command;

use jiff::Timestamp;

use super::http::{Request, Response};
use super::{Ci, OWNER, RALPH, WRITER};
use crate::support::{Value, json};

pub const NAME: &str = "app";

/// An issue or a pull request. They share their numbers, which GitLab's need not.
#[derive(Clone, Default)]
pub struct Item {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub is_labelled: bool,
    pub is_closed: bool,
    pub updated: u64,
    pub blockers: Vec<u64>,
    pub events: Vec<Event>,
    pub pull: Option<Change>,
    /// The pull request that closed it.
    pub closed_by: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Change {
    /// Whose repository it comes from.
    pub from: String,
    pub branch: String,
    pub base: String,
    pub is_draft: bool,
    pub is_merged: bool,
    /// Each head that it has had, with when it came.
    pub heads: Vec<(String, u64)>,
}

impl Change {
    pub fn head(&self) -> &str {
        &self.heads.last().unwrap().0
    }
}

#[derive(Clone)]
pub struct Event {
    /// It is its time too.
    pub id: u64,
    pub by: String,
    pub body: String,
    pub what: What,
}

#[derive(Clone, PartialEq)]
pub enum What {
    Label(bool),
    Edit,
    Reopen,
    Comment,
    /// `thread` is the id of the first comment there.
    Line {
        path: String,
        line: u64,
        thread: u64,
    },
    Review {
        approves: bool,
        head: String,
    },
}

pub struct Model {
    /// With no slash at its end.
    pub url: String,
    pub root: PathBuf,
    pub items: Vec<Item>,
    /// The commit and the name of each, whose id is its place.
    pub checks: Vec<(String, String, Ci)>,
    /// Every change takes a second.
    clock: u64,
    /// The branches as they were last seen.
    branches: String,
}

pub fn time(tick: u64) -> String {
    Timestamp::from_second(1_700_000_000 + tick as i64).unwrap().to_string()
}

pub fn can_write(login: &str) -> bool {
    [OWNER, WRITER, RALPH].contains(&login)
}

pub fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, json!({ "message": message }))
}

impl Model {
    pub fn new(url: String, root: PathBuf) -> Self {
        Self { url, root, items: Vec::new(), checks: Vec::new(), clock: 0, branches: String::new() }
    }

    pub fn git(&self, owner: &str, args: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=Forge", "-c", "user.email=forge@example.com", "-C"]);
        let output =
            git.arg(self.root.join(owner).join(format!("{NAME}.git"))).args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn find(&self, number: &str) -> Option<&Item> {
        self.items.get(number.parse::<usize>().ok()?.checked_sub(1)?)
    }

    pub fn change(&mut self, number: u64) -> &mut Item {
        let now = self.tick();
        let item = &mut self.items[number as usize - 1];
        item.updated = now;
        item
    }

    pub fn add(&mut self, item: Item) -> u64 {
        let number = self.items.len() as u64 + 1;
        self.items.push(Item { number, ..item });
        self.change(number).number
    }

    pub fn record(&mut self, number: u64, by: &str, what: What, body: &str) -> Event {
        let item = self.change(number);
        item.events.push(Event { id: item.updated, by: by.into(), body: body.into(), what });
        item.events.last().unwrap().clone()
    }

    /// Returns the comment as it is then.
    pub fn edit_comment(&mut self, id: &str, body: &str) -> Option<Event> {
        let is_it = |event: &Event| event.id.to_string() == id && event.what == What::Comment;
        let number = self.items.iter().find(|item| item.events.iter().any(is_it))?.number;
        let event = self.change(number).events.iter_mut().find(|it| is_it(it))?;
        event.body = body.into();
        Some(event.clone())
    }

    pub fn reply(&mut self, number: u64, thread: &str, body: &str) -> Option<Event> {
        let first =
            self.items[number as usize - 1].events.iter().find(|it| it.id.to_string() == thread)?;
        let what = Some(first.what.clone())
            .filter(|it| matches!(it, What::Line { thread, .. } if *thread == first.id))?;
        Some(self.record(number, RALPH, what, body))
    }

    /// Moves each open pull request to where its branch is.
    pub fn follow_pushes(&mut self) {
        let is_open = |item: &Item| item.pull.is_some() && !item.is_closed;
        let mut owners: Vec<_> = self
            .items
            .iter()
            .filter(|it| is_open(it))
            .map(|it| it.pull.clone().unwrap().from)
            .collect();
        owners.sort();
        owners.dedup();
        let list = |owner: &String| {
            self.git(
                owner,
                &[
                    "for-each-ref",
                    &format!("--format={owner} %(refname:short) %(objectname)"),
                    "refs/heads",
                ],
            )
        };
        self.branches = owners.iter().filter_map(list).collect::<Vec<_>>().join("\n");
        for item in self.items.clone().into_iter().filter(is_open) {
            let pull = item.pull.unwrap();
            let head = self
                .branches
                .lines()
                .find_map(|it| it.strip_prefix(&format!("{} {} ", pull.from, pull.branch)));
            if let Some(head) = head.filter(|it| *it != pull.head()).map(str::to_owned) {
                let item = self.change(item.number);
                item.pull.as_mut().unwrap().heads.push((head, item.updated));
            }
        }
    }

    pub fn open_pull(
        &mut self,
        by: &str,
        title: &str,
        body: &str,
        mut change: Change,
    ) -> Result<u64, &'static str> {
        let head = self.git(
            &change.from,
            &["rev-parse", "--verify", &format!("refs/heads/{}", change.branch)],
        );
        change.heads.push((head.ok_or("the head branch does not exist")?, self.clock));
        let mut open =
            self.items.iter().filter(|it| !it.is_closed).filter_map(|it| it.pull.as_ref());
        if open.any(|it| (&it.from, &it.branch) == (&change.from, &change.branch)) {
            return Err("A pull request already exists");
        }
        Ok(self.add(Item {
            author: by.into(),
            title: title.into(),
            body: body.into(),
            pull: Some(change),
            ..Item::default()
        }))
    }

    /// Fails with the status and the reason.
    pub fn squash(
        &mut self,
        number: u64,
        expected: Option<&str>,
    ) -> Result<String, (u16, &'static str)> {
        self.follow_pushes();
        let item = self.items[number as usize - 1].clone();
        let pull = item.pull.unwrap();
        if item.is_closed || pull.is_draft {
            return Err((405, "it is not mergeable"));
        } else if expected.is_some_and(|it| it != pull.head()) {
            return Err((409, "its head has moved"));
        }
        self.git(OWNER, &["fetch", "-q", &format!("../../{}/{NAME}.git", pull.from), &pull.branch]);
        let tree = self
            .git(OWNER, &["merge-tree", "--write-tree", &pull.base, pull.head()])
            .ok_or((405, "it conflicts"))?;
        let commit =
            self.git(OWNER, &["commit-tree", &tree, "-p", &pull.base, "-m", &item.title]).unwrap();
        self.git(OWNER, &["update-ref", &format!("refs/heads/{}", pull.base), &commit]).unwrap();
        let merged = self.change(number);
        (merged.is_closed, merged.pull.as_mut().unwrap().is_merged) = (true, true);
        let text = item.body.to_lowercase();
        let named = ["closes #", "fixes #"].into_iter().flat_map(|word| text.split(word).skip(1));
        for issue in
            named.filter_map(|it| it.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
        {
            let issue = self.change(issue);
            (issue.is_closed, issue.closed_by) = (true, Some(number));
        }
        Ok(commit)
    }

    /// One page of `items`, with a link to the next. `wrap` makes the body of it.
    pub fn page(
        &self,
        request: &Request,
        items: Vec<Value>,
        wrap: impl Fn(&[Value]) -> Value,
    ) -> Response {
        let mut query = request.query();
        let size = request.param("per_page").parse().unwrap_or(20).min(100);
        let page: usize = request.param("page").parse().unwrap_or(1);
        let response =
            Response::json(200, wrap(items.chunks(size).nth(page - 1).unwrap_or_default()));
        if page * size >= items.len() {
            return response;
        }
        query.insert("page".into(), (page + 1).to_string());
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        response.with("link", format!("<{}{}?{query}>; rel=\"next\"", self.url, request.path()))
    }

    pub fn list(&self, request: &Request, items: impl IntoIterator<Item = Value>) -> Response {
        self.page(request, items.into_iter().collect(), |items| json!(items))
    }

    /// The last result of each check on `commit`, with its id.
    pub fn checks_of(&self, commit: &str) -> Vec<(usize, &str, Ci)> {
        let mut found: Vec<(usize, &str, Ci)> = Vec::new();
        for (id, (_, name, ci)) in self.checks.iter().enumerate().filter(|it| it.1.0 == commit) {
            found.retain(|it| it.1 != name);
            found.push((id, name, *ci));
        }
        found
    }

    pub fn log(&self, job: &str) -> Option<Response> {
        let Ci::Red(log) = self.checks.get(job.parse::<usize>().ok()?)?.2 else { return None };
        Some(Response {
            status: 200,
            headers: Vec::new(),
            body: format!("{}\x1b[31m{log}\x1b[0m\n", "noise\n".repeat(20_000)),
        })
    }
}
