//! Reads a stream on a thread of its own, so that nobody else waits long for it.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel},
    },
    thread,
    time::{Duration, Instant},
};

use encoding_rs::Encoding;

use super::{ByteStream, PAUSED, unpack};
use crate::limits::{self, SAMPLE_ROWS};

const CHUNK_BYTES: usize = 1 << 16;
const QUEUED_CHUNKS: usize = 16;
/// The longest that a read waits.
const PATIENCE: Duration = Duration::from_millis(100);
/// How long a stop waits for a thread whose read cannot be interrupted.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// Says when to read no further: once the host has asked, or the reader itself.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    asked: Arc<AtomicBool>,
    own: Arc<AtomicBool>,
}

impl Stop {
    pub fn on(asked: &Arc<AtomicBool>) -> Self {
        Self { asked: Arc::clone(asked), own: Arc::default() }
    }

    pub fn set(&self) {
        self.own.store(true, Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.asked.load(Relaxed) || self.own.load(Relaxed)
    }
}

/// Takes no byte out of a stream after a stop, so that the next reader of it misses none.
pub struct Gate<R> {
    stream: R,
    stop: Stop,
    /// Waits a moment for something to read.
    is_ready: fn(&R) -> io::Result<bool>,
}

impl<R> Gate<R> {
    /// For a stream that can only be waited for by reading it.
    pub fn blind(stream: R, stop: &Stop) -> Self {
        Self { stream, stop: stop.clone(), is_ready: |_| Ok(true) }
    }
}

impl Gate<File> {
    pub fn of_file(file: File, stop: &Stop) -> Self {
        #[cfg(unix)]
        fn is_ready(file: &File) -> io::Result<bool> {
            use rustix::event::{PollFd, PollFlags, Timespec, poll};
            Ok(poll(&mut [PollFd::new(file, PollFlags::IN)], Timespec::try_from(PATIENCE).ok().as_ref())? > 0)
        }
        cfg_select! {
            unix => Self { is_ready, ..Self::blind(file, stop) },
            _ => Self::blind(file, stop),
        }
    }
}

impl<R: Read> Read for Gate<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.stop.is_set() {
            if (self.is_ready)(&self.stream)? {
                return self.stream.read(buffer);
            }
        }
        Err(PAUSED.into())
    }
}

/// Standard input without the standard library's buffer, in which bytes would be left behind.
pub fn stdin() -> io::Result<File> {
    cfg_select! {
        windows => std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned().map(File::from),
        _ => std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().map(File::from),
    }
}

/// A stream whose reads fail with `WouldBlock`: at once when it runs dry, and then after each short wait.
/// After a stop it gives all that has been read, and then fails with [`PAUSED`].
pub struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    unread: VecDeque<u8>,
    stop: Stop,
    /// Whether nothing more will be received.
    is_over: bool,
    is_dry: bool,
}

impl Pipe {
    /// The thread opens the stream too, since a named pipe makes that wait.
    pub fn new(
        open: impl FnOnce() -> io::Result<ByteStream> + Send + 'static,
        encoding: Option<&'static Encoding>,
        stop: &Stop,
    ) -> Self {
        let (sender, chunks) = sync_channel(QUEUED_CHUNKS);
        thread::spawn(move || match open().and_then(|it| unpack(it, encoding)).and_then(|text| pump(text, &sender)) {
            Err(error) if error.kind() != PAUSED => _ = sender.send(Err(error)),
            _ => {}
        });
        Self { chunks, unread: VecDeque::new(), stop: stop.clone(), is_over: false, is_dry: false }
    }

    /// Whether its writer has finished. After a stop, the same signal may have ended the writer inside a line.
    pub fn has_ended(&self) -> bool {
        self.is_over && !self.stop.is_set()
    }

    /// All that has been gathered.
    pub fn gathered(&self) -> &[u8] {
        self.unread.as_slices().0
    }

    /// Puts bytes before those.
    pub fn prepend(&mut self, bytes: &[u8]) {
        self.unread = [bytes, self.unread.make_contiguous()].concat().into();
    }

    /// Waits for some bytes or for more, and then briefly for enough to judge the stream by. Returns whether more may help.
    pub fn gather(&mut self, needs_more: bool) -> io::Result<bool> {
        while (needs_more || self.unread.is_empty()) && !self.is_over && !self.receive(PATIENCE)? {}
        let deadline = Instant::now() + PATIENCE;
        // Many more lines than are sampled, since a record may take several.
        let is_enough = |head: &[u8]| {
            head.len() > limits::RECORD_BYTES || memchr::memchr_iter(b'\n', head).nth(20 * SAMPLE_ROWS).is_some()
        };
        while !is_enough(self.unread.make_contiguous())
            && self.receive(deadline.saturating_duration_since(Instant::now()))?
        {}
        Ok(!self.is_over && self.unread.len() <= limits::RECORD_BYTES)
    }

    /// What has been gathered, without a line that is still being written.
    pub fn head(&self) -> &[u8] {
        let head = self.gathered();
        let is_json = head.trim_ascii_start().starts_with(b"[") || head.trim_ascii_start().starts_with(b"{");
        if self.has_ended() || is_json || head.len() > limits::RECORD_BYTES {
            return head;
        }
        &head[..memchr::memrchr2(b'\n', b'\r', head).map_or(0, |end| end + 1)]
    }

    /// Returns whether something came.
    fn receive(&mut self, patience: Duration) -> io::Result<bool> {
        let is_stopping = self.stop.is_set();
        if self.is_over {
            return Ok(false);
        }
        match self.chunks.recv_timeout(if is_stopping { LAST_WAIT } else { patience }) {
            Ok(chunk) => self.unread.extend(chunk?),
            Err(why) => {
                self.is_over = is_stopping || why == RecvTimeoutError::Disconnected;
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
            if self.is_dry && !self.has_ended() {
                return Err(if self.is_over { PAUSED } else { io::ErrorKind::WouldBlock }.into());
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
