//! Draws a net, with a panel for each subnet.

use std::fmt::Write;

use foldhash::HashMap;

use super::{
    Net, NetError, PlaceId, Subnet, TransitionId, escape,
    layout::{Arc, Figure, LayoutNode, NetLayout},
};

const MAX_NODES: usize = 5_000;
/// A longer name is cut short; its tooltip has all of it.
const MAX_CHARS: usize = 44;
/// In pixels. The font is monospaced, so that the width of a name is known.
const CHAR: f64 = 6.7;
const ROW: f64 = 25.0;
const NODE_HEIGHT: f64 = 20.0;
const MARGIN: f64 = 20.0;
/// The gaps after a column of places, where arcs fan out, of copies, and of transitions.
const GAPS: [f64; 3] = [56.0, 30.0, 56.0];

const STYLE: &str = "\
    text{font:11px monospace;text-anchor:middle;dominant-baseline:central}\
    .title,.note{text-anchor:start}.title{font:bold 15px sans-serif}.note{fill:#57606a}\
    .arc{fill:none;stroke:#57606a;marker-end:url(#tip)}.arc.two-way{marker-start:url(#tip)}\
    .panel{fill:#fafbfc;stroke:#d0d7de}.weight{paint-order:stroke;stroke:#fafbfc;stroke-width:4}\
    .place rect{fill:#ddf4ff;stroke:#0550ae;stroke-width:1.5}.place:target rect{fill:#ffd33d}\
    .copy rect{fill:white;stroke:#0550ae;stroke-dasharray:3 2}.shared rect{fill:#fff8c5;stroke:#9a6700}\
    .transition rect{fill:#24292f}.transition text{fill:white}";
const LEGEND: &str =
    "Rounded: a place, with its tokens (●). Black: a transition. Dashed: a place drawn elsewhere; click to go there.";
const SHARED_LEGEND: &str = "Yellow: a place that joins subnets; the same name is the same place.";

impl Net {
    /// The net as an SVG picture, in which tokens flow from left to right.
    ///
    /// # Errors
    ///
    /// If it has more than 5,000 places and transitions.
    pub fn to_svg(&self) -> Result<String, NetError> {
        let nodes = self.places.len() + self.transitions.len();
        if nodes > MAX_NODES {
            return Err(NetError::TooLargeToDraw { nodes, limit: MAX_NODES });
        }
        let whole = [Subnet {
            name: String::new(),
            places: self.places().collect(),
            transitions: self.transitions().collect(),
        }];
        let (subnets, legend) = match &self.subnets[..] {
            [] => (&whole[..], &[LEGEND][..]),
            subnets => (subnets, &[LEGEND, SHARED_LEGEND][..]),
        };
        let mut picture = SvgPicture { body: String::new(), width: 0.0, height: MARGIN };
        picture.line("title", &self.name);
        legend.iter().for_each(|line| picture.line("note", line));
        subnets.iter().for_each(|subnet| picture.panel(&Labels::new(self, subnet)));
        let SvgPicture { body, width, height } = picture;
        let (width, title) = (width + MARGIN, escape(&self.name));
        Ok(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\">\n<title>{title}</title>\n<style>{STYLE}</style>\n\
             <marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"7\" markerHeight=\"7\" \
             orient=\"auto-start-reverse\"><path d=\"M0 0L8 4L0 8z\" fill=\"#57606a\"/></marker>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
        ))
    }
}

/// What the figures of one subnet are called.
struct Labels<'a> {
    net: &'a Net,
    subnet: &'a Subnet,
    /// Of its own places. Those with one name are numbered, so that a copy says which it is of.
    own: HashMap<PlaceId, String>,
}

impl<'a> Labels<'a> {
    fn new(net: &'a Net, subnet: &'a Subnet) -> Self {
        let (mut labels, mut uses) = (Self { net, subnet, own: HashMap::default() }, HashMap::<_, u32>::default());
        for &place in &subnet.places {
            let label = labels.shorten(net.place_name(place));
            let count = *uses.entry(label.clone()).and_modify(|count| *count += 1).or_insert(1);
            labels.own.insert(place, if count == 1 { label } else { format!("{label} #{count}") });
        }
        labels
    }

