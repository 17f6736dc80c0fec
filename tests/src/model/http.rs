//! Just enough HTTP: one request per connection, and a response that ends when it closes.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

pub struct Connection(TcpStream);

pub struct HttpRequest {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Connection {
    pub fn accept(stream: TcpStream) -> io::Result<(Self, HttpRequest)> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(&stream);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        let mut slots = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers: BTreeMap<String, String> = (parsed.headers.iter())
            .map(|h| {
                (
                    h.name.to_lowercase(),
                    String::from_utf8_lossy(h.value).into(),
                )
            })
            .collect();
        let length = headers.get("content-length").and_then(|n| n.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let request = HttpRequest {
            path: parsed.path.unwrap_or_default().into(),
            headers,
            body,
        };
        Ok((Self(stream), request))
    }

    pub fn begin(&mut self, status: u16, kind: &str, extra: &[(String, String)]) -> io::Result<()> {
        let mut head =
            format!("HTTP/1.1 {status} Scripted\r\nContent-Type: {kind}\r\nConnection: close\r\n");
        for (name, value) in extra {
            head += &format!("{name}: {value}\r\n");
        }
        self.send(&(head + "\r\n"))
    }

    pub fn json(
        &mut self,
        status: u16,
        extra: &[(String, String)],
        body: &Value,
    ) -> io::Result<()> {
        self.begin(status, "application/json", extra)?;
        self.send(&body.to_string())
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(text.as_bytes())
    }

    /// Fails as soon as the client leaves. The request has been read, so that is all a read can see.
    pub fn pause(&mut self, span: Duration) -> io::Result<()> {
        if span.is_zero() {
            return Ok(());
        }
        self.0.set_read_timeout(Some(span))?;
        match self.0.read(&mut [0]) {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Ok(())
            }
            _ => Err(ErrorKind::ConnectionReset.into()),
        }
    }
}
