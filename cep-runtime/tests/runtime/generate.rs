//! Random rules and streams that cover the whole language.
//!
//! Rules are read off a tape of random bytes, in which 0 is always the plainest choice, so shrinking the tape
//! simplifies the rules. Each pattern uses only some features: the fast ways run only patterns without the rest.

use std::ops::RangeInclusive;

use cep_core::{Event, Time, Value};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

/// Rules for one to three patterns, of which later ones may name earlier ones. Some are refused by the compiler.
pub fn rules() -> impl Strategy<Value = String> {
    rules_of(5, false)
}

/// The same with windows, throttles, computed keys, a parameter, [a table](TOPS), and all the look-backs and aggregates.
pub fn rich_rules() -> impl Strategy<Value = String> {
    rules_of(1, true)
}

/// The rows of the table `Tops`.
pub const TOPS: &str = "j,top\n1,3.5\n2,0\n";

fn rules_of(share_of_single: u32, is_rich: bool) -> impl Strategy<Value = String> {
    let tape = || vec(any::<u8>(), 120);
    prop_oneof![share_of_single => vec(tape(), 1), 1 => vec(tape(), 2..=3)].prop_map(move |tapes| {
        let high = match tapes[0][119] % 3 {
            _ if !is_rich => "let high = v > 2",
            0 => "param two = 2\ntable Tops { j: int, top: float } by j\nlet high = v > coalesce(Tops[j].top, two)",
            _ => "param two = 2\nlet high = v > two",
        };
        let count = tapes.len();
        let write = |(index, tape)| Writer { is_rich, ..Writer::new(tape, index) }.item(index + 1 < count);
        format!("{high}\n{}", tapes.into_iter().enumerate().map(write).collect::<String>())
    })
}

/// Patterns whose steps exclude each other unless a field holds a list, or that file events by a field.
pub fn exclusive_steps() -> impl Strategy<Value = String> {
    let shapes = select(vec![
        "(a: event(v < 2) or b: event(v > 3))+ then C",
        "a: event(v = 1)+ then b: event(v = 2)+ then event(v = 3)",
        "all(a: event(v = 1), b: event(v >= 4))",
        "a: event(v < 3)? then b: event(v > 3) then event",
        "a: A then b: B(v = a.v) then C(v = a.v)",
        "a: event then no D(v = a.v) then b: C(v > a.v)",
        "a: event(not v > 1) then b: event(v != 0){1,2} then no C(v = a.v) for 3s",
    ]);
    let selections = select(vec!["next", "strict", "any  within 4 events", "any  within 3s"]);
    let clauses = select(vec![
        "",
        "",
        "emit n = count(a), w = collect(b.v)",
        "having count(distinct a.v) > 1",
        "having sum(a.v) > 4  report ends",
    ]);
    (shapes, selections, clauses).prop_map(|(shape, selection, clauses)| {
        format!("pattern P {{ match {shape}  select {selection}  {clauses} }}\n")
    })
}

/// A stream in which, from some point on, `v` is now and then a list.
pub fn with_lists(events: impl Strategy<Value = Vec<Event>>) -> impl Strategy<Value = Vec<Event>> {
    (events, any::<Index>(), vec(vec(0..6, 0..4), 7)).prop_map(|(mut events, first, lists)| {
        let first = first.index(events.len() + 1);
        events[first..]
            .iter_mut()
            .step_by(3)
            .zip(lists.iter().cycle())
            .for_each(|(event, list)| event.set("v", list.clone()));
        events
    })
}