    /// A name without that of the subnet, which the panel gives.
    fn shorten(&self, name: &str) -> String {
        let bare = name.strip_prefix(&self.subnet.name).and_then(|rest| rest.strip_prefix(": ")).unwrap_or(name);
        let cut = bare.char_indices().nth(MAX_CHARS).map(|(end, _)| format!("{}…", &bare[..end]));
        cut.unwrap_or_else(|| bare.to_owned())
    }

    fn of(&self, figure: Figure) -> String {
        let place = match figure {
            Figure::Place(place) | Figure::Copy(place) => place,
            Figure::Transition(transition) => return self.of_transition(transition),
        };
        let label = self.own.get(&place).cloned().unwrap_or_else(|| self.shorten(self.net.place_name(place)));
        match self.net.initial[place.index()] {
            _ if matches!(figure, Figure::Copy(_)) && self.own.contains_key(&place) => label,
            0 => label,
            1 => format!("● {label}"),
            tokens => format!("{tokens}● {label}"),
        }
    }

    /// Nothing, if a place that joins it to another subnet says the same.
    fn of_transition(&self, transition: TransitionId) -> String {
        let name = self.net.transition_name(transition);
        let action = name.strip_prefix(&self.subnet.name).unwrap_or(name);
        let arcs = self.net.inputs(transition).iter().chain(self.net.outputs(transition));
        let mut shared = arcs.filter(|(place, _)| !self.own.contains_key(place));
        if shared.any(|&(place, _)| self.net.place_name(place).ends_with(action)) {
            String::new()
        } else {
            self.shorten(name)
        }
    }
}

struct SvgPicture {
    body: String,
    width: f64,
    height: f64,
}

/// The left and right edges of a node, and the height of its middle.
#[derive(Clone, Copy)]
struct NodeExtent {
    left: f64,
    right: f64,
    y: f64,
}

impl SvgPicture {
    fn line(&mut self, class: &str, text: &str) {
        _ = writeln!(
            self.body,
            "<text class=\"{class}\" x=\"{MARGIN}\" y=\"{:.0}\">{}</text>",
            self.height,
            escape(text)
        );
        let char_width = if class == "title" { 1.4 * CHAR } else { CHAR };
        self.width = self.width.max(MARGIN + char_width * text.chars().count() as f64);
        self.height += 18.0;
    }

