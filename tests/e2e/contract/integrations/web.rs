//! One session in DSH's web profile, driven as its page would drive it.

use std::io::{self, Write};
use std::net::TcpStream;

use crate::support::{Running, Value, World, eventually, json};

pub(super) struct Web {
    _server: Running,
    address: String,
    session: Value,
}

impl Web {
    /// The server starts outside the checkout, which only the session knows of.
    pub(super) fn start(world: &World) -> Self {
        let dsh = world.command("web --no-open --port 0").program(world.bin().join("dsh"));
        let mut server = dsh.dir(world.home()).spawn();
        let line = server.await_text("dsh web: http://").next_line().unwrap();
        let address = line.split(['/', ' ']).next().unwrap().to_owned();
        let mut web = Self { _server: server, address, session: Value::Null };
        let created = web.call("session.create", json!({ "cwd": world.checkout() }));
        web.session = created["sessionId"].clone();
        web
    }

    pub(super) fn prompt(&self, text: &str) {
        let content = json!([{ "type": "text", "text": text }]);
        let prompt = json!({ "sessionId": self.session, "mode": "queue", "content": content });
        self.call("session.prompt", prompt);
    }

    /// Presses the stop button, and returns once the session's turn has ended.
    pub(super) fn cancel(&self) {
        self.call("session.cancel", json!({ "sessionId": self.session }));
        eventually("an idle session", || {
            self.call("session.list", json!({}))["items"][0]["running"] == false
        });
    }

    fn call(&self, method: &str, payload: Value) -> Value {
        let body =
            json!({ "type": "client-request", "rpcId": "1", "method": method, "payload": payload });
        let (body, host) = (body.to_string(), &self.address);
        let mut stream = TcpStream::connect(host).unwrap();
        // The answer to HTTP/1.0 comes in one piece.
        let head = format!("POST /api/{method} HTTP/1.0\r\nhost: {host}\r\n");
        let kind = "content-type: application/json\r\n";
        write!(stream, "{head}{kind}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
        let response = io::read_to_string(stream).unwrap();
        let answer = response.split_once("\r\n\r\n").map(|(_, body)| serde_json::from_str(body));
        let answer: Value = answer.and_then(Result::ok).unwrap_or_default();
        assert_eq!(answer["result"]["ok"], true, "{method}: {response}");
        answer["result"]["value"].clone()
    }
}
