//! Gives the host ports in a command's private network.
//!
//! This binary runs first in the sandbox. It listens on the ports, hands those sockets to the host
//! and becomes the command's shell. So nothing stays in the sandbox to relay, or to be subverted.

use std::{
    ffi::OsString,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::{Ipv4Addr, TcpListener},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;

/// Where the sandbox shows this binary, and so the name under which it does this job.
pub const PROGRAM: &str = "/.triumvir/ports";
/// Where it shows the host's socket.
pub const SOCKET: &str = "/.triumvir/host";

/// The kernel's limit for one message.
const SPACE: usize = rustix::cmsg_space!(ScmRights(253));

/// The arguments are the ports, with commas, and the command. It returns only if it fails.
pub fn open(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let (ports, shell) =
        arguments.next().zip(arguments.next()).ok_or(io::ErrorKind::InvalidInput)?;
    let bind = |port: &str| TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse().unwrap_or(0)));
    let listeners = ports.to_string_lossy().split(',').map(bind).collect::<io::Result<Vec<_>>>()?;
    let descriptors = Vec::from_iter(listeners.iter().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    let mut host = UnixStream::connect(SOCKET)?;
    sendmsg(&host, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    // Until the host has closed its socket, the command could connect to that too.
    io::copy(&mut host, &mut io::sink())?;
    Err(Command::new(shell).args(arguments).exec())
}

/// The listeners that [`open`] sends, in the order of its ports.
pub async fn receive(socket: tokio::net::UnixListener) -> io::Result<Vec<TcpListener>> {
    let (stream, _) = socket.accept().await?;
    drop(socket);
    let receive = || {
        let (mut byte, mut space) = ([0], [MaybeUninit::uninit(); SPACE]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&stream, &mut [IoSliceMut::new(&mut byte)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        Ok(match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(sent)) => sent.map(Into::into).collect(),
            _ => Vec::new(),
        })
    };
    stream.async_io(Interest::READABLE, receive).await
}
