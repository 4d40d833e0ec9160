//! Brings the processes of a job together. Each connects to those before it, and listens for those after it.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use cep_core::envelope::Format;
use serde::{Deserialize, Serialize};
use timely::communication::{
    Allocator, Hooks,
    allocator::{
        ProcessBuilder,
        zero_copy::initialize::{CommsGuard, initialize_networking_from_sockets},
    },
};

use super::{
    ClusterError, Layout,
    link::{Peer, PeerLink},
    outcome::OutcomeLatch,
};

const GREETING: Format = Format::new("greeting", 1);
const RETRY: Duration = Duration::from_millis(5);
/// How long a caller has to greet, so that a stray connection holds nobody up for long.
const GREETING_TIMEOUT: Duration = Duration::from_secs(2);

/// The first thing on each connection, both ways.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Greeting {
    release: String,
    process: usize,
    processes: usize,
    threads: usize,
    job: u32,
    /// Whether it is the connection for heartbeats.
    is_control: bool,
}

impl Greeting {
    fn send(&self, mut socket: &TcpStream) -> io::Result<()> {
        let bytes = GREETING.seal(self).map_err(io::Error::other)?;
        socket.set_nodelay(true)?;
        socket.write_all(&[&[bytes.len() as u8], &bytes[..]].concat())
    }

    fn receive(mut socket: &TcpStream, timeout: Duration) -> io::Result<Self> {
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(timeout))?;
        let mut length = [0];
        socket.read_exact(&mut length)?;
        let mut bytes = vec![0; length[0].into()];
        socket.read_exact(&mut bytes)?;
        socket.set_read_timeout(None)?;
        GREETING.open(&bytes).map_err(io::Error::other)
    }

    fn check(&self, other: &Self) -> Result<(), ClusterError> {
        let difference = if other.release != self.release {
            format!("is Portent {}, and this is {}", other.release.escape_debug(), self.release)
        } else if other.processes != self.processes {
            format!("has a list of {} addresses, and this one of {}", other.processes, self.processes)
        } else if other.threads != self.threads {
            format!("has {} workers, and this one {}", other.threads, self.threads)
        } else if other.job != self.job {
            "has other rules, models or settings than this one".into()
        } else {
            return Ok(());
        };
        Err(ClusterError::Setup(format!("process {} {difference}; start them all alike", other.process)))
    }
}

/// For each other process, timely's connection and then the one for heartbeats.
type Sockets = Vec<[Option<TcpStream>; 2]>;

struct Meeting<'a> {
    layout: &'a Layout,
    own: Greeting,
    started: Instant,
    sockets: Sockets,
}

impl Meeting<'_> {
    fn time_left(&self, absent: usize, detail: &str) -> Result<Duration, ClusterError> {
        let Layout { timeout, .. } = self.layout;
        let late =
            || ClusterError::Lost(format!("{} did not come within {timeout:?}{detail}", self.layout.name(absent)));
        timeout.checked_sub(self.started.elapsed()).filter(|left| !left.is_zero()).ok_or_else(late)
    }

    fn call(&mut self, process: usize, is_control: bool) -> Result<(), ClusterError> {
        let mut detail = String::new();
        loop {
            let left = self.time_left(process, &detail)?;
            let attempt = |address: SocketAddr| {
                let socket = TcpStream::connect_timeout(&address, left)?;
                Greeting { is_control, ..self.own.clone() }.send(&socket)?;
                Ok((Greeting::receive(&socket, left)?, socket))
            };
            let unknown = Err(io::Error::other("the name has no address"));
            let resolved = self.layout.addresses[process].to_socket_addrs();
            match resolved.and_then(|all| all.fold(unknown, |met, address| met.or_else(|_| attempt(address)))) {
                Ok((greeting, socket)) if greeting.process == process => {
                    self.sockets[process][usize::from(is_control)] = Some(socket);
                    return self.own.check(&greeting);
                }
                Ok((greeting, _)) => return Err(misnumbered(greeting.process)),
                Err(error) => detail = format!(" ({error})"),
            }
            thread::sleep(RETRY.max(self.started.elapsed() / 20));
        }
    }

    fn receive_callers(&mut self, listener: &TcpListener) -> Result<(), ClusterError> {
        let callers = self.layout.process + 1..self.sockets.len();
        while let Some(absent) = callers.clone().find(|&caller| self.sockets[caller].iter().any(Option::is_none)) {
            self.time_left(absent, "")?;
            let greeted = listener.accept().and_then(|(socket, _)| {
                let greeting = Greeting::receive(&socket, GREETING_TIMEOUT)?;
                self.own.send(&socket).map(|()| (greeting, socket))
            });
            let Ok((greeting, socket)) = greeted else {
                thread::sleep(RETRY);
                continue;
            };
            self.own.check(&greeting)?;
            let Greeting { process, is_control, .. } = greeting;
            if !callers.contains(&process) || self.sockets[process][usize::from(is_control)].replace(socket).is_some() {
                return Err(misnumbered(process));
            }
        }
        Ok(())
    }
}

