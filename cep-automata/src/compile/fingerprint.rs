//! Writes down everything that gives a pattern its meaning. Saved files carry this, so no word here may change.

use cep_core::Fingerprint;

use super::form::Form;
use crate::automaton::{Aggregate, Guard, Link, Over, Pattern, Report, Selection, SlotSource, Window, Windowing};

pub(super) fn of(pattern: &Pattern, shape: &Form) -> String {
    let mut out = Fingerprint::default();
    form(&mut out, shape)
        .list("names", &pattern.names, |out, name| out.text(name))
        .list("steps", &pattern.steps, |out, step| guard(out.list("as", step.name, Fingerprint::number), &step.guard))
        .list("no", &pattern.absences, |out, no| guard(out.list("for", no.duration, Fingerprint::span), &no.guard))
        .list("slots", &pattern.slots, slot)
        .list("by", &pattern.key, |out, field| out.text(&field.name))
        .list("computed", &pattern.computed_key, Fingerprint::expr)
        .list("window", &pattern.windowing, |out, windowing| match windowing {
            Windowing::Every { hop, length } => out.word("every").span(*hop).span(*length),
            Windowing::Days(zone) => out.word("days").text(zone.name()),
            Windowing::Sessions(gap) => out.word("gap").span(*gap),
        })
        .list("throttle", pattern.throttle, Fingerprint::span)
        .list("within", pattern.window, extent)
        .list("having", &pattern.having, Fingerprint::expr)
        .word(match pattern.report {
            Report::All => "all",
            Report::Ends => "ends",
            Report::Earliest => "earliest",
            Report::Longest => "longest",
        })
        .list("emit", &pattern.emit, |out, (name, value)| out.text(name).expr(value))
        .list("until", &pattern.until, Fingerprint::expr)
        .list("idle", pattern.idle, Fingerprint::span)
        .list("confidence", pattern.confidence, Fingerprint::real)
        .list("network", &pattern.network, |out, name| out.text(name))
        .list("on", &pattern.inputs, |out, name| out.text(name));
    out.as_str().to_owned()
}

fn extent(out: &mut Fingerprint, window: Window) -> &mut Fingerprint {
    match window {
        Window::Time(span) => out.span(span),
        Window::Events(count) => out.number(count),
    }
}

fn form<'a>(out: &'a mut Fingerprint, shape: &Form) -> &'a mut Fingerprint {
    let links = |out: &mut Fingerprint, links: &[Link]| _ = out.list("to", links, |out, link| out.number(link.to));
    match shape {
        Form::Step(step) => out.number(*step),
        Form::Absence(absence) => out.word("no").number(*absence),
        Form::Sequence(between, parts) => selection(out, *between).list("then", parts, form),
        Form::Choice(parts) => out.list("or", parts, form),
        Form::All(between, parts) => selection(out, *between).list("all", parts, form),
        Form::Repeat { selection: between, body, min, max } => {
            selection(out, *between).number(*min).list("max", *max, Fingerprint::number).list("repeat", [&**body], form)
        }
        Form::Graph(graph) => {
            links(out.word("graph").number(u8::from(graph.accepts_empty)), &graph.starts);
            out.list("positions", &graph.positions, |out, position| {
                links(out.number(position.step).number(position.exits.len()), &position.links);
                out
            })
        }
    }
}

fn selection(out: &mut Fingerprint, selection: Selection) -> &mut Fingerprint {
    out.word(match selection {
        Selection::Strict => "strict",
        Selection::Next => "next",
        Selection::Any => "any",
    })
}

fn guard<'a>(out: &'a mut Fingerprint, guard: &Guard) -> &'a mut Fingerprint {
    out.list("type", &guard.event_type, |out, name| out.text(name)).expr(&guard.condition)
}

fn slot<'a>(out: &'a mut Fingerprint, source: &SlotSource) -> &'a mut Fingerprint {
    out.word(match source.aggregate {
        Aggregate::Latest => "latest",
        Aggregate::Count => "count",
        Aggregate::CountDistinct => "distinct",
        Aggregate::Sum => "sum",
        Aggregate::Avg => "avg",
        Aggregate::Min | Aggregate::MinText => "min",
        Aggregate::Max | Aggregate::MaxText => "max",
        Aggregate::First => "first",
        Aggregate::Last => "last",
        Aggregate::Stddev => "stddev",
        Aggregate::Percentile(_) => "percentile",
        Aggregate::Collect => "collect",
        Aggregate::CollectDistinct => "collect_distinct",
    });
    if let Aggregate::Percentile(fraction) = source.aggregate {
        out.real(fraction.get());
    }
    match &source.over {
        Over::Named(name) => out.word("named").number(*name),
        Over::Taken => out.word("taken"),
        Over::Recent(events, reach) => {
            guard(extent(out.word(if reach.is_trailing { "trailing" } else { "recent" }), reach.extent), events)
        }
        Over::Bounds => out.word("bounds"),
    }
    .expr(&source.argument)
}
