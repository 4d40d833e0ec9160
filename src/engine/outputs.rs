//! Hands a call's outputs over one by one, and finds more as they are read.

use std::{collections::VecDeque, iter::FusedIterator, sync::Arc};

use super::{Engine, pipeline::Goal};
use crate::{Error, Output};

/// The engine pauses once so many outputs wait.
const AHEAD: usize = 4096;

pub(super) fn queue(outputs: &mut VecDeque<Output<'static>>) -> impl FnMut(Output<'_>) {
    |output: Output<'_>| outputs.push_back(output.into_owned())
}

/// The outputs of one call, in stream order.
///
/// Those of [`advance_to`](Engine::advance_to), [`finish`](Engine::finish) and [`close`](Engine::close) are found a few
/// thousand at a time, as they are read, so they need not all fit in memory. An error past the first of those comes as an
/// [`Output::Error`]. Dropping this does the rest of the call's work.
#[derive(Debug)]
#[must_use = "outputs that are not read are dropped"]
pub struct Outputs<'e> {
    /// None if there is nothing to give.
    engine: Option<&'e mut Engine>,
    goal: Option<Goal>,
}

impl<'e> Outputs<'e> {
    #[inline]
    pub(super) fn waiting(engine: &'e mut Engine) -> Self {
        Self { engine: (!engine.outputs.is_empty()).then_some(engine), goal: None }
    }

    pub(super) fn on_the_way(engine: &'e mut Engine, goal: Goal) -> Result<Self, Error> {
        let mut goal = Some(goal);
        work(engine, &mut goal)?;
        Ok(Self { engine: Some(engine), goal })
    }
}

fn work(engine: &mut Engine, goal: &mut Option<Goal>) -> Result<(), Error> {
    while goal.is_some() && engine.outputs.len() < AHEAD {
        engine.pipeline.step(goal, &mut queue(&mut engine.outputs))?;
    }
    Ok(())
}

fn next(engine: &mut Engine, goal: &mut Option<Goal>) -> Option<Output<'static>> {
    if engine.outputs.is_empty()
        && let Err(error) = work(engine, goal)
    {
        engine.outputs.push_back(Output::Error(Arc::new(error)));
    }
    engine.outputs.pop_front()
}

impl Iterator for Outputs<'_> {
    type Item = Output<'static>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        next(self.engine.as_mut()?, &mut self.goal)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let waiting = self.engine.as_ref().map_or(0, |engine| engine.outputs.len());
        (waiting, self.goal.is_none().then_some(waiting))
    }
}

impl FusedIterator for Outputs<'_> {}

impl Drop for Outputs<'_> {
    #[inline]
    fn drop(&mut self) {
        self.for_each(drop);
    }
}
