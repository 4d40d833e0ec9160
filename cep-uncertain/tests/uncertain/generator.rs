//! Random rules over the whole language, and short streams for them.

use cep_core::{Event, Time, Value};
use cep_runtime::Options;
use cep_uncertain::{Uncertainty, operators};
use proptest::{prelude::*, sample::select};
use rand::{RngExt, rngs::Xoshiro256PlusPlus};

use crate::support::rules;

pub const SHAPES: &[&str] = &[
    "a: A(LOCAL)",
    "a: event(LOCAL)",
    "a: A(LOCAL) then B(JOINED)",
    "a: event then event(JOINED)",
    "a: event(LOCAL) then event(JOINED)",
    "a: event(LOCAL) then C(JOINED)",
    "a: A then A(JOINED) then event(LOCAL)",
    "a: A(LOCAL)+ then B(JOINED)",
    "a: event(LOCAL){2,}",
    "a: A(LOCAL)+ then A(LOCAL)",
    "a: A then event(LOCAL)* then B",
    "(a: A(LOCAL) or A(LOCAL)) then B",
    "all(a: A(LOCAL), B(LOCAL))",
    "a: A then strict(event(LOCAL)+) then B(JOINED)",
    "any(a: A(LOCAL) then A?) then B(LOCAL)",
    "next(a: event then event(LOCAL)) then event(JOINED)",
    "a: A then complement(event(LOCAL)+) then B select strict",
    "a: A(LOCAL) then no B(LOCAL) then A",
    "a: A then no event(JOINED) then B(LOCAL)",
    "a: A then ((no A(LOCAL) then B) or A(JOINED))",
    "a: A(LOCAL) then no B(JOINED) for 3s",
    "a: event then no event(LOCAL) within 2s",
    "no B(JOINED) for 3s then a: A(LOCAL)",
    "no B(LOCAL) for 2s then a: A then A(LOCAL)",
    "no event(LOCAL) then a: event(LOCAL) within 3s",
    "no B(LOCAL) then no C(LOCAL) then a: A within 9s",
    "no event(LOCAL) then a: A idle 3s",
    "a: event(count(recent(event(LOCAL), 4s)) >= 2)",
    "a: A(v > avg(recent(B(LOCAL), 5s).v))",
    "a: event(max(recent(event, 3s).v) - v < 1)",
    "a: event(n >= last(recent(event(LOCAL), 4s).n))",
    "a: event then event(sum(recent(event(JOINED), 3s).n) = 1)",
    "a: event(sum(trailing(event(LOCAL), 3s).v) > 0.5)",
    "a: A(LOCAL) then event(avg(trailing(C, 2 events).v) > a.v or count(recent(C(x = 1), 1 events)) = 0)",
    "a: event(LOCAL){2,3} having stddev(a.v) < 1 or median(a.n) > 0.5",
    "a: event(LOCAL){2,3} having sum(a.v) > 1",
    "a: A(LOCAL)+ having max(a.v) - min(a.v) < 1.5",
    "a: event{2,3} having avg(a.n) >= 0.5 and first(a.v) < last(a.v)",
    "a: event{3} having count(distinct a.n) = 2 or count(a.v) < 3",
    "a: event{2} having (max(a.n) - min(a.n)) / 10 <= 0.1 and sum(a.n * a.x) > 0",
];
/// Those in which a stream of doubtful readings gives many partial matches that share them.
pub const TANGLED_SHAPES: &[&str] = &[
    "a: event then a: event(JOINED) then event(JOINED)",
    "a: event(LOCAL) then event(JOINED){2}",
    "a: event then event(JOINED) then no event(JOINED) for 2s",
    "a: event then event(JOINED) then no event(LOCAL) within 5s",
    "no B(LOCAL) for 2s then a: event then no C(LOCAL) then event(JOINED)",
    "a: event then event(count(recent(event(JOINED), 4s)) = 2)",
];
const LOCAL: &[&str] = &[
    "v > 0",
    "v < 0.5",
    "abs(v) < 1",
    "v > 1 or v < -0.5",
    "not (v > 0.3 and x = 1)",
    "v * v > 0.5",
    "x = 1",
    "x < 2",
    "high",
    "v is missing or v < 0",
    "coalesce(v, n) > 0.5",
    "sqrt(v) < 1",
    "floor(v) = 0 or round(v, 1) = -0.1",
    "least(v, n) >= 0 and greatest(v, n) <= 1",
    "distance_km(v, n, 0, 0) < 150",
    r#"in_polygon(v, n, "POLYGON((-1 -0.5, 2 -0.5, 0 2.5, -1 -0.5))")"#,
    r#"(v > 0) = (lower(type) = "a")"#,
    "if(v > 0.5, n, x - v) > 0",
    "ceil(v) = 1 or to_int(v) = -1",
    "ln(v) < 0.2 or exp(v) < 0.5",
    "pow(v, 2) > limit",
    "n > 0",
    "n >= 1 and n < 3",
    "n = 1",
    "n != x",
    "n not in (0, 2)",
    "-n * 0.1 <= -0.1",
    "n > v",
    "1 / n > 0.4",
    "n * n >= 1",
    "round(n / 2) = 0",
    "n % 2 = 0 or ceil(n / 2) = 0",
];
const JOINED: &[&str] = &[
    "v > a.v",
    "abs(v - a.v) < 1.5",
    "v + a.v > 0 and v < 2",
    "v * a.v > 0.2",
    "x = a.x",
    "v > 0",
    "a.high and not high",
    "v - a.v > 0.3 * ((time - a.time) / 1s)",
    "round(v) = round(a.v)",
    "n > a.n",
    "n = a.n",
    "abs(n - a.n) <= 1",
    "n >= a.v",
    "2 * n - 3 * a.n >= 1",
    "n + a.n = 2 or n > a.x",
];
const EMITTED: &[&str] = &["a.v", "a.v", "a.n", "a.n / 2", "sum(a.n)", "max(a.n)", "a.v - a.n"];
const ABOVE: &[&str] = &[
    "P then P",
    "P(f > 0.2)",
    "P(f = 1)",
    "A(v > 0) then P",
    "P then no P for 2s",
    "p: P then B(v > p.f)",
    "p: P then event(n >= p.f or f > 0)",
    "B(sum(recent(P, 3s).f) > 0.5)",
];

