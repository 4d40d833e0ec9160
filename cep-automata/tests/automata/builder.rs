//! The typed builder makes the trees that the parser does.

use cep_automata::{
    Compiler,
    syntax::{self, TableDeclaration, Windowing, build::*},
};
use cep_core::{Kind, Span};

#[test]
fn windows_tables_and_throttles_can_be_built_and_print_as_they_parse() {
    let hour = Span::from_secs(3600);
    let limits = TableDeclaration::new("Limits").key("card", Kind::Text).field("top", Kind::Float).from_file("a.csv");
    let is_odd = field("card").is_in_table("Limits").and(field("shop").ilike(["*bar", "[*]"]));
    let is_high =
        trailing_events(step("Buy"), 20).percentile("amount", 0.5).equals(lookup("Limits", [field("card")], "top"));
    let high = Body::new(step("Buy").when(is_odd.and(is_high).and((field("id") % field("n")).equals(0))));
    let hourly =
        Body::new(step("High").named("h")).emit("all", events_of("h").collect("card")).emit("at", window_end());
    let file = File::new()
        .table(limits)
        .parameter("n", 2)
        .pattern("High", high.by_computed("card", call("lower", [field("card")])).throttle(hour))
        .window("Hourly", Windowing::hopping(hour, hour + hour), hourly);
    let text = r#"
        table Limits { card: text, top: float } by card from "a.csv"
        param n = 2
        pattern High {
            match Buy(card in Limits and shop ilike ("*bar", r"[*]")
                and percentile(trailing(Buy, 20 events).amount, 0.5) = Limits[card].top and id % n = 0)
            by card = lower(card)  throttle 1h
        }
        window Hourly { of h: High  every 1h length 2h  emit all = collect(h.card), at = window.end }"#;
    assert_eq!(file.to_string(), syntax::parse(text).unwrap().to_string());
    assert_eq!(file, syntax::parse(&file.to_string()).unwrap());
    assert!(Compiler::new().compile(&file).unwrap().pattern_names().eq(["High", "Hourly"]));
}

#[test]
fn a_list_in_a_test_prints_as_it_parses() {
    let file = syntax::parse(r#"pattern P { match A }  test "t" { 0s A(tags = ["a", 1, -2.5], none = [])  expect P }"#)
        .unwrap();
    assert_eq!(file, syntax::parse(&file.to_string()).unwrap());
}
