//! Feeds a chunk to a strategy that only aggregates. Such a one wants the same events of every key, and one value of
//! each for an aggregate, so those are read by column.

use cep_core::{
    Batch, Time,
    expr::{Expr, Op},
    prefetch,
};

use super::{Key, PatternOperator};
use crate::{
    KeyId,
    pattern::{context::Context, strategies::Strategy},
    state::entry::Entry,
};

/// So many events pass while one step from a key to its readings is loaded.
const AHEAD: usize = 6;
/// The state of so few keys stays in the nearest cache.
const CACHED_KEYS: usize = 128;

#[inline(always)]
fn load_ahead<S: Strategy>(ids: &[KeyId], keys: &[Key<S::State>]) {
    if let Some(ids) = ids.get(..=3 * AHEAD) {
        let key = |steps: usize| &keys[ids[steps * AHEAD].index()];
        // A strategy keeps what every event touches at the end of its state.
        prefetch(std::ptr::from_ref(&key(3).seen).wrapping_sub(size_of::<S::State>().min(64) / size_of::<u64>()));
        prefetch(&key(3).last_time);
        S::prefetch(&key(2).partials);
        S::prefetch_further(&key(1).partials);
    }
}

impl<S: Strategy> PatternOperator<S> {
    pub(super) fn compile_arguments(&mut self) {
        // A call may be slow, so it waits for the events that are accepted.
        let (unread, is_call) =
            (Expr::Literal(Default::default()), |part: &Expr| matches!(part, Expr::Apply(Op::Call(_), _)));
        let output = |argument: &Expr| self.program.add(if argument.contains(is_call) { &unread } else { argument });
        self.argument_outputs = self.state.strategy.arguments().map(output).collect();
    }

    /// Each event gets a cell at least, so that the loop can step through them.
    pub(super) fn read_arguments(&mut self, batch: &Batch) {
        let (chunk, count) = (&mut self.chunk, self.argument_outputs.len());
        chunk.arguments.resize(count.max(1) * chunk.masks.len(), None);
        for (place, &output) in self.argument_outputs.iter().enumerate() {
            let cells = chunk.arguments.chunks_exact_mut(count).map(|of_event| &mut of_event[place]);
            chunk.lanes.write_numbers(output, batch, cells);
        }
    }

    /// The innermost loop, from the offset `next` on. It goes on until the strategy has something to report or a sweep
    /// is due, and says which.
    #[inline(never)]
    pub(super) fn aggregate_quietly(&mut self, times: &[Time], next: &mut usize) -> Option<(usize, Entry, bool)> {
        let (plan, state, chunk, count) =
            (&*self.plan, &mut self.state, &self.chunk, self.argument_outputs.len().max(1));
        let (ids, masks, keys) = (&chunk.ids[..times.len()], &chunk.masks[..times.len()], &mut state.keys[..]);
        let (waking, first_id, is_cached) = (plan.bits.waking, state.store.id_in_segment(0), keys.len() <= CACHED_KEYS);
        let allowed = self.load.growth_allowed.saturating_sub(state.ledger.growth).max(1);
        let (mut left, mut stop) = (allowed, None);
        let events = ids[*next..].iter().zip(&masks[*next..]).zip(&times[*next..]);
        let events = events.zip(chunk.arguments[*next * count..].chunks_exact(count)).zip(*next..times.len());
        for ((((&id, &mask), &time), numbers), offset) in events {
            if !is_cached {
                load_ahead::<S>(&ids[offset..], keys);
            }
            if mask & waking == 0 || id == KeyId::NONE {
                continue;
            }
            let key = &mut keys[id.index()];
            (key.seen, key.last_time) = (key.seen + 1, time);
            let now = Entry { time, seq: key.seen, mask, event: first_id + offset as u32 };
            let context = || Context { plan, store: &state.store, history: &key.history };
            let reports = state.strategy.take_numbers(&mut key.partials, now, numbers, context);
            left -= 1;
            if reports || left == 0 {
                stop = Some((offset, reports));
                break;
            }
        }
        state.ledger.growth += allowed - left;
        let (offset, reports) = stop?;
        *next = offset + 1;
        let (seq, event) = (keys[ids[offset].index()].seen, first_id + offset as u32);
        Some((offset, Entry { time: times[offset], seq, mask: masks[offset], event }, reports))
    }
}