fn misnumbered(process: usize) -> ClusterError {
    ClusterError::Setup(format!("two processes have the number {process}, or their lists of addresses differ"))
}

fn meet(layout: &Layout, fingerprint: &[u8]) -> Result<Sockets, ClusterError> {
    let &Layout { threads, process, ref addresses, .. } = layout;
    let has_port = |address: &&String| address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if let Some(address) = addresses.iter().find(|address| !has_port(address)) {
        return Err(ClusterError::Setup(format!("{address:?} is not an address; write it as HOST:PORT")));
    }
    let listen = || TcpListener::bind(&addresses[process]).and_then(|it| it.set_nonblocking(true).map(|()| it));
    let listener = (process + 1 < addresses.len()).then(listen).transpose();
    let listener =
        listener.map_err(|error| ClusterError::Setup(format!("cannot listen on {}: {error}", addresses[process])))?;

    let (release, job) = (env!("CARGO_PKG_VERSION").into(), crc32fast::hash(fingerprint));
    let own = Greeting { release, process, processes: addresses.len(), threads, job, is_control: false };
    let sockets = addresses.iter().map(|_| [None, None]).collect();
    let mut meeting = Meeting { layout, own, started: Instant::now(), sockets };
    (0..process).try_for_each(|earlier| meeting.call(earlier, false).and_then(|()| meeting.call(earlier, true)))?;
    listener.iter().try_for_each(|listener| meeting.receive_callers(listener))?;
    Ok(meeting.sockets)
}

/// Gives a worker, on its own thread, its means of talking to the others.
pub(super) type Connector = Box<dyn FnOnce() -> Allocator + Send>;

/// The threads and sockets that tie this process to the others.
#[derive(Default)]
pub(super) struct PeerNetwork {
    watchers: Vec<JoinHandle<()>>,
    sockets: Vec<TcpStream>,
    timely: Option<CommsGuard>,
}

impl PeerNetwork {
    /// Call it once there is an outcome and the workers have ended.
    pub fn leave(&mut self) {
        self.watchers.drain(..).for_each(|watcher| _ = watcher.join());
        self.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        self.timely = None;
    }

    fn watch(&mut self, layout: &Layout, peer: Peer, data: TcpStream, control: TcpStream) -> io::Result<PeerLink> {
        let (own_name, timeout) = (layout.name(layout.process), layout.timeout);
        let (speaker, listener) = ((peer.clone(), control.try_clone()?), (peer.clone(), control));
        let named = || thread::Builder::new().name("portent-peer".into());
        self.watchers.push(named().spawn(move || _ = speaker.0.speak(&speaker.1, &own_name, timeout))?);
        self.watchers.push(named().spawn(move || listener.0.listen(&listener.1, timeout))?);
        self.sockets.push(data.try_clone()?);
        Ok(PeerLink::new(data, peer))
    }
}

/// Waits for the other processes, and returns a connector for each worker of this one.
pub(super) fn join(
    layout: &Layout,
    fingerprint: &[u8],
    latch: &Arc<OutcomeLatch>,
) -> Result<(Vec<Connector>, PeerNetwork), ClusterError> {
    let (hooks, mut network) = (Hooks::default(), PeerNetwork::default());
    let local = ProcessBuilder::new_typed_vector(layout.threads, hooks.refill.clone(), hooks.spill.clone());
    if layout.processes() == 1 {
        let connector = |builder: ProcessBuilder| Box::new(|| Allocator::Process(builder.build())) as Connector;
        return Ok((local.into_iter().map(connector).collect(), network));
    }
    let links = meet(layout, fingerprint)?.into_iter().enumerate().map(|(process, [data, control])| {
        let peer = Peer { name: layout.name(process), latch: Arc::clone(latch) };
        data.zip(control).map(|(data, control)| network.watch(layout, peer, data, control)).transpose()
    });
    let (builders, guard) = links
        .collect::<io::Result<_>>()
        .and_then(|links| initialize_networking_from_sockets(local, links, layout.process, layout.threads, hooks))
        .map_err(|error| ClusterError::Setup(format!("cannot talk to the other processes: {error}")))
        .inspect_err(|error| latch.fail(error))?;
    network.timely = Some(guard);
    Ok((
        builders.into_iter().map(|builder| Box::new(|| Allocator::Tcp(builder.build())) as Connector).collect(),
        network,
    ))
}
