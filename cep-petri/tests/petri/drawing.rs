//! Nets as SVG.

use cep_petri::Net;
use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn a_drawing_has_each_node_once_and_every_arc(net in crate::checker::nets()) {
        let picture = net.to_svg().unwrap();
        let count = |class: &str| picture.matches(&format!("class=\"{class}\"")).count();
        let arcs: usize = net.transitions().map(|t| net.inputs(t).len() + net.outputs(t).len()).sum();
        let drawn = [count("place"), count("transition"), count("arc") + 2 * count("arc two-way")];
        prop_assert_eq!(drawn, [net.places().len(), net.transitions().len(), arcs]);
    }
}

#[test]
fn names_stay_text() {
    let mut net = Net::new("<b>");
    let twins = [net.add_place("<script>&\u{1}", 2), net.add_place("<script>&\u{1}", 0)];
    net.add_transition("\"/>", &[(twins[0], 2)], &[(twins[1], 1)]).unwrap();
    for document in [net.to_pnml(), net.to_svg().unwrap()] {
        assert!(document.contains("&lt;script&gt;&amp;\u{fffd}") && !document.contains("<script"));
    }
    assert_eq!(Net::from_pnml(&net.to_pnml()).unwrap().initial_marking(), [2, 0]);
}
