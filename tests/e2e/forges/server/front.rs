//! The address that Ralph is given for any forge. It records each request, and can fail or hold it.

use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use super::http::{Request, Response};

/// What becomes of a request.
pub enum Fault {
    None,
    Answer(Response),
    /// It is carried out or not, and then gets no answer until the receiver has been given a message.
    Hold {
        is_carried_out: bool,
        held: mpsc::Sender<()>,
        until: mpsc::Receiver<()>,
    },
}

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;
type Backend = dyn Fn(&Request) -> Response + Send + Sync;

pub struct Front {
    pub address: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    log: Mutex<Vec<(Request, u16)>>,
    rule: Mutex<Option<Rule>>,
    is_closed: AtomicBool,
}

impl Front {
    /// `backend` is given the address.
    pub fn serve(backend: impl FnOnce(&str) -> Arc<Backend>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (shared, backend) = (Arc::<Shared>::default(), backend(&address));
        let own = shared.clone();
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !own.is_closed.load(Ordering::SeqCst))
            {
                let (own, backend) = (own.clone(), backend.clone());
                thread::spawn(move || own.answer(&stream, &*backend));
            }
        });
        Self { address, shared }
    }

    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Some(Box::new(rule));
    }

    pub fn clear_rule(&self) {
        *self.shared.rule.lock().unwrap() = None;
    }

    /// Every request that has been answered, with its status.
    pub fn log(&self) -> Vec<(Request, u16)> {
        self.shared.log.lock().unwrap().clone()
    }

    pub fn count(&self, is_counted: impl Fn(&Request, u16) -> bool) -> usize {
        self.shared
            .log
            .lock()
            .unwrap()
            .iter()
            .filter(|(it, status)| is_counted(it, *status))
            .count()
    }
}

impl Shared {
    fn answer(&self, stream: &TcpStream, backend: &Backend) {
        let Ok(request) = Request::read(stream) else { return };
        let fault = self.rule.lock().unwrap().as_mut().map_or(Fault::None, |rule| rule(&request));
        let response = match fault {
            Fault::None => backend(&request),
            Fault::Answer(response) => response,
            Fault::Hold { is_carried_out, held, until } => {
                if is_carried_out {
                    let status = backend(&request).status;
                    self.log.lock().unwrap().push((request, status));
                }
                held.send(()).ok();
                until.recv().ok();
                return;
            }
        };
        self.log.lock().unwrap().push((request, response.status));
        response.write(stream).ok();
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        TcpStream::connect(&self.address).ok();
    }
}
