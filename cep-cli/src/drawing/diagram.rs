//! Boxes and arrows, placed by layout-rs and written as SVG.
//!
//! The SVG has no ids and no style sheet, so that any number of pictures can share a page.

use layout::{
    core::{
        base::Orientation,
        format::{ClipHandle, RenderBackend},
        geometry::Point,
        style::{LineStyleKind, StyleAttr},
    },
    std_shapes::shapes::{Arrow, Element, ShapeKind},
    topo::layout::VisualGraph,
};

use crate::terminal::harmless;

/// The room for one character of 13-pixel monospace text, which is two of these high.
const CELL: f64 = 8.0;
const LINE_HEIGHT: f64 = 2.0 * CELL;
const MARGIN: f64 = 8.0;
const INK: &str = "#44505c";
/// The characters in a line, and the lines, of a label and of a note.
const LABEL_SIZE: (usize, usize) = (26, 8);
const NOTE_SIZE: (usize, usize) = (110, 6);

/// What a box stands for.
#[derive(Clone, Copy)]
pub enum BoxRole {
    Start,
    Plain,
    Match,
}

/// A graph that is not laid out yet.
#[derive(Default)]
pub struct Diagram {
    nodes: Vec<(String, BoxRole)>,
    edges: Vec<Edge>,
}

struct Edge {
    ends: [usize; 2],
    label: Vec<String>,
    is_dashed: bool,
}

/// SVG elements, and the box around them.
pub struct Picture {
    elements: String,
    least: Point,
    most: Point,
}

/// What layout-rs draws on. Labels are held back, to lie on top of the arrows.
struct Canvas {
    picture: Picture,
    labels: Vec<Label>,
}

struct Label {
    centre: Point,
    lines: Vec<String>,
    /// Whether it hides the arrow beneath it.
    is_opaque: bool,
}

impl Diagram {
    /// More than this many boxes, or three times as many arrows, cannot be read and take long to place.
    pub const MAX_NODES: usize = 40;

    pub fn node(&mut self, label: String, role: BoxRole) -> usize {
        self.nodes.push((label, role));
        self.nodes.len() - 1
    }

    pub fn edge(&mut self, from: usize, to: usize, label: Vec<String>, is_dashed: bool) {
        self.edges.push(Edge { ends: [from, to], label, is_dashed });
    }

    /// None if it is too large.
    pub fn draw(&self) -> Option<Picture> {
        if self.nodes.len() > Self::MAX_NODES || self.edges.len() > 3 * Self::MAX_NODES {
            return None;
        }
        // layout-rs takes characters to be square, so each line of a label is followed by an empty one.
        let look = StyleAttr { font_size: CELL as usize, ..StyleAttr::simple() };
        let spaced = |lines: &[String]| lines.iter().map(|line| format!("{line}\n\n")).collect::<String>();
        let mut graph = VisualGraph::new(Orientation::LeftToRight);
        let mut handles = Vec::new();
        for (label, role) in &self.nodes {
            let lines = wrapped(label, LABEL_SIZE);
            let size = extent(&lines).add(Point::new(3.0 * CELL, 2.0 * CELL));
            let paint = match role {
                BoxRole::Start => r##"fill="#eef0f2" rx="16""##,
                BoxRole::Plain => r##"fill="#e8f1fb" rx="5""##,
                BoxRole::Match => r##"fill="#dff3e2" rx="16" stroke-width="2.5""##,
            };
            let shape = ShapeKind::Box(spaced(&lines));
            let look = StyleAttr { fill_color: None, ..look.clone() };
            let element = Element::create_with_properties(shape, look, Orientation::LeftToRight, size, paint);
            handles.push(graph.add_node(element));
        }
        for edge in &self.edges {
            let lines: Vec<_> = edge.label.iter().flat_map(|line| wrapped(line, LABEL_SIZE)).collect();
            let line_style = if edge.is_dashed { LineStyleKind::Dashed } else { LineStyleKind::Normal };
            let arrow = Arrow { line_style, look: look.clone(), ..Arrow::simple(&spaced(&lines)) };
            graph.add_edge(arrow, handles[edge.ends[0]], handles[edge.ends[1]]);
        }
        let mut canvas = Canvas { picture: Picture::empty(), labels: Vec::new() };
        graph.do_it(false, false, false, &mut canvas);
        let Canvas { mut picture, labels } = canvas;
        labels.iter().for_each(|label| picture.draw_label(label));
        picture.cover(picture.least, Point::splat(2.0 * MARGIN));
        picture.cover(picture.most, Point::splat(2.0 * MARGIN));
        Some(picture)
    }
}

impl Picture {
    fn empty() -> Self {
        Self { elements: String::new(), least: Point::splat(f64::INFINITY), most: Point::splat(f64::NEG_INFINITY) }
    }

    /// Some plain text.
    pub fn note(text: &str) -> Self {
        Self::paragraph(text, "")
    }

