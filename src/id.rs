//! Names for results that stay the same when an input is read again, so that repeats can be dropped.

use std::fmt::{self, Write};

use serde::{Serialize, Serializer};

use crate::{Match, Output, Value};

/// Names a match or a forecast. It displays and serialises as 32 hexadecimal digits.
///
/// That of a match follows from its pattern, key, times, rows and fields. That of a forecast follows from its pattern,
/// key, time and row, and its horizon if there are several, so it stays the same if a newer model makes the forecast again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u128);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// FNV-1a, which is the same on every machine and in every release.
struct Hasher(u128);

impl Hasher {
    fn new(kind: &str, pattern: &str) -> Self {
        Self(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d).part(kind).part(pattern)
    }

    fn add(&mut self, bytes: &[u8]) {
        const PRIME: u128 = (1 << 88) + 0x13b;
        self.0 = bytes.iter().fold(self.0, |hash, &byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME));
    }

    /// Each part ends with a byte that no text holds.
    fn part(mut self, part: impl fmt::Display) -> Self {
        _ = write!(self, "{part}");
        self.add(&[0xff]);
        self
    }

    /// `1` and `1.0` are one value, but the text `"1"` is another.
    fn values<'a>(self, values: impl Iterator<Item = (&'a str, &'a Value)>) -> Self {
        values.fold(self, |hasher, (_, value)| hasher.part(u8::from(value.as_str().is_some())).part(value))
    }

    fn of_match(kind: &str, found: &Match<'_>) -> Self {
        let hasher = Self::new(kind, found.pattern()).values(found.key().chain(found.fields()));
        found.rows().into_iter().fold(hasher.part(found.start().as_nanos()).part(found.end().as_nanos()), Self::part)
    }
}

impl Write for Hasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.add(text.as_bytes());
        Ok(())
    }
}

#[derive(Serialize)]
struct WithId<'a> {
    id: Id,
    #[serde(flatten)]
    result: Identified<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Identified<'a> {
    Match(&'a Match<'a>),
    #[cfg(feature = "forecast")]
    Forecast(&'a crate::forecast::Forecast<'a>),
}

impl Output<'_> {
    fn identify(&self) -> Option<WithId<'_>> {
        let (hasher, result) = match self {
            Self::Match(found) => (Hasher::of_match("match", found), Identified::Match(found)),
            Self::Expired(partial) => (Hasher::of_match("expired", partial), Identified::Match(partial)),
            Self::BrokenAssumption(found) => (Hasher::of_match("broken", found), Identified::Match(found)),
            #[cfg(feature = "forecast")]
            Self::Forecast(forecast) => {
                let hasher = Hasher::new("forecast", forecast.pattern()).values(forecast.key());
                let hasher = forecast.named_horizon().into_iter().fold(hasher, Hasher::part);
                (hasher.part(forecast.time().as_nanos()).part(forecast.row()), Identified::Forecast(forecast))
            }
            _ => return None,
        };
        Some(WithId { id: Id(hasher.0), result })
    }

    /// The id of a match, an expired partial match, a broken assumption or a forecast.
    ///
    /// ```
    /// use portent::{Engine, Event, Rules, Time};
    ///
    /// let rules = Rules::parse("pattern P { match A }")?;
    /// let mut ids = Vec::new();
    /// for second in [1, 1, 2] {
    ///     let event = Event::new(Time::from_secs(second)).with_type("A");
    ///     Engine::builder(&rules).build()?.push_event(&event, |output| ids.extend(output.id()))?;
    /// }
    /// assert!(ids[0] == ids[1] && ids[1] != ids[2]);
    /// # Ok::<(), portent::Error>(())
    /// ```
    pub fn id(&self) -> Option<Id> {
        Some(self.identify()?.id)
    }

    /// What has an [`id`](Self::id), as it serialises, with that as one more key.
    pub fn with_id(&self) -> Option<impl Serialize> {
        self.identify()
    }
}
