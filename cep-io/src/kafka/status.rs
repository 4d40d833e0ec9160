//! How a reader stands with its topic.

/// How a reader stands with its topic, as of about a second ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub(super) lag: u64,
    pub(super) is_connected: bool,
    pub(super) is_at_end: bool,
}

impl Status {
    /// The messages that the brokers hold and the reader has not handed over.
    pub fn lag(&self) -> u64 {
        self.lag
    }

    /// Whether some broker is connected.
    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    /// Whether every message that is known of has been handed over.
    pub fn is_at_end(&self) -> bool {
        self.is_at_end
    }
}