/// `C` has no declaration, so it is exact. With no type, `n` is not rounded.
const DECLARATIONS: &str = "
event A { v: float error normal(0.2, 1), n: int error normal(0.3, sd), sd: float, x: int, p: probability }
event B { v: float error uniform(-1, 2), n: int error uniform(-1.2, 0.9), x: int, p: probability }
event   { v: float error exponential(2), n: float error normal(0, 0.5), x: int, p: probability }
let high = v > 0.7
";

/// `A` and `B` have biases besides, one for each `x` and one for all.
const BIASED: &str = "
event A { v: float error normal(0.2, 1) bias normal(0.1, 1.2) by x, n: int error normal(0.3, sd), sd: float, x: int, p: probability }
event B { v: float error uniform(-1, 2), n: int error uniform(-1.2, 0.9) bias uniform(-1, 1) by type, x: int, p: probability }
event   { v: float error exponential(2), n: float error normal(0, 0.5), x: int, p: probability }
let high = v > 0.7
";
/// Whatever type an event is read with, it is a guess.
const CLASSIFIED: &str = r#"
event { type: text one of ("A": 0.9 - sd, "B": sd, "C": 0.1), v: float error normal(0.2, 1), sd: float, x: int,
        n: int one of (0: sd, 1: 0.8 - sd, x + 1: 0.2), label: text one of ("Up": sd, "down": 1 - sd), p: probability }
