//! A blocking HTTP/1.1 server that can also misbehave: stall, drip and hang up.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct HttpRequest {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// What follows the body's bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Then {
    End,
    Disconnect,
    Hang,
    /// Sends these bytes again and again.
    Drip(&'static str),
}

#[derive(Debug, Clone)]
pub struct HttpResponse {
    /// `None` sends nothing at all.
    status: Option<u16>,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    then: Then,
}

impl HttpResponse {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status: Some(status), headers: Vec::new(), body: body.into(), then: Then::End }
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self { status: None, ..Self::new(0, "") }.then(Then::Hang)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// After the body, keeps sending `bytes` and never ends.
    pub fn drip(self, bytes: &'static str) -> Self {
        self.then(Then::Drip(bytes))
    }

    pub(crate) fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }
}

/// Serves each request on its own thread, on a free loopback port, until dropped.
pub struct HttpServer {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
    acceptor: Option<JoinHandle<()>>,
}

impl HttpServer {
    pub fn start(handler: impl Fn(&HttpRequest) -> HttpResponse + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let stopped = Arc::new(AtomicBool::new(false));
        let (handler, flag) = (Arc::new(handler), stopped.clone());
        let acceptor = thread::spawn(move || {
            for mut socket in listener.incoming().flatten().take_while(|_| !flag.load(SeqCst)) {
                let (handler, flag) = (handler.clone(), flag.clone());
                // Tests kill their clients, so a broken connection is no error.
                thread::spawn(move || {
                    let request = read(&mut socket)?;
                    write(&mut socket, &handler(&request), &flag)
                });
            }
        });
        Self { address, stopped, acceptor: Some(acceptor) }
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        // A connection wakes the acceptor, which then sees the flag.
        if let (Ok(_waker), Some(acceptor)) =
            (TcpStream::connect(self.address), self.acceptor.take())
        {
            let _ = acceptor.join();
        }
    }
}

fn read(socket: &mut TcpStream) -> io::Result<HttpRequest> {
    let mut received = Vec::new();
    loop {
        let mut buffer = [0; 4096];
        match socket.read(&mut buffer)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => received.extend_from_slice(&buffer[..length]),
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(end) = head.parse(&received).map_err(io::Error::other)?
        else {
            continue;
        };
        let headers = head.headers.iter().map(|header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        });
        let mut request = HttpRequest {
            method: head.method.unwrap_or_default().into(),
            target: head.path.unwrap_or_default().into(),
            headers: headers.collect(),
            body: received[end..].to_vec(),
        };
        let length = request.header("content-length").and_then(|n| n.parse().ok()).unwrap_or(0);
        let so_far = request.body.len().min(length);
        request.body.resize(length, 0);
        socket.read_exact(&mut request.body[so_far..])?;
        return Ok(request);
    }
}

fn write(socket: &mut TcpStream, response: &HttpResponse, stopped: &AtomicBool) -> io::Result<()> {
    if let Some(status) = response.status {
        let mut bytes = Vec::new();
        write!(bytes, "HTTP/1.1 {status} \r\nconnection: close\r\ntransfer-encoding: chunked\r\n")?;
        for (name, value) in &response.headers {
            write!(bytes, "{name}: {value}\r\n")?;
        }
        bytes.extend(b"\r\n");
        // Clients get each chunk on its own, so these sizes split lines, events and characters.
        let scale = 1 + response.body.len() / 16_384;
        let mut sizes = [1, 2, 61, 3, 7, 1, 149, 13].iter().cycle().map(|size| size * scale);
        let mut rest = response.body.as_slice();
        while let Some(size) = sizes.next().filter(|_| !rest.is_empty()) {
            let (piece, after) = rest.split_at(size.min(rest.len()));
            bytes.extend(chunk(piece));
            rest = after;
        }
        socket.write_all(&bytes)?;
    }
    let drip = match response.then {
        Then::End => return socket.write_all(&chunk(b"")),
        Then::Disconnect => return Ok(()),
        Then::Hang => Vec::new(),
        Then::Drip(bytes) => chunk(bytes.as_bytes()),
    };
    while !stopped.load(SeqCst) {
        socket.write_all(&drip)?;
        thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}
