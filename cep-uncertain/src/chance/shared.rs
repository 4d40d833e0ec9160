//! Shared, immutable parts that are still shared after being saved and restored.
//!
//! Lineage is a graph, which written out as a tree could be exponentially larger. Serde passes no context
//! down, so the parts met so far are kept in a thread-local for the length of one [`session`].

use std::{any::Any, cell::RefCell, ops::Deref, sync::Arc};

use cep_core::expr::Functions;
use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

#[derive(Debug)]
pub(crate) struct Shared<T>(Arc<T>);

#[derive(Default)]
struct Session {
    written: HashMap<usize, usize>,
    read: Vec<Arc<dyn Any + Send + Sync>>,
    functions: Functions,
    is_version_1: bool,
}

thread_local!(static SESSION: RefCell<Session> = RefCell::default());

#[derive(Serialize, Deserialize)]
enum Saved<T> {
    New(T),
    /// Parts are numbered as they are completed.
    Again(usize),
}

/// Saves or restores one whole state. Saved calls find their function among `functions`.
pub(crate) fn session<R>(functions: &Functions, work: impl FnOnce() -> R) -> R {
    SESSION.set(Session { functions: functions.clone(), ..Session::default() });
    let result = work();
    SESSION.take();
    result
}

/// Says that this session restores format version 1.
pub(crate) fn expect_version_1() {
    SESSION.with_borrow_mut(|session| session.is_version_1 = true);
}

/// Reads a field that format version 1 lacks.
pub(crate) fn since_version_2<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    from: D,
) -> Result<T, D::Error> {
    if SESSION.with_borrow(|session| session.is_version_1) { Ok(T::default()) } else { T::deserialize(from) }
}

pub(super) fn functions() -> Functions {
    SESSION.with_borrow(|session| session.functions.clone())
}

impl<T> Shared<T> {
    pub fn new(part: T) -> Self {
        Self(Arc::new(part))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let address = Arc::as_ptr(&self.0).addr();
        if let Some(number) = SESSION.with_borrow(|session| session.written.get(&address).copied()) {
            return Saved::<&T>::Again(number).serialize(serializer);
        }
        let done = Saved::New(&*self.0).serialize(serializer)?;
        SESSION.with_borrow_mut(|Session { written, .. }| written.insert(address, written.len()));
        Ok(done)
    }
}

impl<'de, T: Deserialize<'de> + Send + Sync + 'static> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Saved::<T>::deserialize(deserializer)? {
            Saved::New(part) => {
                let part = Arc::new(part);
                SESSION.with_borrow_mut(|session| session.read.push(part.clone()));
                Ok(Self(part))
            }
            Saved::Again(number) => {
                let part = SESSION.with_borrow(|session| session.read.get(number).cloned());
                part.and_then(|part| part.downcast().ok())
                    .map(Self)
                    .ok_or_else(|| Error::custom("a dangling reference"))
            }
        }
    }
}
