//! The one way from a command to the host: a port on its loopback, behind which are the proxy
//! and whatever the caller serves, such as the model gateway.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use futures_util::future::{BoxFuture, join_all};
use hyper::{Method, Request, Response, StatusCode, body::Incoming, server::conn::http1};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Body;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional},
    net::TcpStream,
    task::JoinSet,
};

use crate::web::{Network, Proxy};

/// In a private network. It is below the range from which ports are handed out.
pub const PRIVATE: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 29_871);
/// For each port. Further ones wait.
const MOST_CONNECTIONS: usize = 128;

/// Answers the requests that are for the host itself.
pub type Handler =
    Arc<dyn Fn(Request<Incoming>) -> BoxFuture<'static, Response<Body>> + Send + Sync>;

pub struct Door {
    pub address: SocketAddr,
    /// On this machine's own loopback, for a command that shares it.
    pub(super) listener: Option<TcpListener>,
}

/// What is behind one command's ports.
#[derive(Clone)]
pub(super) struct Behind {
    pub address: SocketAddr,
    pub proxy: Option<Arc<Proxy>>,
    pub handler: Option<Handler>,
}

/// The granted servers of this machine, each with its port. Many tools use no proxy for them, so
/// they get the same port in the private network.
pub(super) fn local_servers(network: &Network) -> Vec<(u16, String)> {
    let servers = network.on_loopback().filter_map(|it| Some((it.port()?, it.authority().into())));
    let mut servers: Vec<_> = servers.filter(|it| it.0 >= 1024 && it.0 != PRIVATE.port()).collect();
    servers.sort();
    servers.dedup_by_key(|server| server.0);
    servers
}

impl Behind {
    /// Serves until it is dropped. The door's listener comes first, and then those of `servers`.
    pub async fn serve(self, listeners: Vec<TcpListener>, servers: Vec<(u16, String)>) {
        let targets = [None].into_iter().chain(servers.iter().map(|it| Some(it.1.as_str())));
        join_all(listeners.into_iter().zip(targets).map(|(it, to)| self.accept(it, to))).await;
    }

    async fn accept(&self, listener: TcpListener, target: Option<&str>) -> std::io::Result<()> {
        listener.set_nonblocking(true)?;
        let (listener, mut open) = (tokio::net::TcpListener::from_std(listener)?, JoinSet::new());
        loop {
            while open.try_join_next().is_some() {}
            if open.len() >= MOST_CONNECTIONS {
                open.join_next().await;
            }
            let Ok((mut stream, _)) = listener.accept().await else {
                // The host may be out of descriptors for a moment.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let behind = self.clone();
            _ = stream.set_nodelay(true);
            match (target.map(str::to_owned), behind.proxy.clone()) {
                (Some(target), Some(proxy)) => open.spawn(async move {
                    if let Ok(mut server) = proxy.connect(&target).await {
                        _ = copy_bidirectional(&mut stream, &mut server).await;
                    }
                }),
                _ => open.spawn(behind.converse(stream)),
            };
        }
    }

    async fn converse(self, stream: TcpStream) {
        let Some((mut inner, server)) = self.speak_http(stream).await else { return };
        match server {
            Some(mut server) => _ = copy_bidirectional(&mut inner, &mut server).await,
            // Some clients tunnel everything, even to the proxy's own address.
            None => _ = Self { proxy: None, ..self }.speak_http(inner).await,
        }
    }

    /// Answers requests until the connection ends, or becomes a tunnel: to a server, or to the door.
    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Option<(TokioIo<hyper::upgrade::Upgraded>, Option<TcpStream>)> {
        let tunnel = Mutex::new(None);
        let answer = async |request: Request<Incoming>| {
            let target = request.uri().authority().map(ToString::to_string);
            let target = target.filter(|target| *target != self.address.to_string());
            let is_tunnel = request.method() == Method::CONNECT;
            match (&self.proxy, &self.handler, target) {
                (Some(proxy), _, target) if is_tunnel => {
                    let server = match target {
                        Some(target) => Some(proxy.connect(&target).await?),
                        None => None,
                    };
                    *tunnel.lock() = Some((hyper::upgrade::on(request), server));
                    Ok(Response::new(Body::default()))
                }
                (Some(proxy), _, Some(_)) => proxy.forward(request).await,
                (_, Some(handler), None) if !is_tunnel => Ok(handler(request).await),
                _ => Err((StatusCode::FORBIDDEN, "Triumvir serves nothing at this address".into())),
            }
        };
        let answer = &answer;
        let service = hyper::service::service_fn(move |request| async move {
            Ok::<_, Infallible>(answer(request).await.unwrap_or_else(|(status, words)| {
                let mut response = Response::new(Body::from(words + "\n"));
                *response.status_mut() = status;
                response
            }))
        });
        let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        connection.with_upgrades().await.ok()?;
        let (upgrade, server) = tunnel.lock().take()?;
        Some((TokioIo::new(upgrade.await.ok()?), server))
    }
}
