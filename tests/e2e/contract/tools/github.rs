//! A stand-in for GitHub on loopback, with the few GraphQL operations that `gh pr` needs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::{Value, World, json};

pub const TOKEN: &str = "made-up-github-token";
pub const PULL_URL: &str = "http://github.localhost/acme/sample/pull/1";

/// It serves until the test binary ends.
#[derive(Clone, Default)]
pub struct GitHub {
    /// What each was created with, and then updated to.
    pulls: Arc<Mutex<Vec<Value>>>,
}

impl GitHub {
    /// Starts it, and makes it the checkout's `origin`, which is pushed to as `../origin.git`.
    pub fn serve(world: &World) -> Self {
        let (github, listener) = (Self::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        // gh speaks plain HTTP to this one host. As the proxy, we get all that it sends anywhere.
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        world.env("GH_HOST", "github.localhost").env("GH_TOKEN", TOKEN).env("DO_NOT_TRACK", "1");
        world.env("http_proxy", &proxy).env("https_proxy", &proxy);
        world.sh(r#"git clone -q --bare . ../origin.git
            git remote add origin http://github.localhost/acme/sample.git
            git remote set-url --push origin "file://${PWD%/*}/origin.git""#);

        let server = github.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = server.answer(&it)));
        github
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.pulls.lock().unwrap().clone()
    }

    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let length = header("Content-Length: ").and_then(|it| it.parse().ok()).unwrap_or(0);
        let request: Value = serde_json::from_reader(reader.take(length))?;

        let (status, body) = if header("Authorization: token ") == Some(TOKEN) {
            (
                200,
                self.execute(request["query"].as_str().unwrap_or_default(), &request["variables"]),
            )
        } else {
            (401, json!({ "message": "Bad credentials" }))
        };
        let head = "Content-Type: application/json\r\nConnection: close";
        write!(stream, "HTTP/1.1 {status} -\r\n{head}\r\n\r\n{body}")
    }

    fn execute(&self, query: &str, variables: &Value) -> Value {
        let mut pulls = self.pulls.lock().unwrap();
        let input = &variables["input"];
        let pull = json!({ "id": "PR_1", "number": 1, "url": PULL_URL });
        let words = query.split(|c: char| !c.is_alphanumeric());
        let operation = words.skip_while(|word| !matches!(*word, "query" | "mutation")).nth(1);
        let data = match operation {
            Some("RepositoryInfo") => json!({ "repository": {
                "id": "R_1", "name": "sample", "owner": { "login": "acme" },
                "defaultBranchRef": { "name": "main" }, "viewerPermission": "WRITE",
            }}),
            Some("PullRequestList" | "PullRequestForBranch") => {
                let open = pulls.iter().filter(|it| it["headRefName"] == variables["headBranch"]);
                let nodes: Vec<_> = open.map(|_| &pull).collect();
                json!({ "repository": { "pullRequests": { "nodes": nodes } } })
            }
            Some("PullRequestByNumber") => json!({ "repository": { "pullRequest": pull } }),
            Some("PullRequestProjectItems") => json!({ "repository": { "pullRequest": {} } }),
            Some("PullRequestCreate") => {
                pulls.push(input.clone());
                json!({ "createPullRequest": { "pullRequest": pull } })
            }
            Some("PullRequestUpdate") => {
                pulls[0]["body"] = input["body"].clone();
                json!({ "updatePullRequest": {} })
            }
            _ => {
                return json!({ "errors": [{ "message": format!("the stand-in lacks {operation:?}") }] });
            }
        };
        json!({ "data": data })
    }
}
