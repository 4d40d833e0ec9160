//! Stands in for the terminal when a command runs inside another program.

use std::{
    cell::RefCell,
    ops::ControlFlow,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use indicatif::{ProgressBar, WeakProgressBar};

thread_local!(static CURRENT: RefCell<Option<Watcher>> = const { RefCell::new(None) });

/// What a command would have said on standard error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    /// Of something that was decided for the user.
    Note(String),
    /// Of something that is probably a mistake.
    Warning(String),
    /// A closing line.
    Summary(String),
}

/// Keeps the remarks of some work, knows its progress, and can stop it. Clones watch the same work.
#[derive(Clone, Default)]
pub struct Watcher {
    remarks: Arc<Mutex<Vec<Remark>>>,
    bars: Arc<Mutex<Vec<WeakProgressBar>>>,
    stop: Arc<AtomicBool>,
}

fn lock<T>(list: &Mutex<Vec<T>>) -> MutexGuard<'_, Vec<T>> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watcher {
    /// Does the work on this thread, which meanwhile tells the terminal nothing.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Watcher>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// Asks the work to end soon. What it then gives is incomplete.
    pub fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    /// What it is doing, as "training 40%".
    pub fn progress(&self) -> Option<String> {
        let bar = lock(&self.bars).iter().rev().filter_map(WeakProgressBar::upgrade).find(|bar| !bar.is_finished())?;
        let share = bar.length().map(|length| format!("{}% ", 100 * bar.position() / length.max(1)));
        Some(format!("{} {}{}", bar.prefix(), share.unwrap_or_default(), bar.message()).trim_end().into())
    }

    /// What has been said since the last call.
    pub fn take_remarks(&self) -> Vec<Remark> {
        std::mem::take(&mut lock(&self.remarks))
    }

    pub(crate) fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    pub(crate) fn keep(&self, remark: Remark) {
        lock(&self.remarks).push(remark);
    }

    pub(crate) fn follow(&self, bar: &ProgressBar) {
        lock(&self.bars).push(bar.downgrade());
    }
}

/// A flag that is set when this thread's watcher asks for a stop.
pub fn stop() -> Arc<AtomicBool> {
    Watcher::current().map(|watcher| watcher.stop).unwrap_or_default()
}

/// The same as the answer of a progress callback, which may be called on another thread.
pub fn goes_on() -> impl Fn() -> ControlFlow<()> + Send + use<> {
    let stop = stop();
    move || if stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
