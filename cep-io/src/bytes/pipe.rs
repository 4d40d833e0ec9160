//! Reads a stream on a thread of its own, so that nobody else waits long for it.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel},
    thread,
    time::{Duration, Instant},
};

use encoding_rs::Encoding;

use super::{ByteStream, unpack};
use crate::limits::{self, SAMPLE_ROWS};

const CHUNK_BYTES: usize = 1 << 16;
const QUEUED_CHUNKS: usize = 16;
/// The longest that a read waits.
const PATIENCE: Duration = Duration::from_millis(100);

/// A stream whose reads fail with `WouldBlock`: at once when it runs dry, and then after each short wait.
pub struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    unread: VecDeque<u8>,
    ended: bool,
    is_dry: bool,
}

impl Pipe {
    pub fn new(stream: ByteStream, encoding: Option<&'static Encoding>) -> Self {
        let (sender, chunks) = sync_channel(QUEUED_CHUNKS);
        thread::spawn(move || {
            unpack(stream, encoding).and_then(|text| pump(text, &sender)).or_else(|error| sender.send(Err(error)))
        });
        Self { chunks, unread: VecDeque::new(), ended: false, is_dry: false }
    }

    /// Waits for more bytes, and then briefly for enough to judge the stream by. Returns whether more may help.
    pub fn gather(&mut self) -> io::Result<bool> {
        self.receive(Duration::MAX)?;
        let deadline = Instant::now() + PATIENCE;
        // Many more lines than are sampled, since a record may take several.
        let is_enough = |head: &[u8]| {
            head.len() > limits::RECORD_BYTES || memchr::memchr_iter(b'\n', head).nth(20 * SAMPLE_ROWS).is_some()
        };
        while !is_enough(self.unread.make_contiguous())
            && self.receive(deadline.saturating_duration_since(Instant::now()))?
        {}
        Ok(!self.ended && self.unread.len() <= limits::RECORD_BYTES)
    }

    /// What has been gathered, without a line that is still being written.
    pub fn head(&self) -> &[u8] {
        let (head, _) = self.unread.as_slices();
        let is_json = head.trim_ascii_start().starts_with(b"[") || head.trim_ascii_start().starts_with(b"{");
        if self.ended || is_json || head.len() > limits::RECORD_BYTES {
            return head;
        }
        &head[..memchr::memrchr2(b'\n', b'\r', head).map_or(0, |end| end + 1)]
    }

    /// Returns whether something came.
    fn receive(&mut self, patience: Duration) -> io::Result<bool> {
        match self.chunks.recv_timeout(patience) {
            Ok(chunk) => self.unread.extend(chunk?),
            Err(why) => {
                self.ended = why == RecvTimeoutError::Disconnected;
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.is_dry = !self.receive(if self.is_dry { PATIENCE } else { Duration::ZERO })?;
            if self.is_dry && !self.ended {
                return Err(io::ErrorKind::WouldBlock.into());
            }
        }
        self.unread.read(buffer)
    }
}

fn pump(mut stream: ByteStream, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        match stream.read(&mut buffer) {
            Ok(count) if count > 0 && sender.send(Ok(buffer[..count].to_vec())).is_ok() => {}
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
