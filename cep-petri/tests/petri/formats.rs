//! PNML and SVG.

use cep_petri::Net;
use proptest::prelude::*;

fn page(body: &str) -> String {
    format!("<pnml><net id='n'><page id='g'>\n<place id='p'/><transition id='t'/>\n{body}</page></net></pnml>")
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn pnml_round_trips(net in crate::checker::nets()) {
        prop_assert_eq!(Net::from_pnml(&net.to_pnml()).unwrap(), net);
    }

    #[test]
    fn a_drawing_has_each_node_once_and_every_arc(net in crate::checker::nets()) {
        let picture = net.to_svg().unwrap();
        let count = |class: &str| picture.matches(&format!("class=\"{class}\"")).count();
        let arcs: usize = net.transitions().map(|t| net.inputs(t).len() + net.outputs(t).len()).sum();
        let drawn = [count("place"), count("transition"), count("arc") + 2 * count("arc two-way")];
        prop_assert_eq!(drawn, [net.places().len(), net.transitions().len(), arcs]);
    }

    #[test]
    fn a_truncated_file_is_refused(net in crate::checker::nets(), share in 0.0..0.99f64) {
        let text = net.to_pnml();
        let cut = (text.trim_end().len() as f64 * share) as usize;
        prop_assert!(Net::from_pnml(&text[..cut]).is_err());
    }
}

#[test]
fn references_pages_and_parallel_arcs_are_joined() {
    let net = Net::from_pnml(&page(
        "<page id='inner'><arc source='r' target='t'><inscription><text> 2 </text></inscription></arc>
         <referencePlace id='r' ref='p'/></page><arc source='p' target='t'/>
         <toolspecific tool='x'><place id='p'/></toolspecific>",
    ))
    .unwrap();
    let t = net.transitions().next().unwrap();
    assert_eq!(net.inputs(t), [(net.place("p").unwrap(), 3)]);
}

#[test]
fn mistakes_name_their_line_and_cause() {
    for (body, cause) in [
        ("<place id='p'/>", "used twice"),
        ("<place/>", "no `id`"),
        ("<arc source='p' target='x'/>", "`x`, which is not in the net"),
        ("<arc source='p' target='p'/>", "a place and a transition"),
        ("<arc source='p' target='t'><type value='inhibitor'/></arc>", "`inhibitor` arcs"),
        ("<arc source='p' target='t'><arctype><text>reset</text></arctype></arc>", "`reset` arcs"),
        ("<place id='q'><initialMarking><text>-1</text></initialMarking></place>", "`-1`"),
        ("<place id='q'><hlinitialMarking/></place>", "coloured"),
        ("<referencePlace id='r' ref='r'/><arc source='r' target='t'/>", "circle"),
    ] {
        let error = Net::from_pnml(&page(body)).unwrap_err();
        assert!(error.line() == 3 && error.to_string().contains(cause), "{body}: {error}");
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
