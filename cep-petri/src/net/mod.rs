//! Place/transition nets: the model, its firing rule, PNML and SVG.

mod layout;
mod pnml;
mod svg;

pub use pnml::PnmlError;

/// A place of a [`Net`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlaceId(pub(crate) u32);

/// A transition of a [`Net`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TransitionId(pub(crate) u32);

impl PlaceId {
    /// The place's position in a marking.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl TransitionId {
    /// How many transitions were added before this one.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Why a net could not be built or drawn.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NetError {
    /// An arc names a place that the net does not have.
    #[error("transition `{transition}` has an arc to a place of another net")]
    #[non_exhaustive]
    ForeignPlace {
        /// The transition being added.
        transition: String,
    },
    /// The weights of parallel arcs add up to more than a place can hold.
    #[error("the arcs between `{transition}` and `{place}` weigh more than {}", u32::MAX)]
    #[non_exhaustive]
    WeightOverflow {
        /// The transition being added.
        transition: String,
        /// The place at the other end.
        place: String,
    },
    /// A drawing would be unreadable.
    #[error("the net has {nodes} places and transitions; at most {limit} can be drawn")]
    #[non_exhaustive]
    TooLargeToDraw {
        /// Places plus transitions.
        nodes: usize,
        /// The most that are drawn.
        limit: usize,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Transition {
    pub(crate) name: String,
    /// Both lists are sorted by place, with one entry a place and no zero weight.
    pub(crate) inputs: Vec<(PlaceId, u32)>,
    pub(crate) outputs: Vec<(PlaceId, u32)>,
}

impl Transition {
    /// The change that firing makes to each place that it changes.
    pub(crate) fn effect(&self) -> Vec<(PlaceId, i64)> {
        let mut effect = std::collections::BTreeMap::new();
        for &(place, weight) in &self.inputs {
            *effect.entry(place).or_insert(0) -= i64::from(weight);
        }
        for &(place, weight) in &self.outputs {
            *effect.entry(place).or_insert(0) += i64::from(weight);
        }
        effect.into_iter().filter(|&(_, change)| change != 0).collect()
    }
}

/// A part of a composed net, which is drawn by itself. The names of its members begin with `name: `.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Subnet {
    pub(crate) name: String,
    pub(crate) places: Vec<PlaceId>,
    pub(crate) transitions: Vec<TransitionId>,
}

/// A place/transition net with weighted arcs and an initial marking.
///
/// ```
/// # use cep_petri::Net;
/// let mut net = Net::new("switch");
/// let (off, on) = (net.add_place("off", 1), net.add_place("on", 0));
/// let press = net.add_transition("press", &[(off, 1)], &[(on, 1)])?;
/// assert_eq!(net.fire(net.initial_marking(), press), Some(vec![0, 1]));
/// # Ok::<(), cep_petri::NetError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Net {
    name: String,
    places: Vec<String>,
    initial: Vec<u32>,
    pub(crate) transitions: Vec<Transition>,
    /// If there are any, each transition is in one. A place that is in none joins them.
    pub(crate) subnets: Vec<Subnet>,
}

impl Net {
    /// An empty net.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            places: Vec::new(),
            initial: Vec::new(),
            transitions: Vec::new(),
            subnets: Vec::new(),
        }
    }

    /// Adds a place that holds `tokens` at the start.
    pub fn add_place(&mut self, name: impl Into<String>, tokens: u32) -> PlaceId {
        self.places.push(name.into());
        self.initial.push(tokens);
        PlaceId(self.places.len() as u32 - 1)
    }

    /// Adds a transition with its weighted arcs. Parallel arcs add up.
    ///
    /// # Errors
    ///
    /// If an arc leads to a place that the net lacks, or weighs too much.
    pub fn add_transition(
        &mut self,
        name: impl Into<String>,
        inputs: &[(PlaceId, u32)],
        outputs: &[(PlaceId, u32)],
    ) -> Result<TransitionId, NetError> {
        let name = name.into();
        let (inputs, outputs) = (self.merge(&name, inputs)?, self.merge(&name, outputs)?);
        self.transitions.push(Transition { name, inputs, outputs });
        Ok(TransitionId(self.transitions.len() as u32 - 1))
    }

    fn merge(&self, name: &str, arcs: &[(PlaceId, u32)]) -> Result<Vec<(PlaceId, u32)>, NetError> {
        let mut sorted = arcs.to_vec();
        sorted.sort_unstable();
        let mut merged: Vec<(PlaceId, u32)> = Vec::with_capacity(arcs.len());
        for (place, weight) in sorted {
            let Some(place_name) = self.places.get(place.index()) else {
                return Err(NetError::ForeignPlace { transition: name.to_owned() });
            };
            match merged.last_mut() {
                Some((last, total)) if *last == place => {
                    *total = total.checked_add(weight).ok_or_else(|| NetError::WeightOverflow {
                        transition: name.to_owned(),
                        place: place_name.clone(),
                    })?;
                }
                _ if weight > 0 => merged.push((place, weight)),
                _ => {}
            }
        }
        Ok(merged)
    }

    /// The net's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The places, in the order of a marking.
    pub fn places(&self) -> impl ExactSizeIterator<Item = PlaceId> + use<> {
        (0..self.places.len() as u32).map(PlaceId)
    }

    /// The transitions, in the order they were added.
    pub fn transitions(&self) -> impl ExactSizeIterator<Item = TransitionId> + use<> {
        (0..self.transitions.len() as u32).map(TransitionId)
    }

    /// The first place of that name.
    pub fn place(&self, name: &str) -> Option<PlaceId> {
        self.places().find(|&place| self.place_name(place) == name)
    }

    /// The name of one of this net's places.
    ///
    /// # Panics
    ///
    /// If the net has no such id.
    pub fn place_name(&self, place: PlaceId) -> &str {
        &self.places[place.index()]
    }

    /// The name of one of this net's transitions.
    ///
    /// # Panics
    ///
    /// If the net has no such id.
    pub fn transition_name(&self, transition: TransitionId) -> &str {
        &self.transitions[transition.index()].name
    }

    /// The tokens that one of this net's transitions takes.
    ///
    /// # Panics
    ///
    /// If the net has no such id.
    pub fn inputs(&self, transition: TransitionId) -> &[(PlaceId, u32)] {
        &self.transitions[transition.index()].inputs
    }

    /// The tokens that one of this net's transitions gives.
    ///
    /// # Panics
    ///
    /// If the net has no such id.
    pub fn outputs(&self, transition: TransitionId) -> &[(PlaceId, u32)] {
        &self.transitions[transition.index()].outputs
    }

    /// The tokens in each place at the start.
    pub fn initial_marking(&self) -> &[u32] {
        &self.initial
    }

    /// The marking after firing `transition`, unless it is disabled or would overflow a place.
    pub fn fire(&self, marking: &[u32], transition: TransitionId) -> Option<Vec<u32>> {
        let transition = self.transitions.get(transition.index())?;
        let mut next = marking.to_vec();
        for &(place, weight) in &transition.inputs {
            let tokens = next.get_mut(place.index())?;
            *tokens = tokens.checked_sub(weight)?;
        }
        for &(place, weight) in &transition.outputs {
            let tokens = next.get_mut(place.index())?;
            *tokens = tokens.checked_add(weight)?;
        }
        Some(next)
    }
}

/// `text` as XML character data. XML cannot hold most control characters, even escaped.
fn escape(text: &str) -> String {
    let unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(unfit, "\u{fffd}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
