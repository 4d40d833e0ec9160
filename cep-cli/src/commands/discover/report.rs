//! The page that shows each discovered rule with a trace that it matches and one that it just misses.

use std::fmt::Write;

use anyhow::Result;
use portent::{
    Event, Span,
    discovery::{DiscoveredRule, ExampleTrace, Explanation},
};

use super::output::{judged, measures};
use crate::{
    markup::escape,
    report::page::{self, Page},
    terminal::counted,
};

/// A longer trace shows only its ends and the events next to those of the match.
const WHOLE_TRACE: usize = 30;
const NEIGHBOURS: usize = 3;
const SHOWN_FIELDS: usize = 6;

pub fn page(explanation: &Explanation, name: &str, remarks: &[String]) -> Result<Page> {
    let title = "What tells the positive traces from the rest";
    let mut page = format!("<h1>{title}</h1>\n");
    if let Some(split) = explanation.coverage() {
        let (coverage, source) = judged(split);
        writeln!(
            page,
            "<p>Together the rules match {}. These scores are from the traces {source}, where they match {coverage}.</p>",
            split.overall()
        )?;
        page += &page::measures(measures(coverage));
    }
    for remark in remarks {
        writeln!(page, "<p><b>Note:</b> {}.</p>", escape(remark))?;
    }
    if explanation.rules().len() > 1 {
        write_overview(&mut page, explanation, name)?;
    }
    for (rank, rule) in (1..).zip(explanation.rules()) {
        write_rule(&mut page, rule, rank, &format!("{name}{rank}"))?;
    }
    Ok(Page { title: title.into(), body: page })
}

fn write_overview(page: &mut String, explanation: &Explanation, name: &str) -> Result<()> {
    let titles =
        ["Adds positives", "Adds negatives", "MCC so far"].map(|title| format!("<th class=\"number\">{title}"));
    writeln!(page, "<table>\n<tr><th><th>Rule{}", titles.concat())?;
    for (rank, rule) in (1..).zip(explanation.rules()) {
        let (added, [.., (_, mcc)]) = (rule.added().overall(), measures(judged(rule.together()).0));
        let figures = [added.support().to_string(), added.false_positives().to_string(), mcc];
        let figures = figures.map(|figure| format!("<td class=\"number\">{figure}")).concat();
        let (name, rule) = (escape(name), escape(&rule.to_string()));
        writeln!(page, "<tr><td><a href=\"#rule-{rank}\">{name}{rank}</a><td><code>{rule}</code>{figures}")?;
    }
    Ok(writeln!(page, "</table>")?)
}

fn write_rule(page: &mut String, rule: &DiscoveredRule, rank: usize, name: &str) -> Result<()> {
    writeln!(page, "<h2 id=\"rule-{rank}\">{}: <code>{}</code></h2>", escape(name), escape(&rule.to_string()))?;
    write!(page, "<p>It matches {}.", rule.coverage().overall())?;
    if rank > 1 {
        let added = rule.added().overall();
        write!(
            page,
            " To the rules before it, that adds {} positive and {} negative.",
            added.support(),
            added.false_positives()
        )?;
    }
    writeln!(
        page,
        "</p>\n<details><summary>As a pattern</summary><pre>{}</pre></details>",
        escape(&rule.to_pattern(name))
    )?;
    writeln!(page, "<div class=\"row\">")?;
    if let Some(trace) = rule.positive() {
        write_trace(page, rule, trace, "positive", "The marked events match the rule.")?;
    }
    if let Some(trace) = rule.near_miss() {
        let remark =
            format!("It matches no rule. The marked events match only <code>{}</code>.", escape(trace.matched()));
        write_trace(page, rule, trace, "negative", &remark)?;
    }
    Ok(writeln!(page, "</div>")?)
}

fn write_trace(
    page: &mut String,
    rule: &DiscoveredRule,
    trace: &ExampleTrace,
    class: &str,
    remark: &str,
) -> Result<()> {
    let (events, taken) = (trace.events(), trace.taken());
    let key: String = trace.key().map(|(field, value)| escape(&format!(", {field} {value}"))).collect();
    let start = events[0].time();
    writeln!(page, "<figure class=\"trace {class}\">")?;
    writeln!(page, "<figcaption><b>A {class} trace</b>{key}, from {start}.<br>{remark}</figcaption>")?;

    // The fields that the rule speaks of are never left out.
    let mut fields: Vec<&str> = events[0].fields().map(|(field, _)| field).collect();
    let is_named = |field: &str| rule.attributes().any(|named| named == field);
    fields.retain(|field| is_named(field) || events.iter().any(|event| !event.get(field).is_missing()));
    fields.sort_by_key(|field| !is_named(field));
    fields.truncate(SHOWN_FIELDS.max(rule.attributes().count()));
    let titles: String = fields.iter().map(|field| format!("<th>{}", escape(field))).collect();
    writeln!(page, "<table>\n<tr><th class=\"number\">row<th class=\"number\">after{titles}")?;

    let is_shown = |at: usize| {
        events.len() <= WHOLE_TRACE
            || taken.iter().chain(&[0, events.len() - 1]).any(|near| near.abs_diff(at) <= NEIGHBOURS)
    };
    let numbered: Vec<(usize, &Event)> = events.iter().enumerate().collect();
    for run in numbered.chunk_by(|a, b| !is_shown(a.0) && !is_shown(b.0)) {
        let &[(at, event)] = run else {
            let skipped = counted(run.len() as u64, "event", "events");
            writeln!(page, "<tr><td class=\"skipped\" colspan=\"{}\">{skipped}", fields.len() + 2)?;
            continue;
        };
        let cells: String =
            fields.iter().map(|field| format!("<td>{}", escape(&event.get(field).to_string()))).collect();
        let class = if taken.contains(&at) { " class=\"taken\"" } else { "" };
        let (row, after) = (event.row().unwrap_or_default(), in_two_units(event.time() - start));
        writeln!(page, "<tr{class}><td class=\"number\">{row}<td class=\"number\">{after}{cells}")?;
    }
    Ok(writeln!(page, "</table>\n</figure>")?)
}

/// `26d 22h`, `3m 5s`, or under a minute, `2.5s`.
fn in_two_units(span: Span) -> String {
    let units = [("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)];
    let seconds = span.to_duration().as_secs();
    match units.array_windows().find(|[(_, large), _]| seconds >= *large) {
        Some([(name, large), (next, small)]) => format!("{}{name} {}{next}", seconds / large, seconds % large / small),
        None => format!("{}s", span.as_secs_f64()),
    }
}
