//! Decides how each pattern is run, and what the ordinary matcher runs in its place.

use std::sync::Arc;

use cep_automata::{
    Rules,
    automaton::{Over, Pattern, Report},
    matcher::Options,
};
use cep_core::{Fingerprint, Text, expr::Expr};

use crate::{
    Method, Uncertainty, UncertaintyError,
    bayes::Reliability,
    direct::{Direct, Pair},
    doubt::Doubt,
    readings::Readings,
    symbolic::{Audience, Plan, Runner, State},
};

const DEFAULT_CONFIDENCE: f64 = 0.001;
/// How many doubtful readings one partial match may depend on.
pub(crate) const MAX_READINGS: usize = 20_000;
/// Starts the name of a tap. No pattern's name can hold it.
pub(crate) const TAP: &str = "`";

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// The ordinary matcher's matches are the answer.
    Certain,
    /// The ordinary matcher's matches are given a probability.
    Direct(Direct),
    /// The ordinary matcher only checks the events, and two steps are run on numbers.
    Pair(Box<Pair>),
    /// The ordinary matcher only checks the events, and the pattern is run on formulas.
    Symbolic(Box<Runner>),
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub role: Role,
    /// What the ordinary matcher runs. Its fingerprint covers all that the state depends on.
    pub stand_in: Arc<Pattern>,
    /// A copy of the stand-in that delivers its matches to the weigher, if the matcher only counts.
    pub tap: Option<Arc<Pattern>>,
    pub audience: Audience,
    /// Whether a symbolic pattern sees its matches.
    pub feeds_symbolic: bool,
    /// Whether it has the shape of a sequence or a pair, even if it runs symbolically.
    pub is_plain: bool,
    pub reliability: Reliability,
    pub matches: u128,
}

impl Member {
    pub fn runner(&self) -> Option<&Runner> {
        if let Role::Symbolic(runner) = &self.role { Some(runner) } else { None }
    }

    pub fn pair(&self) -> Option<&Pair> {
        if let Role::Pair(pair) = &self.role { Some(pair) } else { None }
    }

    pub fn pair_mut(&mut self) -> Option<&mut Pair> {
        if let Role::Pair(pair) = &mut self.role { Some(pair) } else { None }
    }

    pub fn runner_mut(&mut self) -> Option<&mut Runner> {
        if let Role::Symbolic(runner) = &mut self.role { Some(runner) } else { None }
    }
}

/// Whether a probability is enough to be reported. Rounding must not turn away one that is just enough.
#[inline]
pub(crate) fn reaches(probability: f64, confidence: f64) -> bool {
    probability > 0.0 && probability >= confidence * (1.0 - 1e-12)
}

/// An outcome with no more than this chance is taken as impossible.
pub(crate) fn negligible(confidence: f64) -> f64 {
    confidence.min(DEFAULT_CONFIDENCE) * 1e-7
}

