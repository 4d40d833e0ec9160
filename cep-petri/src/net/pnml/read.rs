//! From the elements of a document to a net.

use std::collections::{BTreeMap, HashMap};

use roxmltree::Node;

use super::{
    PnmlMistake,
    labels::{self, Meaning},
};
use crate::{Net, PlaceId};

/// What an id names.
#[derive(Clone, Copy)]
enum IdTarget<'a> {
    Place(PlaceId),
    Transition(usize),
    Reference(&'a str),
}

/// The labels that decide which of two enabled transitions goes first, each with its value.
type Ranks<'a> = BTreeMap<&'a str, String>;

fn mistake(node: Node, message: String) -> PnmlMistake {
    (node.range().start, message)
}

fn required<'a>(node: Node<'a, '_>, key: &str) -> Result<&'a str, PnmlMistake> {
    node.attribute(key).ok_or_else(|| mistake(node, format!("<{}> has no `{key}`", node.tag_name().name())))
}

/// The kind of object that an element is, unless it is a label.
fn kind(node: Node) -> Option<&'static str> {
    Some(match node.tag_name().name() {
        "pnml" => "pnml",
        "net" => "net",
        "page" => "page",
        "place" => "place",
        "transition" => "transition",
        "arc" | "inputArc" | "outputArc" => "arc",
        "referencePlace" | "referenceTransition" => "reference",
        _ => return None,
    })
}

/// Checks each label of an object, and gives its tokens or weight and its ranks.
fn read_labels<'a>(object: Node<'a, '_>, object_kind: &str) -> Result<(Option<u32>, Ranks<'a>), PnmlMistake> {
    let (mut count, mut ranks) = (None, Ranks::new());
    for label in labels::of(object, |child| kind(child).is_none()) {
        let is_contradicted = match label.meaning(object_kind)? {
            Meaning::Harmless => false,
            Meaning::Count => count.replace(label.count()?).is_some_and(|before| Some(before) != count),
            Meaning::Rank => ranks.insert(label.name, label.value()?).is_some_and(|before| before != ranks[label.name]),
        };
        if is_contradicted {
            return Err((label.offset, format!("`{}` contradicts an earlier value in this {object_kind}", label.name)));
        }
    }
    match labels::own_text(object).lines().next() {
        Some(text) => Err(mistake(object, format!("this {object_kind} holds the stray text `{text:.40}`"))),
        None => Ok((count, ranks)),
    }
}

pub(super) fn net(root: Node) -> Result<Net, PnmlMistake> {
    let mut net = None;
    let mut targets = HashMap::new();
    // Arcs and references may come before their ends, so they are joined afterwards.
    let (mut transitions, mut arcs, mut references) = (Vec::new(), Vec::new(), Vec::new());
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let Some(kind_here) = kind(node) else { continue };
        pending.extend(node.children().rev());
        let parent = node.parent_element().and_then(kind);
        let (count, ranks) = read_labels(node, kind_here)?;
        let target = match (parent, kind_here, &mut net) {
            (_, "net", Some(_)) => return Err(mistake(node, "a second <net>; give one net a file".into())),
            (None | Some("pnml"), "net", None) => {
                net = Some(Net::new(node.attribute("id").unwrap_or_default()));
                continue;
            }
            (None, "pnml", _) | (Some("net" | "page"), "page", _) => continue,
            (Some("net" | "page"), "arc", _) => {
                arcs.push((node, count.unwrap_or(1)));
                continue;
            }
            (Some("net" | "page"), "place", Some(net)) => {
                IdTarget::Place(net.add_place(required(node, "id")?, count.unwrap_or(0)))
            }
            (Some("net" | "page"), "transition", _) => {
                transitions.push((node, ranks));
                IdTarget::Transition(transitions.len() - 1)
            }
            (Some("net" | "page"), "reference", _) => {
                references.push(node);
                IdTarget::Reference(required(node, "ref")?)
            }
            _ => return Err(mistake(node, format!("<{}> belongs in the <page> of a <net>", node.tag_name().name()))),
        };
        let id = required(node, "id")?;
        if targets.insert(id, target).is_some() {
            return Err(mistake(node, format!("the id `{id}` is used twice")));
        }
    }
    let mut net = net.ok_or_else(|| mistake(root, "no <net> here; is this PNML?".into()))?;
    check_ranks(&transitions)?;

    for node in references {
        let target = resolve(&targets, node, "ref")?;
        if matches!(target, IdTarget::Place(_)) != node.has_tag_name("referencePlace") {
            return Err(mistake(node, format!("<{}> names the wrong kind of node", node.tag_name().name())));
        }
        targets.insert(required(node, "id")?, target);
    }
    let mut ends = vec![(Vec::new(), Vec::new()); transitions.len()];
    for (node, weight) in arcs {
        match (node.tag_name().name(), resolve(&targets, node, "source")?, resolve(&targets, node, "target")?) {
            ("arc" | "inputArc", IdTarget::Place(place), IdTarget::Transition(t)) => ends[t].0.push((place, weight)),
            ("arc" | "outputArc", IdTarget::Transition(t), IdTarget::Place(place)) => ends[t].1.push((place, weight)),
            (name, ..) => {
                let (source, target) = (required(node, "source")?, required(node, "target")?);
                let rule = match name {
                    "inputArc" => "lead from a place to a transition",
                    "outputArc" => "lead from a transition to a place",
                    _ => "join a place and a transition",
                };
                return Err(mistake(node, format!("the {name} from `{source}` to `{target}` must {rule}")));
            }
        }
    }
    for ((node, _), (inputs, outputs)) in transitions.into_iter().zip(ends) {
        net.add_transition(required(node, "id")?, &inputs, &outputs).map_err(|why| mistake(node, why.to_string()))?;
    }
    Ok(net)
}

fn check_ranks(transitions: &[(Node, Ranks)]) -> Result<(), PnmlMistake> {
    for ((before, theirs), (node, ours)) in transitions.iter().zip(transitions.iter().skip(1)) {
        if let Some(name) = ours.keys().chain(theirs.keys()).find(|&name| ours.get(name) != theirs.get(name)) {
            let (id, other) = (required(*node, "id")?, required(*before, "id")?);
            let cause = "place/transition nets have no priorities";
            return Err(mistake(*node, format!("`{name}` differs between `{other}` and `{id}`: {cause}")));
        }
    }
    Ok(())
}

/// The place or transition that an attribute names, through any references.
fn resolve<'a>(
    targets: &HashMap<&str, IdTarget<'a>>,
    node: Node<'a, '_>,
    key: &str,
) -> Result<IdTarget<'a>, PnmlMistake> {
    let mut id = required(node, key)?;
    for _ in 0..=targets.len() {
        match targets.get(id) {
            Some(IdTarget::Reference(next)) => id = next,
            Some(&target) => return Ok(target),
            None => return Err(mistake(node, format!("`{key}` names `{id}`, which is not in the net"))),
        }
    }
    Err(mistake(node, format!("the references from `{id}` go round in a circle")))
}
