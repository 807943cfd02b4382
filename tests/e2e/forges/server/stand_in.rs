//! A stand-in for GitHub or GitLab.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use super::http::{Request, Response};
use super::model::{self, Change, Item, Model, NAME, What};
use super::{Ci, Front, Hub, Kind, OWNER, Pull, Said, github, gitlab};

const TOKEN: &str = "made-up-forge-token";

pub struct StandIn {
    front: Front,
    model: Arc<Mutex<Model>>,
    /// Every exchange that reached it, for [`super::openapi`].
    pub exchanges: Arc<Mutex<Vec<(Request, Response)>>>,
}

impl StandIn {
    /// Its repositories are made under `root`.
    pub fn serve(kind: Kind, root: &Path) -> Self {
        let model = Arc::new(Mutex::new(Model::new(String::new(), root.into())));
        let exchanges = Arc::<Mutex<Vec<_>>>::default();
        let front = Front::serve(|address| {
            model.lock().unwrap().url = format!("http://{address}");
            let (model, exchanges) = (model.clone(), exchanges.clone());
            Arc::new(move |request| {
                let response = answer(kind, &mut model.lock().unwrap(), request);
                exchanges.lock().unwrap().push((request.clone(), response.clone()));
                conditional(request, response)
            })
        });
        let stand_in = Self { front, model, exchanges };
        std::fs::create_dir_all(root.join(OWNER).join(format!("{NAME}.git"))).unwrap();
        stand_in.model().git(OWNER, &["init", "-q", "--bare", "-b", "main"]).unwrap();
        stand_in
    }

    fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap()
    }
}

fn answer(kind: Kind, model: &mut Model, request: &Request) -> Response {
    let prefix = if kind == Kind::GitHub { "/api/v3/" } else { "/api/v4/" };
    let is_allowed = request.headers.get("authorization") == Some(&format!("Bearer {TOKEN}"));
    let found = match (request.path(), request.path().strip_prefix(prefix)) {
        (path, None) if path.starts_with("/storage/") => model.log(&path[9..]),
        ("/api/graphql", _) | (_, Some(_)) if !is_allowed => {
            Some(model::refusal(401, "Bad credentials"))
        }
        ("/api/graphql", _) => Some(github::graphql(model, request)),
        (_, Some(path)) => {
            if path.contains("pulls") || path.contains("merge_requests") {
                model.follow_pushes();
            }
            let route = if kind == Kind::GitHub { github::route } else { gitlab::route };
            route(model, request, &path.split('/').collect::<Vec<_>>())
        }
        (_, None) => return Response { status: 404, ..Response::default() },
    };
    found.unwrap_or_else(|| model::refusal(404, "Not Found"))
}

fn conditional(request: &Request, response: Response) -> Response {
    if (request.method.as_str(), response.status) != ("GET", 200) {
        return response;
    }
    let mut hasher = DefaultHasher::new();
    response.body.hash(&mut hasher);
    let etag = format!("W/\"{:x}\"", hasher.finish());
    match request.headers.get("if-none-match") == Some(&etag) {
        true => Response { status: 304, ..Response::default() },
        false => response.with("etag", etag),
    }
}

impl Hub for StandIn {
    fn front(&self) -> &Front {
        &self.front
    }

    fn token(&self) -> String {
        TOKEN.into()
    }

    fn name(&self) -> String {
        NAME.into()
    }

    fn git_root(&self, _: bool) -> String {
        format!("file://{}", self.model().root.display())
    }

    fn fork(&self, by: &str) {
        self.model()
            .git(OWNER, &["clone", "-q", "--bare", ".", &format!("../../{by}/{NAME}.git")])
            .unwrap();
    }

    fn open_issue(&self, by: &str, title: &str, body: &str) -> u64 {
        self.model().add(Item {
            author: by.into(),
            title: title.into(),
            body: body.into(),
            ..Item::default()
        })
    }

    fn label(&self, by: &str, issue: u64, is_on: bool) {
        let mut model = self.model();
        model.change(issue).is_labelled = is_on;
        model.record(issue, by, What::Label(is_on), "");
    }

    fn edit(&self, by: &str, issue: u64, body: &str) {
        let mut model = self.model();
        model.change(issue).body = body.into();
        model.record(issue, by, What::Edit, "");
    }

    fn close(&self, issue: u64) {
        self.model().change(issue).is_closed = true;
    }

    fn reopen(&self, by: &str, issue: u64) {
        let mut model = self.model();
        model.change(issue).is_closed = false;
        model.record(issue, by, What::Reopen, "");
    }

    fn is_open(&self, issue: u64) -> bool {
        !self.model().items[issue as usize - 1].is_closed
    }

    fn block(&self, issue: u64, by: u64) {
        self.model().change(issue).blockers.push(by);
    }

    fn comment(&self, by: &str, number: u64, body: &str) {
        self.model().record(number, by, What::Comment, body);
    }

    fn comments(&self, number: u64) -> Vec<Said> {
        let said = |event: &model::Event| {
            let line = match event.what {
                What::Comment => None,
                What::Line { line, .. } => Some(line),
                _ => return None,
            };
            Some(Said { author: event.by.clone(), body: event.body.clone(), line })
        };
        self.model().items[number as usize - 1].events.iter().filter_map(said).collect()
    }

    fn open_pull(&self, by: &str, branch: &str) -> u64 {
        let change = Change {
            from: by.into(),
            branch: branch.into(),
            base: "main".into(),
            ..Change::default()
        };
        self.model().open_pull(by, "Theirs", "Theirs", change).unwrap()
    }

    fn pulls(&self) -> Vec<Pull> {
        let pull = |item: &Item| {
            let change = item.pull.as_ref()?;
            let state = if change.is_merged {
                "merged"
            } else if item.is_closed {
                "closed"
            } else {
                "open"
            };
            let Item { number, title, body, .. } = item.clone();
            let Change { from, branch, is_draft, .. } = change.clone();
            Some(Pull {
                number,
                title,
                body,
                from,
                branch,
                head: change.head().into(),
                is_draft,
                state,
            })
        };
        let mut model = self.model();
        model.follow_pushes();
        model.items.iter().filter_map(pull).collect()
    }

    fn comment_on_line(&self, by: &str, pull: u64, path: &str, line: u64, body: &str) {
        let mut model = self.model();
        // Recording it takes the next tick.
        let thread = model.tick() + 1;
        model.record(pull, by, What::Line { path: path.into(), line, thread }, body);
    }

    fn review(&self, by: &str, pull: u64, approves: bool, body: &str) {
        let head = self.pulls().into_iter().find(|it| it.number == pull).unwrap().head;
        self.model().record(pull, by, What::Review { approves, head }, body);
    }

    fn set_check(&self, commit: &str, name: &str, ci: Ci) {
        self.model().checks.push((commit.into(), name.into(), ci));
    }

    fn squash(&self, pull: u64) {
        self.model().squash(pull, None).unwrap();
    }

    fn close_pull(&self, pull: u64) {
        self.close(pull);
    }
}
