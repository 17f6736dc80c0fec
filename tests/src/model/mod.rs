//! A scripted model server on loopback.

mod anthropic;
mod cache;
mod chat;
mod http;
mod responses;
mod script;
pub mod wire;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

pub use anthropic::AnthropicMessages;
pub use cache::PromptCache;
pub use chat::ChatCompletions;
use http::Connection;
pub use responses::Responses;
pub use script::{Call, HttpError, Message, Reply, Request, Stall, Usage, call, in_order, say};
use wire::{Piece, Wire};

use crate::wait::{holds_for, poll};

const STALL_STEP: Duration = Duration::from_millis(50);

pub struct Model {
    address: SocketAddr,
    server: Arc<Server>,
}

struct Server {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    began: Instant,
    cache: Mutex<Option<PromptCache>>,
}

impl Model {
    /// Serves chat completions. The script runs on a thread for each request, so it may block.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::speaking::<ChatCompletions>(script)
    }

    pub fn speaking<W: Wire>(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port");
        let address = listener.local_addr().expect("a bound address");
        let server = Arc::new(Server {
            script: Box::new(script),
            requests: Mutex::default(),
            began: Instant::now(),
            cache: Mutex::default(),
        });
        let shared = server.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = shared.clone();
                thread::spawn(move || server.serve::<W>(stream));
            }
        });
        Self { address, server }
    }

    /// From now on its usage is that of a provider with a prompt cache.
    pub fn with_cache(self, lifetime: Duration) -> Self {
        *self.server.cache.lock().unwrap() = Some(PromptCache::new(lifetime.as_millis() as u64));
        self
    }

    /// Scheme, host and port, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.server.requests.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.server.requests.lock().unwrap().len()
    }

    /// Waits for the request with this index, counted from zero.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        self.wait_for(&format!("request {index}"), |r| r.index == index)
    }

    /// Waits for the first request that reacts to this text.
    #[track_caller]
    pub fn told(&self, text: &str) -> Request {
        self.wait_for(&format!("{text:?}"), |r| r.added().contains(text))
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, matches: impl Fn(&Request) -> bool) -> Request {
        let find = || {
            let requests = self.server.requests.lock().unwrap();
            requests.iter().find(|request| matches(request)).cloned()
        };
        match poll(find) {
            Some(request) => request,
            None => panic!("gave up waiting for {what}"),
        }
    }

    /// Asserts that there have been exactly `count` requests, and that a second brings no more.
    #[track_caller]
    pub fn stays_at(&self, count: usize) {
        let what = format!("the model has had {count} requests");
        holds_for(Duration::from_secs(1), &what, || self.count() == count);
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if thread::panicking() {
            for request in self.requests().iter().take(40) {
                let news = request.added();
                let start = news.floor_char_boundary(news.len().saturating_sub(600));
                eprintln!("model request {}: {:?}", request.index, &news[start..]);
            }
        }
    }
}

impl Server {
    /// Four bytes are a token. `None` if there is no cache.
    fn use_cache(&self, request: &Request) -> Option<prices::Tokens> {
        let heading = format!("{}{}", request.body["model"], request.body["tools"]);
        let messages = request.messages.iter();
        let texts = messages.map(|message| format!("{}: {}", message.role, message.text));
        let sized = |text: String| {
            let tokens = text.len() as u64 / 4;
            (text, tokens)
        };
        let parts: Vec<_> = [heading].into_iter().chain(texts).map(sized).collect();
        let now_ms = (request.at - self.began).as_millis() as u64;
        Some(self.cache.lock().unwrap().as_mut()?.serve(&parts, now_ms))
    }

    fn serve<W: Wire>(&self, stream: TcpStream) -> io::Result<()> {
        let (mut connection, http) = Connection::accept(stream)?;
        if let Some(answer) = W::aside(&http.path) {
            return connection.json(200, &[], &answer);
        }
        let Ok(body) = serde_json::from_slice(&http.body) else {
            return connection.json(400, &[], &"the body is not JSON".into());
        };
        let mut request = Request {
            index: 0,
            at: Instant::now(),
            headers: http.headers,
            messages: W::messages(&body),
            tools: W::tools(&body),
            body,
            written: 0,
            usage: None,
            ended: None,
            disconnected: false,
        };
        let cached = self.use_cache(&request);
        request.written = cached.map_or(0, |tokens| tokens.cache_write);
        {
            let mut requests = self.requests.lock().unwrap();
            request.index = requests.len();
            requests.push(request.clone());
        }
        let reply = (self.script)(&request);
        let input = cached.map_or(http.body.len() as u64 / 4, |tokens| tokens.input());
        let usage = reply.usage.unwrap_or(Usage {
            input,
            cached: cached.map_or(input / 2, |tokens| tokens.cache_read),
            output: cached.map_or(10, |_| 10 + reply.text.len() as u64 / 4),
        });
        let last_frames = stream_reply::<W>(&mut connection, &request, &reply, usage);
        // Recorded before the client can see the end, so that a test never reads it too early.
        let mut requests = self.requests.lock().unwrap();
        let record = &mut requests[request.index];
        record.ended = Some(Instant::now());
        record.disconnected = last_frames.is_err();
        record.usage = (last_frames.is_ok() && reply.error.is_none()).then_some(usage);
        drop(requests);
        connection.send(&last_frames?)
    }
}

/// Sends all of a reply but its end, which it returns.
fn stream_reply<W: Wire>(
    connection: &mut Connection,
    request: &Request,
    reply: &Reply,
    usage: Usage,
) -> io::Result<String> {
    if let Some(error) = &reply.error {
        connection.begin(error.status, "application/json", &error.headers)?;
        return Ok(W::error(error).to_string());
    }
    let mut wire = W::default();
    if !matches!(reply.stall, Some(Stall::BeforeHeaders)) {
        connection.begin(200, "text/event-stream", &reply.headers)?;
        connection.send(&wire.encode(request, Piece::Open))?;
    }
    connection.pause(reply.delay)?;
    if let Some(stall) = reply.stall {
        loop {
            let (piece, gap) = match stall {
                Stall::BeforeHeaders | Stall::Silence => (None, STALL_STEP),
                Stall::KeepAlives => (Some(Piece::KeepAlive), STALL_STEP),
                Stall::Reasoning(gap) => (Some(Piece::Reasoning("hmm ")), gap),
                Stall::Text(gap) => (Some(Piece::Text("word ")), gap),
            };
            if let Some(piece) = piece {
                connection.send(&wire.encode(request, piece))?;
            }
            connection.pause(gap)?;
        }
    }
    if !reply.text.is_empty() {
        connection.send(&wire.encode(request, Piece::Text(&reply.text)))?;
    }
    for (position, call) in reply.calls.iter().enumerate() {
        let id = format!("call_{}_{position}", request.index);
        connection.send(&wire.encode(request, Piece::Call { position, id, call }))?;
    }
    Ok(wire.encode(request, Piece::Close(reply, usage)))
}
