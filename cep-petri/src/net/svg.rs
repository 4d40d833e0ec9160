//! Draws a net in columns, by distance from the initial marking.
//!
//! A general layered layout routes each arc through every column that it crosses, which is slow
//! on the many long arcs that close a net's cycles. Here those are faint curves instead.

use super::{Net, NetError, escape};

const MAX_NODES: usize = 5_000;
const COLUMN: usize = 210;
const ROW: usize = 72;
const MARGIN: usize = 110;
const RADIUS: usize = 14;
const LINE_CHARS: usize = 32;

impl Net {
    /// The net as an SVG picture: circles for places, bars for transitions.
    ///
    /// ```
    /// let mut net = cep_petri::Net::new("one place");
    /// net.add_place("ready", 1);
    /// assert!(net.to_svg()?.contains("<circle"));
    /// # Ok::<(), cep_petri::NetError>(())
    /// ```
    pub fn to_svg(&self) -> Result<String, NetError> {
        let places = self.places.len();
        let nodes = places + self.transitions.len();
        if nodes > MAX_NODES {
            return Err(NetError::TooLargeToDraw { nodes, limit: MAX_NODES });
        }
        // Nodes are numbered places first, then transitions.
        let mut arcs = Vec::new();
        for (t, transition) in self.transitions.iter().enumerate() {
            arcs.extend(transition.inputs.iter().map(|&(p, w)| (p.index(), places + t, w)));
            arcs.extend(transition.outputs.iter().map(|&(p, w)| (places + t, p.index(), w)));
        }
        let at = self.positions(&arcs);
        let width = at.iter().map(|p| p.0).max().unwrap_or(0) + MARGIN;
        let height = at.iter().map(|p| p.1).max().unwrap_or(0) + MARGIN;
        let mut out = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"11\" \
             text-anchor=\"middle\">\n<title>{}</title>\n\
             <marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"7\" \
             markerHeight=\"7\" orient=\"auto\"><path d=\"M0 0L8 4L0 8z\" fill=\"#57606a\"/></marker>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
            escape(&self.name)
        );
        for &(from, to, weight) in &arcs {
            let reach = |node| if node < places { RADIUS } else { 4 };
            let ((x1, y1), (x2, y2)) = (at[from], at[to]);
            let middle = (x1 + x2) / 2;
            let (x1, x2, bend, colour) = if x1 < x2 {
                (x1 + reach(from), x2 - reach(to), 0, "#57606a")
            } else {
                (x1 - reach(from), x2 + reach(to), 26, "#a9c4e4")
            };
            let (b1, b2) = (y1 - bend, y2 - bend);
            out += &format!(
                "<path d=\"M{x1} {y1}C{middle} {b1} {middle} {b2} {x2} {y2}\" fill=\"none\" \
                 stroke=\"{colour}\" marker-end=\"url(#tip)\"/>\n"
            );
            if weight > 1 {
                out += &format!("<text x=\"{middle}\" y=\"{}\">{weight}</text>\n", (b1 + b2) / 2 - 4);
            }
        }
        let names = self.places.iter().chain(self.transitions.iter().map(|t| &t.name));
        for (node, (name, &(x, y))) in names.zip(&at).enumerate() {
            out += &format!("<g><title>{}</title>", escape(name));
            out += &shape(self.initial.get(node).copied(), x, y);
            out += &caption(name, x, y + RADIUS + 13);
            out += "</g>\n";
        }
        Ok(out + "</svg>\n")
    }

    /// A transition stands one column after the last of its inputs, and a place one after the
    /// first transition to fill it. Within a column, nodes follow their predecessors' rows.
    fn positions(&self, arcs: &[(usize, usize, u32)]) -> Vec<(usize, usize)> {
        let places = self.places.len();
        let nodes = places + self.transitions.len();
        let mut sources = vec![Vec::new(); nodes];
        for &(from, to, _) in arcs {
            sources[to].push(from);
        }
        let mut at: Vec<Option<(usize, usize)>> = vec![None; nodes];
        let mut x = MARGIN;
        while at.contains(&None) {
            let waiting = || (0..nodes).filter(|&node| at[node].is_none());
            let rows = |node: usize| sources[node].iter().map(|&from| at[from].map(|p| p.1));
            let ready = |&node: &usize| match self.initial.get(node) {
                Some(&tokens) => tokens > 0 || rows(node).any(|row| row.is_some()),
                None => x > MARGIN && rows(node).all(|row| row.is_some()),
            };
            let mut column: Vec<usize> = waiting().filter(ready).collect();
            if column.is_empty() {
                // The rest can never hold a token: start again from one of them.
                column.extend(waiting().next());
            }
            column.sort_by_key(|&n| rows(n).flatten().sum::<usize>() / rows(n).flatten().count().max(1));
            for (row, node) in column.into_iter().enumerate() {
                at[node] = Some((x, ROW * (row + 1)));
            }
            x += COLUMN;
        }
        at.into_iter().flatten().collect()
    }
}

/// A place with its tokens, or a transition.
fn shape(tokens: Option<u32>, x: usize, y: usize) -> String {
    let Some(tokens) = tokens else {
        return format!("<rect x=\"{}\" y=\"{}\" width=\"8\" height=\"28\"/>", x - 4, y - RADIUS);
    };
    format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"{RADIUS}\" fill=\"white\" stroke=\"black\"/>")
        + &match tokens {
            0 => String::new(),
            1 => format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"4\"/>"),
            _ => format!("<text x=\"{x}\" y=\"{}\">{tokens}</text>", y + 4),
        }
}

/// At most two lines of a name; the tooltip has all of it.
fn caption(name: &str, x: usize, y: usize) -> String {
    let mut lines = [String::new(), String::new()];
    let mut line = 0;
    for word in name.split_inclusive(' ') {
        if !lines[0].is_empty() && lines[0].chars().count() + word.chars().count() > LINE_CHARS {
            line = 1;
        }
        lines[line] += word;
    }
    let text = |(row, line): (usize, &String)| {
        let mut shown: String = line.trim_end().chars().take(LINE_CHARS).collect();
        if shown.len() < line.trim_end().len() {
            shown.push('…');
        }
        format!("<text x=\"{x}\" y=\"{}\">{}</text>", y + 12 * row, escape(&shown))
    };
    lines.iter().enumerate().filter(|(_, line)| !line.is_empty()).map(text).collect()
}
