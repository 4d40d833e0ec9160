//! What each label of a net, page, node or arc means for the firing rule.
//!
//! Tools extend PNML with labels of their own, and one that is skipped can turn a verdict round. So a label that is not
//! listed here is refused. Some tools write as an attribute what others write as an element, and both count as labels.

use roxmltree::Node;

use super::PnmlMistake;

/// The `toolspecific` sections that hold only layout, names, or facts that follow from the net.
const HARMLESS_TOOLS: [&str; 5] = ["org.pnml.tool", "nupn", "ProM", "WoPeD", "GreatSPN-tags"];
/// How the `type` of a net may end. Tina's `tpn` differs only by labels, which are checked.
const NET_TYPES: [&str; 6] = ["ptnet", "ptnetb", "ptnetb.pntd", "p/t net", "pnmlcoremodel", "tina/tpn"];

const COLOURS: &str = "colours; unfold the coloured net first";
const TIME: &str = "time";

pub(super) enum Meaning {
    /// It has no effect on what may fire.
    Harmless,
    /// The tokens of a place, or the weight of an arc.
    Count,
    /// It has no effect if every transition has the same value.
    Rank,
}

pub(super) struct PnmlLabel<'a, 'input> {
    pub(super) name: &'a str,
    pub(super) offset: usize,
    source: LabelSource<'a, 'input>,
    /// The tool in whose `toolspecific` section it stands.
    tool: Option<&'a str>,
}

enum LabelSource<'a, 'input> {
    Attribute(&'a str),
    Element(Node<'a, 'input>),
}

fn is_harmless_section(node: Node) -> bool {
    node.has_tag_name("toolspecific") && node.attribute("tool").is_some_and(|tool| HARMLESS_TOOLS.contains(&tool))
}

/// The text directly inside an element.
pub(super) fn own_text(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|text| text.text()).collect::<String>().trim().to_owned()
}

/// The attributes of an object and the children for which `is_label` holds, with other tools' sections opened.
pub(super) fn of<'a, 'input>(object: Node<'a, 'input>, is_label: impl Fn(Node) -> bool) -> Vec<PnmlLabel<'a, 'input>> {
    let attributes = |node: Node<'a, 'input>, tool| {
        node.attributes().map(move |it| PnmlLabel {
            name: it.name(),
            offset: it.range().start,
            source: LabelSource::Attribute(it.value()),
            tool,
        })
    };
    let element = |node: Node<'a, 'input>, tool| {
        let key = node.attribute("key").filter(|_| node.has_tag_name("property"));
        let name = key.unwrap_or(node.tag_name().name());
        PnmlLabel { name, offset: node.range().start, source: LabelSource::Element(node), tool }
    };
    let mut labels: Vec<_> = attributes(object, None).collect();
    for child in object.children().filter(|&child| child.is_element() && is_label(child) && !is_harmless_section(child))
    {
        if child.has_tag_name("toolspecific") && own_text(child).is_empty() {
            let tool = Some(child.attribute("tool").unwrap_or_default());
            labels.extend(attributes(child, tool).filter(|label| label.name != "tool"));
            labels.extend(child.children().filter(Node::is_element).map(|node| element(node, tool)));
        } else {
            labels.push(element(child, None));
        }
    }
    labels
}