let high = label = "Up"
"#;
const OF_CLASSES: &[&str] =
    &["high", r#"lower(label) in ("up", "left")"#, r#"label < "a" or v > 1"#, r#"type != "A" and n = 1"#];
const JOINED_CLASSES: &[&str] = &["label = a.label", "type != a.type or n > a.n"];
/// `v` is a longitude and `n` a latitude.
const POSITIONS: &str = "
event A { v: float error normal(0.2, 1), n: float error normal(0.3, sd), sd: float, x: int, p: probability }
event B { v: float error uniform(-1, 2), n: float error uniform(-1.2, 0.9), x: int, p: probability }
event   { v: float error exponential(2), n: float error normal(0, 0.5), x: int, p: probability }
let high = distance_km(v, n, 0.5, 0.5) < 130
";
const OF_POSITIONS: &[&str] = &[
    "high",
    "not high",
    "high and n > 0.2",
    "1000 * distance_km(0, 1, v, n) > 90000 * (1 + x)",
    r#"in_polygon(v, n, "POLYGON((-1 -0.5, 2 -0.5, 0 2.5, -1 -0.5))")"#,
    r#"not in_polygon(v, n, "POLYGON((-2 -2, 2 -2, 2 2, -2 2, -2 -2), (0 0, 1 0.2, 0.4 1, 0 0))")"#,
];
const JOINED_POSITIONS: &[&str] = &["a.high and not high", "high", "distance_km(v, n, a.v, a.n) < 200"];

/// What is uncertain in a case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    Independent,
    Biased,
    Classified,
    Positions,
    /// As the first, but with so many events under `report ends` that lineages are sampled.
    Crowded,
}

#[derive(Clone)]
pub struct Case {
    pub model: Model,
    pub declarations: String,
    /// What follows `match` in the pattern `P`, up to its `report`.
    pub body: String,
    pub is_ends: bool,
    pub emitted: &'static str,
    /// The shape of a pattern `Q` on top of it.
    pub above: Option<&'static str>,
    pub events: Vec<Event>,
}

impl Case {
    /// The rules, with these last clauses in `P`.
    pub fn text_with(&self, clauses: &str) -> String {
        let Self { declarations, body, .. } = self;
        let report = if self.is_ends { "report ends" } else { "" };
        let above = self.above.map(|shape| format!("pattern Q {{ match {shape} within 5s confidence 0.0001 }}"));
        format!(
            "param limit = 0.6 {declarations}pattern P {{ match {body} {report} {clauses} }}\n{}",
            above.unwrap_or_default()
        )
    }

    pub fn text(&self) -> String {
        self.text_with(&format!("emit f = {}", self.emitted))
    }

    /// Draws what really happened.
    pub fn world(&self, random: &mut Xoshiro256PlusPlus) -> Vec<Event> {
        let mut biases = [0.0; 3];
        if self.model == Model::Biased {
            let mut normal = || 0.1 + 1.2 * random.sample::<f64, _>(rand_distr::StandardNormal);
            biases = [normal(), normal(), random.random_range(-1.0..1.0)];
        }
        self.events.iter().filter_map(|event| self.truth(event, biases, random)).collect()
    }

    fn truth(&self, event: &Event, biases: [f64; 3], random: &mut Xoshiro256PlusPlus) -> Option<Event> {
        let number = |name| event.get(name).as_f64();
        let (first, second) =
            (random.sample::<f64, _>(rand_distr::StandardNormal), random.sample::<f64, _>(rand_distr::StandardNormal));
        let (sd, x) = (number("sd")?, number("x")?);
        let truth = if self.model == Model::Classified {
            let mut pick = |chances: [f64; 2]| {
                let draw: f64 = random.random();
                usize::from(draw >= chances[0]) + usize::from(draw >= chances[0] + chances[1])
            };
            (event.clone().with_type(["A", "B", "C"][pick([0.9 - sd, sd])]))
                .with("n", [0, 1, x as i64 + 1][pick([sd, 0.8 - sd])])
                .with("label", ["Up", "down"][pick([sd, 1.0])])
                .with("v", number("v").map(|v| v - 0.2 - first))
        } else {
            let [of_v, of_n] = match event.event_type() {
                Some("A") => [0.2 + first + biases[x as usize], 0.3 + sd * second],
                Some("B") => [random.random_range(-1.0..2.0), random.random_range(-1.2..0.9) + biases[2]],
                Some(_) => return Some(event.clone()),
                None => [random.sample::<f64, _>(rand_distr::Exp1) / 2.0, 0.5 * second],
            };
            let (n, is_whole) = (number("n")? - of_n, event.event_type().is_some() && self.model != Model::Positions);
            let n = if is_whole { Value::Int(n.round() as i64) } else { n.into() };
            event.clone().with("v", number("v").map(|v| v - of_v)).with("n", n)
        };
        (!self.declarations.contains("probability") || random.random_bool(number("p")?)).then_some(truth)
    }
}

impl std::fmt::Debug for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.text())?;
        self.events.iter().try_for_each(|event| writeln!(f, "{event}"))
    }
}

