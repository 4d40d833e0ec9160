//! Draws automata as SVG, for `check --draw` and for reports.

mod diagram;

use std::collections::BTreeMap;

use cep_automata::{
    automaton::{AbsenceSet, Pattern, Selection},
    dfa::Dfa,
};

pub use self::diagram::Picture;
use self::diagram::{BoxRole, Diagram};

/// A pattern's position automaton, as an inline `<svg>`.
pub fn automaton_svg(pattern: &Pattern) -> String {
    automaton(pattern).to_svg()
}

/// A DFA and its alphabet, as an inline `<svg>`.
pub fn dfa_svg(dfa: &Dfa) -> String {
    states(dfa).to_svg()
}

/// A box for each position, between one for the start and one for the match.
pub fn automaton(pattern: &Pattern) -> Picture {
    let mut diagram = Diagram::default();
    for position in &pattern.positions {
        let step = &pattern.steps[position.step];
        let name = step.name.map_or(String::new(), |name| format!("{}: ", pattern.names[name]));
        diagram.node(format!("{name}{}", step.guard), BoxRole::Plain);
    }
    let (start, end) = (diagram.node("start".into(), BoxRole::Start), diagram.node("match".into(), BoxRole::Match));
    let absences = |set: AbsenceSet| {
        set.iter().map(|index| &pattern.absences[index]).map(|absence| match absence.duration {
            Some(duration) => format!("no {} for {duration}", absence.guard),
            None => format!("no {}", absence.guard),
        })
    };
    for link in &pattern.starts {
        diagram.edge(start, link.to, absences(link.absences).collect(), false);
    }
    for (from, position) in pattern.positions.iter().enumerate() {
        for link in &position.links {
            let label = [link.selection.to_string()].into_iter().chain(absences(link.absences)).collect();
            diagram.edge(from, link.to, label, link.selection != Selection::Strict);
        }
        position.exits.iter().for_each(|&set| diagram.edge(from, end, absences(set).collect(), false));
    }
    diagram
        .draw()
        .unwrap_or_else(|| Picture::note(&format!("{} positions: too large to draw.", pattern.positions.len())))
}

/// A box for each state. Arrows carry the numbers of minterms, which a key below spells out.
pub fn states(dfa: &Dfa) -> Picture {
    let too_large = || Picture::note(&format!("{} states: too large to draw.", dfa.len()));
    let minterms = dfa.minterms();
    if dfa.len().max(minterms.len()) > Diagram::MAX_NODES {
        return too_large();
    }
    let mut diagram = Diagram::default();
    for state in 0..dfa.len() as u32 {
        let role = match state {
            Dfa::START => BoxRole::Start,
            _ if dfa.is_accepting(state) => BoxRole::Match,
            _ => BoxRole::Plain,
        };
        diagram.node(dfa.describe(state), role);
    }
    for state in 0..dfa.len() as u32 {
        let mut targets = BTreeMap::<u32, Vec<String>>::new();
        (0..minterms.len()).for_each(|id| targets.entry(dfa.next(state, id)).or_default().push(id.to_string()));
        targets.remove(&Dfa::START);
        for (to, ids) in targets {
            diagram.edge(state as usize, to as usize, vec![ids.join(", ")], false);
        }
    }
    let Some(graph) = diagram.draw() else { return too_large() };
    let key = (0..minterms.len()).map(|id| format!("{id}: {}", minterms.describe(id)));
    let notes = key.chain(["An event with no arrow leads back to “no partial match”.".to_owned()]);
    Picture::stacked([graph].into_iter().chain(notes.map(|note| Picture::note(&note))))
}