/// One member for each pattern, in order.
pub(crate) fn cast(
    rules: &Rules,
    readings: &Readings,
    settings: &Uncertainty,
    options: &Options,
) -> Result<Vec<Member>, UncertaintyError> {
    let (mut members, mut doubtful) = (Vec::<Member>::new(), Vec::<Text>::new());
    for (pattern, audience) in rules.patterns().iter().zip(audiences(rules.patterns())) {
        let inputs: Vec<_> = pattern.inputs.iter().filter(|input| doubtful.contains(input)).cloned().collect();
        let doubt = Doubt { pattern, readings, inputs: &inputs };
        let (confidence, limits) = (audience.confidence, *options.bounds());
        let direct =
            || Direct::new(doubt, settings.method, confidence).map(|(it, widened)| (Role::Direct(it), widened));
        let pair =
            || Some((Role::Pair(Box::new(Pair::new(pattern, doubt, confidence, settings, limits)?)), muted(pattern)));
        let mut is_plain = false;
        let (role, mut stand_in) = if !doubt.is_any() {
            let is_weighed = pattern.network.is_some() || pattern.confidence.is_some();
            (if is_weighed { Role::Direct(Direct::default()) } else { Role::Certain }, Pattern::clone(pattern))
        } else {
            refuse_unsound(doubt)?;
            // The fast ways build no lineage to pass on, and do not know which partial matches were possible.
            let fast = direct().or_else(pair).filter(|_| !audience.feeds && !options.lists_expired());
            is_plain = fast.is_some();
            match fast.filter(|(role, _)| !matches!(role, Role::Pair(pair) if pair.rounds_a_sum())) {
                Some(fast) => fast,
                None => {
                    let plan = Arc::new(Plan::new(pattern, doubt, audience, settings, options.lists_expired())?);
                    (Role::Symbolic(Box::new(Runner::new(plan, limits, State::default()))), muted(pattern))
                }
            }
        };
        let mut upstream: Vec<_> =
            members.iter_mut().filter(|member| pattern.inputs.contains(&member.stand_in.name)).collect();
        let is_symbolic = matches!(role, Role::Symbolic(_));
        upstream.iter_mut().for_each(|member| member.feeds_symbolic |= is_symbolic);
        if doubt.is_any() {
            // Snapshots hold this, so no word here may change.
            let method = match settings.method {
                Method::Exact => "exact",
                Method::Cep2u => "cep2u",
            };
            let traits = [(!is_plain, "symbolic"), (audience.feeds, "feeds"), (options.lists_expired(), "expired")];
            let mut weighing = Fingerprint::default();
            readings
                .add_to(weighing.word(method).real(audience.least_confidence))
                .list("is", traits.into_iter().filter(|it| it.0), |out, (_, word)| out.word(word))
                .list("on", &upstream, |out, member| out.text(&member.stand_in.fingerprint));
            stand_in.fingerprint.push_str(weighing.as_str());
        }
        doubtful.extend((doubt.is_any() || pattern.network.is_some()).then(|| pattern.name.clone()));
        let (stand_in, reliability) = (Arc::new(stand_in), reliability(pattern, settings)?);
        members.push(Member {
            role,
            stand_in,
            tap: None,
            audience,
            feeds_symbolic: false,
            is_plain,
            reliability,
            matches: 0,
        });
    }
    // A matcher that only counts still delivers the matches of assumptions, so those that are needed come as such.
    let is_needed = |member: &&mut Member| member.feeds_symbolic || matches!(member.role, Role::Direct(_));
    for member in members.iter_mut().filter(is_needed).filter(|_| options.is_count_only()) {
        let mut tap = Pattern::clone(&member.stand_in);
        (tap.name, tap.is_assumption) = (format!("{TAP}{}", tap.name).into(), true);
        member.tap = Some(Arc::new(tap));
        if !member.audience.feeds {
            let mut stand_in = muted(&member.stand_in);
            stand_in.fingerprint.push_str(TAP);
            member.stand_in = Arc::new(stand_in);
        }
    }
    for assumption in rules.assumptions() {
        if let Some(input) = assumption.inputs.iter().find(|input| doubtful.contains(input)) {
            let cause = format!(
                "an assumption is about the events as they were read, so it cannot name `{input}`, whose matches are uncertain"
            );
            return Err(UncertaintyError::unsupported(assumption, cause));
        }
    }
    Ok(members)
}

fn audiences(patterns: &[Arc<Pattern>]) -> Vec<Audience> {
    let confidences = patterns.iter().map(|pattern| pattern.confidence.unwrap_or(DEFAULT_CONFIDENCE));
    let mut all: Vec<_> =
        confidences.map(|confidence| Audience { confidence, least_confidence: confidence, feeds: false }).collect();
    for (later, pattern) in patterns.iter().enumerate().rev() {
        for earlier in (0..later).filter(|&earlier| pattern.inputs.contains(&patterns[earlier].name)) {
            all[earlier].feeds = true;
            all[earlier].least_confidence = all[earlier].least_confidence.min(all[later].least_confidence);
        }
    }
    all
}

fn reliability(pattern: &Pattern, settings: &Uncertainty) -> Result<Reliability, UncertaintyError> {
    let Some(file) = &pattern.network else { return Ok(Reliability::default()) };
    let absent = || {
        UncertaintyError::network_file(
            pattern,
            "it was not loaded; pass it to `Uncertainty::network` or `load_networks`",
        )
    };
    Reliability::new(pattern, settings.networks.get(file.as_str()).ok_or_else(absent)?)
}

fn refuse_unsound(doubt: Doubt<'_>) -> Result<(), UncertaintyError> {
    let cause = match (doubt.pattern.report, doubt.uncertain_key()) {
        (_, Some(field)) => format!(
            "it is split by `{field}`, which has an error, so no two events would share a key; split it by an exact field"
        ),
        (report @ (Report::Earliest | Report::Longest), _) => format!(
            "under `report {}` a match depends on every doubtful match before it, so its probability cannot be \
             computed in bounded memory; use `report ends` or `report all`",
            if report == Report::Earliest { "earliest" } else { "longest" },
        ),
        _ => return Ok(()),
    };
    Err(UncertaintyError::unsupported(doubt.pattern, cause))
}

/// A pattern that names the same types and expects the same of their fields, but accepts no event.
fn muted(pattern: &Pattern) -> Pattern {
    let mut muted = pattern.clone();
    let look_backs = muted
        .slots
        .iter_mut()
        .filter_map(|slot| if let Over::Recent(guard, _) = &mut slot.over { Some(guard) } else { None });
    let guards = muted
        .steps
        .iter_mut()
        .map(|step| &mut step.guard)
        .chain(muted.absences.iter_mut().map(|absence| &mut absence.guard));
    guards.chain(look_backs).for_each(|guard| guard.condition = Expr::Literal(false.into()));
    (muted.until, muted.idle, muted.report) = (None, None, Report::All);
    muted
}
