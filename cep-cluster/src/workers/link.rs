//! The two connections between a pair of processes.
//!
//! Timely panics when a connection breaks, and waits for ever on one that falls silent. So its own connection is wrapped
//! to end cleanly whatever happens, and a second one carries heartbeats and the job's outcome.

use std::{
    io::{self, BufReader, Cursor, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
    time::Duration,
};

use cep_core::envelope::Format;
use timely::communication::{allocator::zero_copy::stream::Stream, networking::MessageHeader};

use super::{
    ClusterError,
    outcome::{JobOutcome, OutcomeLatch},
};

const OUTCOME: Format = Format::new("verdict", 1);
const HEARTBEAT: u8 = 0;
/// The verdict follows, up to the end of the connection.
const LAST_WORD: u8 = 1;
const LONGEST_OUTCOME: u64 = 1 << 20;
/// How long a broken connection waits for the job's outcome, which tells more.
const GRACE: Duration = Duration::from_secs(2);

/// A message of timely's starts with six big-endian words, of which the fifth is its length.
const HEADER_BYTES: usize = 48;
const LENGTH_AT: usize = 32;
const _: () = assert!(size_of::<MessageHeader>() == HEADER_BYTES);

/// Another process.
#[derive(Clone)]
pub(super) struct Peer {
    pub name: String,
    pub latch: Arc<OutcomeLatch>,
}

impl Peer {
    fn lose(&self, how: &str) {
        self.latch.fail(&ClusterError::Lost(format!("{} {how}, so the results are incomplete", self.name)));
    }

    /// Sends heartbeats until there is an outcome, and then that. Listening tells if the peer has gone.
    pub fn speak(&self, mut control: &TcpStream, own_name: &str, timeout: Duration) -> io::Result<()> {
        let mut outcome = loop {
            match self.latch.wait(timeout / 5) {
                Some(outcome) => break outcome,
                None => control.write_all(&[HEARTBEAT])?,
            }
        };
        if let Err(failure) = &mut outcome
            && !std::mem::replace(&mut failure.is_relayed, true)
        {
            failure.message = format!("{own_name} has stopped: {}", failure.message);
        }
        control.write_all(&[&[LAST_WORD], &OUTCOME.seal(&outcome).map_err(io::Error::other)?[..]].concat())?;
        control.shutdown(Shutdown::Write)
    }

    /// Waits for the peer's outcome, or for a sign that none will come.
    pub fn listen(&self, mut control: &TcpStream, timeout: Duration) {
        let mut receive = || -> io::Result<JobOutcome> {
            control.set_read_timeout(Some(timeout))?;
            let (mut signal, mut bytes) = ([HEARTBEAT], Vec::new());
            while signal == [HEARTBEAT] {
                control.read_exact(&mut signal)?;
            }
            control.take(LONGEST_OUTCOME).read_to_end(&mut bytes)?;
            OUTCOME.open(&bytes).map_err(io::Error::other)
        };
        match receive() {
            Ok(outcome) => self.latch.reach(outcome),
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                self.lose(&format!("has been silent for {timeout:?}"));
            }
            Err(_) => self.lose("was lost"),
        }
    }
}

/// Timely's connection to a peer. It reads whole messages only, and never fails.
pub(super) struct PeerLink {
    socket: BufReader<TcpStream>,
    peer: Peer,
    unread: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl PeerLink {
    pub fn new(socket: TcpStream, peer: Peer) -> Self {
        Self { socket: BufReader::with_capacity(1 << 16, socket), peer, unread: Cursor::default(), has_ended: false }
    }

    fn receive(&mut self, message: &mut Vec<u8>) -> io::Result<()> {
        message.resize(HEADER_BYTES, 0);
        self.socket.read_exact(message)?;
        let length = message[LENGTH_AT..][..8].iter().fold(0, |length, &byte| length << 8 | u64::from(byte));
        let received = self.socket.by_ref().take(length).read_to_end(message)?;
        if received as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn break_off(&mut self) {
        self.has_ended = true;
        if self.peer.latch.wait(GRACE).is_none() {
            self.peer.lose("was lost");
        }
    }
}

impl Read for PeerLink {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 && !self.has_ended {
            let mut message = std::mem::take(self.unread.get_mut());
            if self.receive(&mut message).is_err() {
                self.break_off();
                message = vec![0; HEADER_BYTES];
            }
            // An empty message is timely's goodbye.
            self.has_ended = message.len() == HEADER_BYTES;
            self.unread = Cursor::new(message);
        }
        self.unread.read(buffer)
    }
}

impl Write for PeerLink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.has_ended && self.socket.get_mut().write_all(bytes).is_err() {
            self.break_off();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for PeerLink {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::new(self.socket.get_ref().try_clone()?, self.peer.clone()))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.get_ref().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // It fails only if the connection is already gone.
        _ = self.socket.get_ref().shutdown(how);
        Ok(())
    }
}