    /// Some bold text, with room above it.
    pub fn heading(text: &str) -> Self {
        let mut picture = Self::paragraph(text, r#" font-weight="bold""#);
        picture.least.y -= LINE_HEIGHT;
        picture
    }

    fn paragraph(text: &str, attributes: &str) -> Self {
        let lines = wrapped(text, NOTE_SIZE);
        let most = extent(&lines).add(Point::new(2.0 * MARGIN, 2.0));
        let mut picture = Self { elements: String::new(), least: Point::zero(), most };
        picture.write_lines(Point::new(MARGIN, 0.0), &lines, attributes);
        picture
    }

    /// Pictures one below the other.
    pub fn stacked(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self { elements: String::new(), least: Point::zero(), most: Point::zero() };
        for Self { elements, least, most } in parts {
            let (x, y) = (-least.x, whole.most.y - least.y);
            whole.elements += &format!("<g transform=\"translate({x:.0} {y:.0})\">\n{elements}</g>\n");
            whole.most = Point::new(whole.most.x.max(most.x + x), most.y + y);
        }
        whole
    }

    /// An `<svg>` element, which serves as a file or inside a page.
    pub fn to_svg(&self) -> String {
        let (Point { x, y }, Point { x: width, y: height }) = (self.least, self.most.sub(self.least));
        let size = format!(r#"width="{width:.0}" height="{height:.0}""#);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} viewBox=\"{x:.0} {y:.0} {width:.0} {height:.0}\" \
             font-family=\"monospace\" font-size=\"13\" fill=\"#1c242c\">\n\
             <rect x=\"{x:.0}\" y=\"{y:.0}\" {size} fill=\"white\"/>\n{}</svg>\n",
            self.elements
        )
    }

    /// Grows the picture to hold a box with this centre and size.
    fn cover(&mut self, centre: Point, size: Point) {
        let (low, high) = (centre.sub(size.scale(0.5)), centre.add(size.scale(0.5)));
        self.least = Point::new(self.least.x.min(low.x), self.least.y.min(low.y));
        self.most = Point::new(self.most.x.max(high.x), self.most.y.max(high.y));
    }

    fn write_lines(&mut self, top: Point, lines: &[String], attributes: &str) {
        for (index, line) in lines.iter().enumerate() {
            let baseline = top.y + (index as f64 + 0.78) * LINE_HEIGHT;
            let text = crate::markup::escape(line);
            self.elements += &format!("<text x=\"{:.0}\" y=\"{baseline:.0}\"{attributes}>{text}</text>\n", top.x);
        }
    }

    fn draw_label(&mut self, Label { centre, lines, is_opaque }: &Label) {
        let size = extent(lines);
        let Point { x, y } = centre.sub(size.scale(0.5));
        self.cover(*centre, size);
        if *is_opaque {
            let Point { x: width, y: height } = size;
            self.elements +=
                &format!("<rect x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n");
        }
        self.write_lines(Point::new(centre.x, y), lines, r#" text-anchor="middle""#);
    }

    fn draw_arrowhead(&mut self, tip: Point, behind: Point) {
        let (Point { x, y }, direction) = (tip, tip.sub(behind));
        let degrees = direction.y.atan2(direction.x).to_degrees();
        self.elements += &format!(
            "<path d=\"M0 0L-10 4V-4Z\" fill=\"{INK}\" transform=\"translate({x:.0} {y:.0}) rotate({degrees:.0})\"/>\n"
        );
    }
}

impl RenderBackend for Canvas {
    fn draw_rect(&mut self, corner: Point, size: Point, _: &StyleAttr, paint: Option<String>, _: Option<ClipHandle>) {
        self.picture.cover(corner.add(size.scale(0.5)), size);
        let (Point { x, y }, Point { x: width, y: height }, paint) = (corner, size, paint.unwrap_or_default());
        self.picture.elements += &format!(
            "<rect x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width:.0}\" height=\"{height:.0}\" stroke=\"{INK}\" {paint}/>\n"
        );
    }

    fn draw_text(&mut self, centre: Point, text: &str, look: &StyleAttr) {
        let lines = text.lines().step_by(2).map(str::to_owned).collect();
        self.labels.push(Label { centre, lines, is_opaque: look.fill_color.is_some() });
    }

    /// The path is its start and that one's control point, then a control point and a point for each stretch.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        is_dashed: bool,
        (points_back, points_on): (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let [(start, leaving), .., (arriving, end)] = *path else { return };
        let pair = |point: Point| format!("{:.0} {:.0}", point.x, point.y);
        let mut curve = format!("M{} C{}", pair(start), pair(leaving));
        for (index, &(control, point)) in path[1..].iter().enumerate() {
            curve += &format!("{}{} {}", if index == 0 { " " } else { " S" }, pair(control), pair(point));
            [control, point].into_iter().for_each(|corner| self.picture.cover(corner, Point::zero()));
        }
        let dashes = if is_dashed { r#" stroke-dasharray="5 4""# } else { "" };
        self.picture.elements += &format!("<path d=\"{curve}\" fill=\"none\" stroke=\"{INK}\"{dashes}/>\n");
        if points_back {
            self.picture.draw_arrowhead(start, leaving);
        }
        if points_on {
            self.picture.draw_arrowhead(end, arriving);
        }
    }

    // Only shapes that a diagram never holds need the rest.
    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

fn extent(lines: &[String]) -> Point {
    let columns = lines.iter().map(|line| console::measure_text_width(line)).max().unwrap_or(0);
    Point::new(columns as f64 * CELL, lines.len() as f64 * LINE_HEIGHT)
}

/// Text broken at spaces, without the characters that XML forbids, and cut short if it has too many lines.
fn wrapped(text: &str, (columns, most_lines): (usize, usize)) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in harmless(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}").split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < columns => *line += &format!(" {word}"),
            _ => lines.push(console::truncate_str(word, 2 * columns, "…").into_owned()),
        }
    }
    if lines.len() > most_lines {
        lines.truncate(most_lines);
        lines[most_lines - 1] += " …";
    }
    lines
}
