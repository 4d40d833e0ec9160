//! The moments at which time alone changes a key.

use std::collections::BTreeMap;

use cep_core::Time;
use serde::{Deserialize, Serialize};

use super::{KeyId, buckets::JoinValue};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Alarm {
    /// The trailing absences of the pending match with this id have held.
    Decide(u64),
    /// The window of some partial matches filed under this value has closed.
    Expire(Option<JoinValue>),
    /// The window of a partial match that held a longest match back has closed.
    Release,
    /// The key may have been idle for too long.
    Idle,
}

/// Alarms ring once time has moved past their deadline, in the order in which they were set if deadlines are equal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Timers {
    alarms: BTreeMap<(Time, u64), (KeyId, Alarm)>,
    count: u64,
}

impl Timers {
    /// A number that no alarm has had.
    pub fn next_id(&self) -> u64 {
        self.count
    }

    pub fn set(&mut self, deadline: Time, key: KeyId, alarm: Alarm) {
        self.alarms.insert((deadline, self.count), (key, alarm));
        self.count = self.count.wrapping_add(1);
    }

    /// The first deadline, or the end of time.
    #[inline]
    pub fn next_deadline(&self) -> Time {
        if self.alarms.is_empty() {
            return Time::MAX;
        }
        self.alarms.first_key_value().map_or(Time::MAX, |((deadline, _), _)| *deadline)
    }

    /// The deadline and the number of the alarm that rings next.
    pub fn first(&self) -> Option<(Time, u64)> {
        self.alarms.first_key_value().map(|(first, _)| *first)
    }

    pub fn pop(&mut self) -> Option<(Time, KeyId, Alarm)> {
        self.alarms.pop_first().map(|((deadline, _), (key, alarm))| (deadline, key, alarm))
    }

    pub fn keys(&self) -> impl Iterator<Item = KeyId> {
        self.alarms.values().map(|(key, _)| *key)
    }

    pub fn alarms_mut(&mut self) -> impl Iterator<Item = &mut (KeyId, Alarm)> {
        self.alarms.values_mut()
    }

    pub fn retain_keys(&mut self, keep: impl Fn(KeyId) -> bool) {
        self.alarms.retain(|_, (key, _)| keep(*key));
    }
}