/// A pattern in which many partial matches wait for rare events, on one or two joins.
pub fn joins() -> impl Strategy<Value = String> {
    let join = || {
        let one = select(vec![
            "v > a.v",
            "v <= a.v",
            "a.v - v >= 2",
            "v > 2 * a.v - j",
            "a.v / 2 > v",
            "time - a.time > 30s",
            "v = a.v",
            "j = a.j",
            "v = a.v + 1",
            "k = a.k",
            "v != a.v",
            "v = 0",
        ]);
        vec(one, 1..=2).prop_map(|parts| parts.join(" and "))
    };
    let shapes = select(vec![
        "a: event then D(1)",
        "a: event then D(1)  select any",
        "a: event then D(v > a.v) then C(v < a.v)",
        "a: event then no D(2) then C(1)",
        "a: event then no D(v = 0) then D(1)",
        "a: A then (C(1) or D(2))",
        "a: A then C(1)+ then D(2)",
        "a: event then no D(1) for 40s",
        "a: A then no C(1) for 20s then no D(2) for 40s",
    ]);
    let clauses = select(vec!["", "", "within 90s", "within 90s  report ends", "report earliest"]);
    (shapes, join(), join(), clauses).prop_map(|(shape, first, second, clauses)| {
        let shape = shape.replace("(1)", &format!("({first})")).replace("(2)", &format!("({second})"));
        format!("pattern P {{ match {shape}  {clauses} }}\n")
    })
}

/// A pattern with a loop, and thresholds that only some of its starts meet.
pub fn loops() -> impl Strategy<Value = String> {
    let shapes = select(vec![
        "a: A+",
        "a: event+  select strict",
        "a: A{3,} then B",
        "B then a: A+",
        "a: A+ then B+",
        "(a: A then B)+",
        "A{2} then a: A+",
        "a: event+ then a: event(high)",
        "a: A+ then no D then a: B(v != prev.v)+",
    ]);
    let threshold = || {
        select(vec![
            "count(a) >= 4",
            "count(a.v) = 3",
            "count(distinct a.v) > 3",
            "sum(a.v) >= 11",
            "sum(a.w) < -0.1",
            "max(a.v) - min(a.v) >= 4",
            "2 > first(a.v)",
            "a.v + last(a.j) > 4",
            "time - first(a.time) >= 8s",
            "avg(a.v) > 2",
            "not count(a) > 4",
            "high",
        ])
    };
    let (windows, reports) =
        (select(vec!["", "within 12s", "within 9 events"]), select(vec!["all", "ends", "earliest", "longest"]));
    (shapes, threshold(), select(vec!["and", "or"]), threshold(), windows, reports).prop_map(|(shape, a, op, b, window, report)| {
        format!("let high = v > 2\npattern P {{ match {shape}  having {a} {op} {b}  {window}  report {report}  emit n = count(distinct a.j) }}\n")
    })
}

/// A stream with equal times, gaps, missing types, values and keys, and numbers written as reals or as text.
/// Its keys change after every `keys_last` events, never to return.
pub fn events(length: RangeInclusive<usize>, keys_last: usize) -> impl Strategy<Value = Vec<Event>> {
    vec(any::<[u8; 5]>(), length).prop_map(move |rows| {
        let mut seconds = 0;
        let event = |(index, [gap, event_type, key, v, j]): (usize, [u8; 5])| {
            seconds += pick(gap, &[1, 1, 1, 0, 0, 0, 1, 1, 0, 2, 2, 4]);
            let event_type =
                (event_type < 250).then(|| pick(event_type, &["A", "B", "C", "A", "B", "A", "B", "C", "D"]));
            let key = (key < 240).then(|| pick(key, &['x', 'x', 'x', 'y']));
            let key = key.map(|key| format!("{key}{}", (index + usize::from(gap % 8)).saturating_sub(8) / keys_last));
            let v = match v % 16 {
                15 => Value::Missing,
                14 => Value::Float(2.0),
                13 => Value::Float(2.5),
                12 => pick(v / 16, &["2", "2.5", "2.50", "02", "5"]).into(),
                whole => Value::Int((whole % 6).into()),
            };
            let event = Event::new(Time::from_secs(seconds)).with("type", event_type).with("k", key).with("v", v);
            // An absent field and a missing value must come to the same.
            match j % 8 {
                7 => event,
                6 => event.with("j", pick(j / 8, &["0", "1", "1.0", "01"])),
                _ => event.with("j", i32::from(j % 2)),
            }
        };
        rows.into_iter().enumerate().map(event).collect()
    })
}

fn pick<T: Copy>(byte: u8, options: &[T]) -> T {
    options[usize::from(byte) % options.len()]
}

/// Stands for a step's name until it is known which names the pattern has.
const SOME_STEP: char = '@';

#[derive(Clone, Copy)]
enum Feature {
    Names,
    Joins,
    LookBacks,
    Absences,
    Groups,
    Selections,
    Complements,
    Endings,
}