    fn panel(&mut self, labels: &Labels<'_>) {
        let Labels { net, subnet, .. } = labels;
        if !subnet.name.is_empty() {
            self.height += 10.0;
            self.line("title", &subnet.name);
        }
        let NetLayout { nodes, arcs, .. } = NetLayout::new(net, &subnet.places, &subnet.transitions);
        let texts: Vec<String> = nodes.iter().map(|node| labels.of(node.figure)).collect();
        let size = |text: &String| if text.is_empty() { 7.0 } else { 18.0 + CHAR * text.chars().count() as f64 };
        let mut widths = vec![0.0_f64; nodes.iter().map(|node| node.column + 1).max().unwrap_or(0)];
        nodes.iter().zip(&texts).for_each(|(node, text)| widths[node.column] = widths[node.column].max(size(text)));
        let mut lefts = vec![2.0 * MARGIN];
        for (column, &width) in widths.iter().enumerate() {
            lefts.push(lefts[column] + width + if width == 0.0 { 0.0 } else { GAPS[column % GAPS.len()] });
        }
        let rows = || nodes.iter().map(|node| node.row).chain(arcs.iter().filter_map(|arc| arc.via));
        let (first, last) = (rows().reduce(f64::min).unwrap_or(0.0), rows().reduce(f64::max).unwrap_or(0.0));
        let (top, width, height) = (self.height, lefts[widths.len()] - MARGIN, ROW * (last - first + 2.0));
        let y = |row: f64| top + ROW * (row - first + 1.0);
        _ = writeln!(
            self.body,
            "<rect class=\"panel\" x=\"{MARGIN}\" y=\"{top:.0}\" width=\"{width:.0}\" height=\"{height:.0}\" rx=\"6\"/>"
        );
        (self.width, self.height) = (self.width.max(MARGIN + width), top + height + MARGIN);

        // A node with a name fills its column, so that arcs bend only in the gaps.
        let frame =
            |column: usize, row| NodeExtent { left: lefts[column], right: lefts[column] + widths[column], y: y(row) };
        let frame_of = |(node, text): (&LayoutNode, &String)| match frame(node.column, node.row) {
            whole if text.is_empty() => NodeExtent { right: whole.left + size(text), ..whole },
            whole => whole,
        };
        let frames: Vec<NodeExtent> = nodes.iter().zip(&texts).map(frame_of).collect();
        for arc in &arcs {
            let passed = nodes[arc.to].column - 1;
            let via = arc.via.filter(|_| widths[passed] > 0.0).map(|row| frame(passed, row));
            self.arc(arc, [Some(frames[arc.from]), via, Some(frames[arc.to])].into_iter().flatten().collect());
        }
        for ((node, text), frame) in nodes.iter().zip(&texts).zip(frames) {
            self.node(labels, node.figure, text, frame);
        }
    }

    /// An arc from the first frame to the last, straight through any between.
    fn arc(&mut self, arc: &Arc, frames: Vec<NodeExtent>) {
        let mut path = format!("M{:.0} {:.0}", frames[0].right, frames[0].y);
        for (index, [from, to]) in frames.array_windows().enumerate() {
            let middle = from.right.midpoint(to.left);
            path.extend((index > 0).then(|| format!("H{:.0}", from.right)));
            _ = write!(path, "C{middle:.0} {:.0} {middle:.0} {1:.0} {2:.0} {1:.0}", from.y, to.y, to.left);
        }
        _ = writeln!(self.body, "<path class=\"arc{}\" d=\"{path}\"/>", if arc.is_two_way { " two-way" } else { "" });
        if arc.weight > 1 {
            let (x, y) = (frames[0].right.midpoint(frames[1].left), frames[0].y.midpoint(frames[1].y));
            _ = writeln!(self.body, "<text class=\"weight\" x=\"{x:.0}\" y=\"{y:.0}\">{}</text>", arc.weight);
        }
    }

    fn node(&mut self, labels: &Labels<'_>, figure: Figure, text: &str, NodeExtent { left, right, y }: NodeExtent) {
        let net = labels.net;
        let (tag, attributes, name) = match figure {
            Figure::Transition(transition) => ("g", "class=\"transition\"".to_owned(), net.transition_name(transition)),
            Figure::Place(place) => ("g", format!("class=\"place\" id=\"p{}\"", place.0), net.place_name(place)),
            Figure::Copy(place) if labels.own.contains_key(&place) => {
                ("a", format!("class=\"copy\" href=\"#p{}\"", place.0), net.place_name(place))
            }
            Figure::Copy(place) => ("g", "class=\"shared\"".to_owned(), net.place_name(place)),
        };
        let radius = if matches!(figure, Figure::Transition(_)) { 0.0 } else { NODE_HEIGHT / 2.0 };
        _ = writeln!(
            self.body,
            "<{tag} {attributes}><title>{}</title><rect x=\"{left:.0}\" y=\"{:.0}\" width=\"{:.0}\" \
             height=\"{NODE_HEIGHT}\" rx=\"{radius}\"/><text x=\"{:.0}\" y=\"{y:.0}\">{}</text></{tag}>",
            escape(name),
            y - NODE_HEIGHT / 2.0,
            right - left,
            left.midpoint(right),
            escape(text),
        );
    }
}