impl PnmlLabel<'_, '_> {
    /// What it means on an object of this kind, unless that takes more than a place/transition net.
    pub(super) fn meaning(&self, object: &str) -> Result<Meaning, PnmlMistake> {
        let harmless_if = |is_neutral: fn(&str) -> bool, feature| match self.value() {
            Ok(value) if is_neutral(&value.to_lowercase()) => Ok(Meaning::Harmless),
            _ => Err(self.needs(feature)),
        };
        let (is_attribute, is_standard) = (matches!(self.source, LabelSource::Attribute(_)), self.tool.is_none());
        match (object, self.name) {
            // Identity, notes and layout.
            (_, "id" | "name" | "description" | "version" | "lang" | "graphics" | "labels" | "displayName")
            | (_, "positionX" | "positionY" | "nameOffsetX" | "nameOffsetY" | "markingOffsetX" | "markingOffsetY")
            | ("pnml", "schemaLocation" | "noNamespaceSchemaLocation")
            | ("reference", "ref")
            | ("transition", "orientation" | "angle" | "invisible")
            | ("arc", "source" | "target" | "arcpath")
            // Questions about the net.
            | ("pnml", "query" | "k-bound")
            | ("net" | "page", "finalmarkings" | "stategroup")
            | ("place", "finalMarking")
            // Declarations, whose uses are refused.
            | ("pnml", "feature" | "constant")
            | ("net", "token" | "tokenclass" | "definition" | "variables")
            | ("transition", "readVariable" | "writeVariable")
            // How often an enabled transition fires.
            | ("net" | "page", "timeUnit" | "executionPolicy")
            | ("transition", "infiniteServer" | "distributionParameters" | "trainingData") => Ok(Meaning::Harmless),
            ("transition", "rate" | "weight") => {
                harmless_if(|rate| rate.parse().is_ok_and(|rate: f64| rate > 0.0), "rates that can stop a transition")
            }

            // TAPAAL's `inscription=` is a time interval, or always 1 on an arc to a place.
            ("arc", "inscription") if is_attribute => {
                harmless_if(|it| matches!(&*it.replace(' ', ""), "[0,inf)" | "1"), TIME)
            }
            ("place", "initialMarking") | ("arc", "inscription" | "weight") if is_standard => Ok(Meaning::Count),

            // Immediate transitions fire before timed ones, and only an exponential delay allows every order.
            ("transition", "priority" | "timed") => Ok(Meaning::Rank),
            ("transition", "distributionType") => {
                harmless_if(|it| matches!(it, "immediate" | "exponential"), TIME).map(|_| Meaning::Rank)
            }

            ("net", "type") => match self.value()?.to_lowercase() {
                kind if kind.is_empty() || NET_TYPES.iter().any(|end| kind.ends_with(end)) => Ok(Meaning::Harmless),
                kind if ["symmetric", "highlevel", "hlpn"].iter().any(|it| kind.contains(it)) => Err(self.needs(COLOURS)),
                _ => Err(self.unknown(object)),
            },
            ("net", "active") => harmless_if(|it| it == "true", "parts that are switched off"),
            ("place", "capacity") => harmless_if(|it| it == "0", "capacities"),
            ("place", "invariant") => harmless_if(|it| it.replace(' ', "") == "<inf", TIME),
            ("transition", "urgent") => harmless_if(|it| it == "false", TIME),
            ("transition", "player") => harmless_if(|it| it == "0", "players"),
            ("transition", "guard" | "condition") => harmless_if(|it| matches!(it, "" | "true"), "guards"),
            ("arc", "tagged") => harmless_if(|it| it == "false", "tagged tokens"),
            ("arc", "type" | "arctype") => match &*self.value()?.to_lowercase() {
                "" | "normal" => Ok(Meaning::Harmless),
                // TAPAAL's name for any arc from a place.
                "timed" if is_attribute => Ok(Meaning::Harmless),
                kind => Err(self.needs(&format!("`{kind}` arcs"))),
            },

            // The rest only give a better message than the last.
            ("transition", "delay") => Err(self.needs(TIME)),
            (_, "inhibitorArc") => Err(self.needs("`inhibitor` arcs")),
            (_, "transportArc") => Err(self.needs("`transport` arcs")),
            (_, "declaration" | "hlinitialMarking" | "hlinscription") | ("place", "type") => Err(self.needs(COLOURS)),
            _ => Err(self.unknown(object)),
        }
    }

    /// Its one value, wherever the tool puts that: in `<text>`, `<value>`, `value=` or the element itself.
    pub(super) fn value(&self) -> Result<String, PnmlMistake> {
        let node = match self.source {
            LabelSource::Attribute(value) => return Ok(value.trim().to_owned()),
            LabelSource::Element(node) => node,
        };
        let unclear = || (self.offset, format!("<{}> holds more than one plain value", self.name));
        let mut values = vec![own_text(node)];
        for attribute in node.attributes().filter(|it| it.name() != "key") {
            values
                .push((attribute.name() == "value").then(|| attribute.value().trim().to_owned()).ok_or_else(unclear)?);
        }
        for child in node.children().filter(|&child| child.is_element() && !is_harmless_section(child)) {
            match child.tag_name().name() {
                "graphics" => {}
                "text" | "value" if child.first_element_child().is_none() => values.push(own_text(child)),
                _ => return Err(unclear()),
            }
        }
        values.retain(|value| !value.is_empty());
        if values.len() > 1 { Err(unclear()) } else { Ok(values.concat()) }
    }

    pub(super) fn count(&self) -> Result<u32, PnmlMistake> {
        let value = self.value()?;
        // PIPE writes the token's colour before the number.
        value.strip_prefix("Default,").unwrap_or(&value).parse().map_err(|_| {
            (self.offset, format!("`{}` holds `{value}`, not a whole number from 0 to {}", self.name, u32::MAX))
        })
    }

    fn shown(&self) -> String {
        let label = match self.source {
            LabelSource::Attribute(value) => format!("{}={value:?}", self.name),
            LabelSource::Element(_) => format!("<{}>", self.name),
        };
        self.tool.map_or(label.clone(), |tool| format!("{label} of the tool `{tool}`"))
    }

    fn needs(&self, feature: &str) -> PnmlMistake {
        (self.offset, format!("{} is not supported: place/transition nets have no {feature}", self.shown()))
    }

    fn unknown(&self, object: &str) -> PnmlMistake {
        let advice = "may change what can fire; if it does not, delete it";
        (self.offset, format!("{} is unknown in this {object}, and {advice}", self.shown()))
    }
}
