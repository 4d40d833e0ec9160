//! Holds a host's callback for progress and cancelling.

use std::{
    fmt,
    ops::ControlFlow,
    sync::{Arc, Mutex, PoisonError},
};

type Callback<P> = dyn FnMut(P) -> ControlFlow<()> + Send;

/// A callback that settings can keep while they stay `Clone`, `Debug` and `Sync`. The default is none.
pub struct Listener<P>(Option<Arc<Mutex<Callback<P>>>>);

impl<P> Listener<P> {
    /// Keeps a callback. Clones share it.
    pub fn new(callback: impl FnMut(P) -> ControlFlow<()> + Send + 'static) -> Self {
        Self(Some(Arc::new(Mutex::new(callback))))
    }

    /// Calls it, and says whether to go on.
    pub fn tell(&self, progress: P) -> ControlFlow<()> {
        let Some(callback) = &self.0 else { return ControlFlow::Continue(()) };
        callback.lock().unwrap_or_else(PoisonError::into_inner)(progress)
    }
}

impl<P> Clone for Listener<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P> Default for Listener<P> {
    fn default() -> Self {
        Self(None)
    }
}

impl<P> fmt::Debug for Listener<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Listener" } else { "None" })
    }
}
