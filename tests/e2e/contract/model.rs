//! A scripted model on loopback, which is all that the contract tests fake.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use super::acp::gemini_wire;
use super::wire::{self, Reply};

/// Gives its replies in order, and then the last one again for ever.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    script: Vec<Reply>,
    requests: Mutex<Vec<String>>,
    closed: AtomicBool,
}

impl Model {
    pub fn start(script: impl Into<Vec<Reply>>) -> Self {
        // In a cluster's own network, Pods reach it at their node's address.
        let host = std::env::var("RALPH_CONTRACT_HOST").unwrap_or("127.0.0.1".into());
        let listener = TcpListener::bind((host, 0)).unwrap();
        let (requests, closed) = Default::default();
        let shared = Arc::new(Shared { script: script.into(), requests, closed });
        let model = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            let is_open = |_: &TcpStream| !shared.closed.load(Ordering::SeqCst);
            for stream in listener.incoming().flatten().take_while(is_open) {
                let shared = shared.clone();
                // An agent that is ended hangs up at any point.
                thread::spawn(move || shared.serve(&stream).ok());
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The body of each request so far. It holds the prompt, the tools and their results.
    pub fn requests(&self) -> Vec<String> {
        self.shared.requests.lock().unwrap().clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        TcpStream::connect(self.address).ok();
    }
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let (path, body) = read_request(stream)?;
        let respond = match path.split('?').next() {
            Some("/v1/messages") => wire::messages,
            Some("/v1/responses") => wire::responses,
            Some(path) if path.ends_with(":streamGenerateContent") => gemini_wire::respond,
            _ => return stream.write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n"),
        };
        let request: Value = serde_json::from_str(&body)?;
        let step = {
            let mut requests = self.requests.lock().unwrap();
            requests.push(body);
            requests.len() - 1
        };
        match respond(&self.script[step.min(self.script.len() - 1)], &request, step) {
            Some(response) => stream.write_all(response.as_bytes()),
            None => io::copy(&mut stream, &mut io::sink()).map(drop),
        }
    }
}

/// The path and the body.
fn read_request(stream: &TcpStream) -> io::Result<(String, String)> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| {
        line.to_ascii_lowercase().strip_prefix("content-length:")?.trim().parse().ok()
    });
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    Ok((path.to_owned(), io::read_to_string(reader.take(length.unwrap_or(0)))?))
}