struct Writer {
    tape: std::vec::IntoIter<u8>,
    features: [bool; 8],
    /// How many patterns come before this one.
    index: usize,
    names: Vec<&'static str>,
    /// How many more steps may be written.
    steps_left: usize,
    is_rich: bool,
}

impl Writer {
    fn new(tape: Vec<u8>, index: usize) -> Self {
        let mut writer = Self {
            tape: tape.into_iter(),
            features: [false; 8],
            index,
            names: Vec::new(),
            steps_left: 6,
            is_rich: false,
        };
        writer.features = [35, 40, 20, 45, 50, 25, 10, 20].map(|percent| writer.chance(percent));
        writer.features[Feature::Names as usize] |= writer.features[Feature::Joins as usize];
        writer
    }

    fn chance(&mut self, percent: usize) -> bool {
        usize::from(255 - self.tape.next().unwrap_or(0)) * 100 < percent * 255
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.tape.next().unwrap_or(0)) * options.len() / 256]
    }

    fn uses(&mut self, feature: Feature, percent: usize) -> bool {
        self.chance(percent) && self.features[feature as usize]
    }

    fn item(mut self, may_be_named: bool) -> String {
        self.features[Feature::LookBacks as usize] |= self.is_rich && self.chance(40);
        match self.is_rich.then(|| self.one_of(&["pattern", "window", "pattern", "window", "one step"])) {
            Some("window") => self.window(),
            Some("one step") => self.one_step(),
            _ => self.pattern(may_be_named),
        }
    }

    fn one_step(mut self) -> String {
        self.features = Default::default();
        let test = self.test(false);
        (self.features[Feature::LookBacks as usize], self.names) = (true, vec!["a"]);
        let clause = self.one_of(&["", "throttle 2s", "idle 2s", "until v = 0", "report ends"]);
        let [limit, v] = [self.number(false), self.number(false)];
        let text = format!("match a: {test}  having v <= {limit}  by k  {clause}  emit v = {v}, j = j");
        format!("pattern P{} {{ {text} }}\n", self.index).replace("(j = @.j)", "").replace(SOME_STEP, "a")
    }
    fn window(mut self) -> String {
        (self.features, self.names) = (Default::default(), vec!["a"]);
        let test = self.test(false);
        let windowing = self.one_of(&[
            "every 3s",
            "gap 1s",
            "every 2s length 6s",
            "every 2s length 5s",
            "every 4s length 1s",
            "gap 0s",
            "every 6s",
        ]);
        let (key, others) = self.one_of(&[("by k", ""), ("", ", k = k"), ("by k = upper(k)", "")]);
        let having =
            self.one_of(&["", "", "having count(a) > 1", "having high or time - window.start < 1s", "throttle 4s"]);
        let [v, w] = [self.number(false), self.number(false)];
        let fields = format!("v = {v}, w = {w}, j = j, all = collect(distinct a.j), end = window.end{others}");
        format!("window P{} {{\n  of a: {test}\n  {windowing}  {key}  {having}  emit {fields}\n}}\n", self.index)
            .replace(SOME_STEP, "a")
    }

    fn pattern(mut self, may_be_named: bool) -> String {
        let is_strict = self.features[Feature::Complements as usize];
        let mut clauses =
            vec![format!("select {}", if is_strict { "strict" } else { self.one_of(&["next", "strict", "any"]) })];
        let window = self.one_of(&[
            "",
            "",
            "within 6s",
            "within 3s",
            "within 10s",
            "within 4 events",
            "within 7 events",
            "within 0s",
        ]);
        // When `longest` releases a match depends on how soon the matcher sees that none can be better.
        let reports = ["all", "all", "all", "ends", "earliest", "longest"];
        clauses.push(format!("report {}", self.one_of(&reports[..reports.len() - usize::from(may_be_named)])));
        let key = self.one_of(&["", "", "", "by k", "by k", "by k", "by k, j"]);
        clauses.extend([window, key].map(String::from));
        if self.is_rich {
            clauses.push(self.one_of(&["", "throttle 2s", "", "throttle 5s"]).into());
            if key == "by k" {
                clauses[3] = self
                    .one_of(&["by k", "by k = if(type = \"A\", k, \"x0\")", "by k, odd = coalesce(j, 0) % two"])
                    .into();
            }
        }
        if self.uses(Feature::Endings, 60) {
            clauses.push(format!("until {}", self.one_of(&["type = \"C\"", "v = 0", "high and j = 1"])));
        }
        if self.uses(Feature::Endings, 60) {
            clauses.push(format!("idle {}", self.one_of(&["2s", "1s", "3s"])));
        }
        let shape = self.whole_shape(window);
        if self.uses(Feature::Names, 25) {
            clauses.push(format!("having {}", self.condition(false)));
        }
        if may_be_named {
            // Later patterns read the same fields of a match as of an input event.
            let others = ["k", "j"].into_iter().filter(|name| !key.contains(name));
            let others: String = others.map(|name| format!(", {name} = {name}")).collect();
            clauses.push(format!("emit v = {}{others}", self.number(false)));
        } else if self.uses(Feature::Names, 80) {
            clauses.push(format!("emit v = {}, n = count(@), w = {}", self.number(false), self.number(false)));
        }
        clauses.retain(|clause| !clause.is_empty());
        let text = format!("pattern P{} {{\n  match {shape}\n  {}\n}}\n", self.index, clauses.join("  "));
        let names = self.names.clone();
        let name = |c| match c {
            SOME_STEP if !names.is_empty() => self.one_of(&names).to_owned(),
            c => c.to_string(),
        };
        text.chars().map(name).collect::<String>().replace("count(@)", "1").replace("@.", "")
    }

    fn whole_shape(&mut self, window: &str) -> String {
        let mut parts = Vec::new();
        if self.uses(Feature::Absences, 30) {
            parts.push(
                self.absence()
                    + self.one_of(&[" for 2s", " for 0s", if window.ends_with("events") { " for 5s" } else { "" }]),
            );
        }
        let length = self.one_of(&[1, 2, 2, 2, 3, 3]);
        parts.push(self.sequence(length, 2));
        let has_time_window = !window.is_empty() && !window.ends_with("events");
        for percent in [35, 5] {
            if self.uses(Feature::Absences, percent) {
                parts.push(
                    self.absence() + self.one_of(&[" for 2s", " for 0s", if has_time_window { "" } else { " for 4s" }]),
                );
            }
        }
        if self.uses(Feature::Groups, 10) {
            return format!("({}) or ({})", parts.join(" then "), self.whole_shape(window));
        }
        parts.join(" then ")
    }

    fn sequence(&mut self, length: usize, depth: usize) -> String {
        let mut text = self.part(depth);
        for _ in 1..length {
            if self.uses(Feature::Absences, 30) {
                text = format!("{text} then {}", self.absence());
            }
            text = format!("{text} then {}", self.part(depth));
        }
        text
    }

    fn part(&mut self, depth: usize) -> String {
        let may_nest = depth > 0 && self.steps_left > 1;
        let atom = if may_nest && self.uses(Feature::Complements, 35) {
            let features = std::mem::take(&mut self.features);
            self.features[Feature::Groups as usize] = true;
            let inner = if self.chance(40) { format!("event* then {} then event*", self.step()) } else { self.part(1) };
            self.features = features;
            return format!("complement({inner})");
        } else if may_nest && self.uses(Feature::Selections, 45) {
            // Whether a `next` link into a complement closes would depend on how that is compiled.
            let next = if self.features[Feature::Complements as usize] { "strict" } else { "next" };
            let (selection, length) = (self.one_of(&["strict", "any", next]), self.one_of(&[1, 2]));
            format!("{selection}({})", self.sequence(length, depth - 1))
        } else if may_nest && self.uses(Feature::Groups, 40) {
            match self.one_of(&["or", "then", "all", "or", "then", "all", "all of three"]) {
                "or" => format!("({} or {})", self.part(depth - 1), self.part(depth - 1)),
                "then" => format!("({})", self.sequence(2, depth - 1)),
                "all" => format!("all({}, {})", self.part(depth - 1), self.part(depth - 1)),
                _ => format!("all({}, {}, {})", self.step(), self.step(), self.part(0)),
            }
        } else {
            self.step()
        };
        if self.chance(35) {
            atom + self.one_of(&["+", "+", "*", "?", "{2}", "{1,2}", "{2,}", "{0,2}", "{1,3}"])
        } else {
            atom
        }
    }

    fn step(&mut self) -> String {
        self.steps_left = self.steps_left.saturating_sub(1);
        let test = self.test(true);
        if !self.uses(Feature::Names, 60) {
            return test;
        }
        let name = ["a", "b", "c"][self.names.len() % 3];
        let name = if self.chance(15) { "a" } else { name };
        self.names.push(name);
        format!("{name}: {test}")
    }

    fn absence(&mut self) -> String {
        format!("no {}", self.test(false))
    }

    fn test(&mut self, is_step: bool) -> String {
        let earlier = ["P0", "P1"];
        let event_type = match self.index > 0 && self.chance(50) {
            true => self.one_of(&earlier[..self.index]),
            false => self.one_of(&["A", "B", "A", "B", "C", "event"]),
        };
        if self.chance(if self.features[Feature::Joins as usize] { 50 } else { 30 }) {
            format!("{event_type}({})", self.condition(is_step))
        } else {
            event_type.to_owned()
        }
    }

    fn condition(&mut self, may_read_prev: bool) -> String {
        // Early steps would only compare with missing values, and so never match.
        let has_past = !may_read_prev || self.steps_left < 5 || self.chance(15);
        let test = if self.uses(Feature::Joins, 45) && has_past {
            let other = if may_read_prev && self.chance(30) { "prev" } else { "@" };
            self.one_of(&[
                "j = ~.j",
                "v > ~.v",
                "~.j = j and v != 1",
                "v = ~.v",
                "time - ~.time <= 2s",
                "k = ~.k",
                "j = 1 - ~.j",
            ])
            .replace('~', other)
        } else if self.uses(Feature::Joins, 40) && has_past || self.uses(Feature::LookBacks, 60) {
            let left = self.one_of(&["v", "1", "2"]);
            format!("{left} {} {}", self.one_of(&[">=", "<=", "!=", "<", ">"]), self.number(may_read_prev))
        } else {
            let local = [
                "high",
                "v < 4",
                "not high",
                "j = 1",
                "v in (0, 2, 5)",
                "v is missing",
                "v * 2 - j >= 3",
                "coalesce(j, 1) = 1",
                "k = \"x0\"",
            ];
            self.one_of(&local).to_owned()
        };
        match self.chance(15) {
            true => format!("({test}) {} {}", self.one_of(&["and", "or", "or not"]), self.condition(may_read_prev)),
            false => test,
        }
    }

    /// An aggregate over a step or a look-back.
    fn number(&mut self, may_read_prev: bool) -> String {
        let events = if self.uses(Feature::LookBacks, 70) {
            let inner =
                self.one_of(&["A", "B", "event", "event(high)", "A(j = @.j)", "event(v > @.v)", "B(v != prev.v)"]);
            let inner = if may_read_prev { inner.to_owned() } else { inner.replace("prev", "@") };
            let (word, reach) = match self.is_rich {
                true => (
                    self.one_of(&["trailing", "recent"]),
                    self.one_of(&["3s", "2 events", "20s", "1 events", "12 events"]),
                ),
                false => ("recent", self.one_of(&["3s", "1s", "0s", "20s"])),
            };
            format!("{word}({inner}, {reach})")
        } else if self.names.is_empty() || self.chance(20) {
            return self.one_of(&["@.v", "v", "@.j + j"]).to_owned();
        } else {
            SOME_STEP.to_string()
        };
        let forms = [
            "count(~)",
            "sum(~.v)",
            "avg(~.v)",
            "min(~.v)",
            "max(~.v)",
            "first(~.v)",
            "last(~.v)",
            "count(distinct ~.v)",
            "count(~.j)",
        ];
        // Rounding must not decide a comparison.
        let rich =
            ["median(~.v)", "percentile(~.v, 0.25)", "length(collect(distinct ~.v))", "floor(stddev(~.v) * 7.31)"];
        if self.is_rich && self.chance(35) { self.one_of(&rich) } else { self.one_of(&forms) }.replace('~', &events)
    }
}
