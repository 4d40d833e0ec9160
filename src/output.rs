//! What an engine hands back.

use std::{fmt, sync::Arc};

use crate::{Error, Event, Match, SetAside};

/// One result of pushing events or moving time.
///
/// What a callback receives may borrow from the engine; [`into_owned`](Self::into_owned) keeps it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Output<'a> {
    /// A pattern has matched.
    Match(Match<'a>),
    /// A partial match has timed out. Ask for these with [`EngineBuilder::expired`](crate::EngineBuilder::expired).
    Expired(Match<'a>),
    /// The stream has done what an `assume never` says that it does not.
    BrokenAssumption(Match<'a>),
    /// An event came too late to be matched, and is handed back.
    Late(Box<Event>),
    /// An event was more than the [max jump](crate::EngineBuilder::max_jump) ahead of the others, and is handed back.
    Leap(Box<Event>),
    /// A key has lost its partial matches at a limit, as [`Limits::set_aside`](crate::Limits::set_aside) allows.
    SetAside(Box<SetAside>),
    /// An error that arose while [`Outputs`](crate::Outputs) were being read, after their call had returned.
    Error(Arc<Error>),
    /// The chance that a match is coming, after one event.
    #[cfg(feature = "forecast")]
    Forecast(crate::forecast::Forecast<'a>),
    /// A decision about a forecasting model, with its reason.
    #[cfg(feature = "adapt")]
    Adaptation(Box<crate::adapt::Entry>),
}

impl Output<'_> {
    /// An event that the engine has not taken, and the reason.
    #[cfg(feature = "io")]
    pub(crate) fn handed_back(&self) -> Option<(Event, String)> {
        let (event, why) = match self {
            Self::Late(event) => (event, "late"),
            Self::Leap(event) => (event, "further ahead of the others than the max jump"),
            _ => return None,
        };
        Some((Event::clone(event), format!("the event at {} is {why}", event.time())))
    }

    /// An output that outlives the call that delivered it.
    pub fn into_owned(self) -> Output<'static> {
        match self {
            Self::Match(found) => Output::Match(found.into_owned()),
            Self::Expired(partial) => Output::Expired(partial.into_owned()),
            Self::BrokenAssumption(found) => Output::BrokenAssumption(found.into_owned()),
            Self::Late(event) => Output::Late(event),
            Self::Leap(event) => Output::Leap(event),
            Self::SetAside(key) => Output::SetAside(key),
            Self::Error(error) => Output::Error(error),
            #[cfg(feature = "forecast")]
            Self::Forecast(forecast) => Output::Forecast(forecast.into_owned()),
            #[cfg(feature = "adapt")]
            Self::Adaptation(entry) => Output::Adaptation(entry),
        }
    }
}

impl fmt::Display for Output<'_> {
    /// One line for a log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Match(found) => write!(f, "match: {found}"),
            Self::Expired(partial) => write!(f, "expired: {partial}"),
            Self::BrokenAssumption(found) => write!(f, "broken assumption: {found}"),
            Self::Late(event) => write!(f, "late: {event}"),
            Self::Leap(event) => write!(f, "leap: {event}"),
            Self::SetAside(key) => write!(f, "set aside: {key}"),
            Self::Error(error) => write!(f, "error: {error}"),
            #[cfg(feature = "forecast")]
            Self::Forecast(forecast) => write!(f, "forecast: {forecast}"),
            #[cfg(feature = "adapt")]
            Self::Adaptation(entry) => write!(f, "adaptation: {entry}"),
        }
    }
}