fn streams(lengths: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Event>> {
    let kind =
        select(&[Some("A"), Some("A"), Some("A"), Some("A"), Some("B"), Some("B"), Some("B"), Some("C"), None][..]);
    let readings = (prop::option::weighted(0.95, -15..20_i32), -1..3_i64, select(&[0.0, 0.3, 0.8, 0.8][..]));
    let event = (select(&[0, 1, 1, 1, 2, 2][..]), kind, readings, 0..4_i32, select(&[1.0_f64, 1.0, 0.8, 0.4][..]));
    prop::collection::vec(event, lengths).prop_map(|events| {
        let mut second = 0;
        let events = (1..).zip(events).map(|(row, (gap, kind, (tenths, n, sd), x, p))| {
            second += gap;
            let event = kind.into_iter().fold(Event::new(Time::from_secs(second)), |event, kind| event.with_type(kind));
            let v = tenths.map(|tenths| f64::from(tenths) / 10.0);
            event.with("v", v).with("n", n).with("sd", sd).with("x", x.min(1)).with("p", p).with_row(row)
        });
        events.collect()
    })
}

pub fn cases(shapes: &'static [&'static str]) -> impl Strategy<Value = Case> {
    cases_of(Model::Independent, shapes)
}

pub fn cases_of(model: Model, shapes: &'static [&'static str]) -> impl Strategy<Value = Case> {
    let (declarations, local, joined) = match model {
        Model::Independent => (DECLARATIONS, LOCAL.to_vec(), JOINED.to_vec()),
        Model::Biased => (BIASED, LOCAL.to_vec(), JOINED.to_vec()),
        Model::Classified => {
            (CLASSIFIED, [OF_CLASSES, OF_CLASSES, &LOCAL[21..]].concat(), [JOINED_CLASSES, &JOINED[9..]].concat())
        }
        Model::Positions => (POSITIONS, OF_POSITIONS.to_vec(), JOINED_POSITIONS.to_vec()),
        Model::Crowded => (DECLARATIONS, LOCAL[..5].to_vec(), [&JOINED[..3], &JOINED[9..13]].concat()),
    };
    let is_crowded = model == Model::Crowded;
    let shape = (select(shapes), select(local.clone()), select(local), select(joined), prop::bool::weighted(0.2));
    let clauses = [
        select(&["", "", "select any", "select strict"][..]),
        select(&["", "within 3s", "within 4 events"][..]),
        select(&["", "", "", "by k = 1 - x", "by x", "until v > 1.5", "until n = 2", "idle 2s"][..]),
    ];
    let flags = (any::<bool>(), any::<bool>(), select(EMITTED), prop::option::weighted(0.3, select(ABOVE)));
    let cases = (shape, clauses, flags, streams(if is_crowded { 10..13 } else { 3..7 })).prop_map(
        move |(shape, clauses, flags, events)| {
            let ((shape, first, other, joined, reads_prev), (is_ends, has_occurrence, emitted, above)) = (shape, flags);
            let joined = if reads_prev && !shape.contains("no ") && !shape.contains("recent") {
                joined.replace("a.", "prev.")
            } else {
                joined.into()
            };
            let mut body = shape.replacen("LOCAL", first, 1).replace("LOCAL", other).replace("JOINED", &joined);
            for clause in
                clauses.into_iter().filter(|it| it.split_once(' ').is_some_and(|(word, _)| !shape.contains(word)))
            {
                // Without `for`, a leading absence cannot have a count window.
                body += &if shape.contains("idle") {
                    format!(" {}", clause.replace("4 events", "4s"))
                } else {
                    format!(" {clause}")
                };
            }
            let declarations =
                declarations.replace("probability", if has_occurrence { "probability" } else { "float" });
            let (is_ends, above) = (is_ends || is_crowded, above.filter(|_| !is_crowded));
            Case { model, declarations, body, is_ends, emitted, above, events }
        },
    );
    cases.prop_filter("a deadline or a look-back that depends on the true readings", |case| {
        let refusal = operators(&rules(&case.text()), &Uncertainty::new(), &Options::default()).err();
        refusal
            .is_none_or(|it| !["the same `for`", "a number of events"].iter().any(|part| it.to_string().contains(part)))
    })
}
