//! PNML as the standard has it, and in the dialects of other tools.

use cep_petri::Net;
use proptest::prelude::*;

fn page(body: &str) -> String {
    format!("<pnml><net id='n'><page id='g'>\n<place id='p'/><transition id='t'/>\n{body}</page></net></pnml>")
}

#[track_caller]
fn refused(text: &str, line: usize, cause: &str) {
    let error = Net::from_pnml(text).expect_err(text);
    assert!(error.line() == line && error.to_string().contains(cause), "{text}\n{error}");
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn a_net_round_trips(net in crate::checker::nets()) {
        prop_assert_eq!(Net::from_pnml(&net.to_pnml()).unwrap(), net);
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
        "<page id='inner'><arc source='r' target='u'><inscription><text> 2 </text></inscription></arc>
         <referencePlace id='r' ref='s'/><referenceTransition id='u' ref='t'/></page>
         <referencePlace id='s' ref='p'/><arc source='p' target='t'/>
         <toolspecific tool='nupn'><place id='p'/></toolspecific>",
    ))
    .unwrap();
    let t = net.transitions().next().unwrap();
    assert_eq!(net.inputs(t), [(net.place("p").unwrap(), 3)]);
}

#[test]
fn each_dialect_gives_the_same_net() {
    let mut expected = Net::new("n");
    let (p, q) = (expected.add_place("p", 3), expected.add_place("q", 0));
    expected.add_transition("t", &[(p, 2)], &[(q, 4)]).unwrap();
    expected.add_transition("u", &[], &[]).unwrap();

    let tapaal_engine = "<pnml><net id='n' type='P/T net'>
        <place id='p' name='p' invariant='&lt; inf' initialMarking='3'/><place id='q' initialMarking='0'/>
        <transition id='t' name='t' urgent='false'/><transition id='u'/>
        <inputArc inscription='[0,inf)' source='p' target='t' weight='2'/>
        <outputArc source='t' target='q'><inscription><value>4</value></inscription></outputArc></net></pnml>";
    let tapaal_editor = "<pnml xmlns='http://www.informatik.hu-berlin.de/top/pnml/ptNetb'>
        <net active='true' id='n' type='P/T net'><labels border='true'>A note</labels>
        <place displayName='true' id='p' initialMarking='3' nameOffsetX='0' positionX='5'/><place id='q'/>
        <transition angle='0' id='t' infiniteServer='false' player='0' priority='0'/><transition id='u' priority='0'/>
        <arc inscription='[0,inf)' source='p' target='t' type='timed' weight='2'><arcpath id='0'/></arc>
        <arc inscription='1' source='t' target='q' type='normal' weight='4'/></net>
        <query name='q'/><k-bound bound='3'/><feature isGame='false' isTimed='false'/></pnml>";
    let pipe = "\n<?xml version='1.0' encoding='ISO-8859-1'?><pnml><net id='n' type='P/T net'><token id='Default'/>
        <place id='p'><initialMarking><value>Default,3</value><graphics/></initialMarking>
          <capacity><value>0</value></capacity></place><place id='q'/>
        <transition id='t'><orientation><value>0</value></orientation><rate><value>0.5</value></rate>
          <timed><value>true</value></timed><priority><value>1</value></priority></transition>
        <transition id='u'><timed><value>true</value></timed><priority><value>1</value></priority></transition>
        <arc source='p' target='t'><inscription><value>Default,2</value></inscription>
          <tagged><value>false</value></tagged><type value='normal'/></arc>
        <arc source='t' target='q'><inscription><value>4</value></inscription></arc></net></pnml>";
    let process_mining = "<pnml><net id='n' type='http://www.pnml.org/version-2009/grammar/pnmlcoremodel'><page id='g'>
        <place id='p'><initialMarking><text>3</text></initialMarking></place><place id='q'/>
        <transition id='t' guard='true'><toolspecific tool='ProM' version='6.4' activity='$invisible$'/>
          <toolspecific tool='StochasticPetriNet' version='0.2'><property key='distributionType'>IMMEDIATE</property>
          <property key='priority'>1</property><property key='weight'>0.25</property></toolspecific></transition>
        <transition id='u'><toolspecific tool='WoPeD' version='1.0'><time>0</time></toolspecific>
          <toolspecific tool='StochasticPetriNet' distributionType='IMMEDIATE' priority='1' weight='2'/></transition>
        <arc source='p' target='t'><inscription><text>2</text></inscription><arctype><text>normal</text></arctype></arc>
        <arc source='t' target='q'><inscription><text>4</text></inscription></arc></page>
        <finalmarkings><marking><place idref='q'><text>1</text></place></marking></finalmarkings></net></pnml>";
    let prefixed = "<x:pnml xmlns:x='http://www.pnml.org/version-2009/grammar/pnml'><x:net id='n'>
        <x:place id='p'><x:initialMarking><x:toolspecific tool='org.pnml.tool'><x:tokengraphics/></x:toolspecific>
          <x:text><![CDATA[3]]></x:text></x:initialMarking></x:place><x:place id='q'/>
        <x:transition id='t'><x:toolspecific tool='any' version='1'><graphics/></x:toolspecific></x:transition>
        <x:transition id='u'/><x:arc source='p' target='t'><x:inscription>&#50;<!-- two --></x:inscription></x:arc>
        <x:arc source='t' target='q'><x:inscription value='4'/></x:arc></x:net></x:pnml>";
    for text in [tapaal_engine, tapaal_editor, pipe, process_mining, prefixed] {
        assert_eq!(Net::from_pnml(text).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn what_changes_the_firing_rule_is_refused() {
    let stochastic = |key: &str, value: &str| {
        format!("><toolspecific tool='StochasticPetriNet'><property key='{key}'>{value}</property></toolspecific>")
    };
    let arcs = [
        ("><type value='inhibitor'/>", "`inhibitor` arcs"),
        ("><type value='test'/>", "`test` arcs"),
        ("><type><text>read</text></type>", "`read` arcs"),
        ("><arctype><text>reset</text></arctype>", "`reset` arcs"),
        ("type='normal'><arctype value='reset'/>", "`reset` arcs"),
        ("type='tapnInhibitor'>", "`tapninhibitor` arcs"),
        ("type='timed' inscription='[2,5]'>", "no time"),
        ("><toolspecific tool='x'><type>inhibitor</type></toolspecific>", "`inhibitor` arcs"),
        ("><toolspecific tool='x'><weight>2</weight></toolspecific>", "<weight> of the tool `x`"),
        ("><toolspecific tool='x'>inhibitor</toolspecific>", "<toolspecific> is unknown"),
        ("><inscription><value>Default,1,Red,2</value></inscription>", "not a whole number"),
        ("><inscription><value>#(p)</value></inscription>", "not a whole number"),
        ("weight='2'><inscription><text>3</text></inscription>", "contradicts"),
        ("><hlinscription/>", "coloured"),
    ];
    let places = [
        ("><capacity><value>1</value></capacity>", "no capacities"),
        ("capacity='2'>", "no capacities"),
        ("invariant='&lt;= 5'>", "no time"),
        ("><hlinitialMarking/>", "coloured"),
        ("><initialMarking><text>1</text><text>2</text></initialMarking>", "more than one"),
        ("><initialMarking><token><value>1</value></token></initialMarking>", "more than one"),
        (">3", "stray text `3`"),
    ];
    let transitions = [
        ("guard='x &gt; 0'>", "no guards"),
        ("><condition><text>true</text><structure><lessthan/></structure></condition>", "no guards"),
        ("><delay><interval closure='closed'><cn>4</cn><cn>9</cn></interval></delay>", "no time"),
        ("urgent='true'>", "no time"),
        ("player='1'>", "no players"),
        ("priority='2'>", "`priority` differs between `t` and `x`"),
        ("><timed><value>true</value></timed>", "no priorities"),
        ("><rate><value>0</value></rate>", "stop a transition"),
        (&stochastic("priority", "2"), "no priorities"),
        (&stochastic("distributionType", "DETERMINISTIC"), "no time"),
    ];
    for (tag, ends, cases) in
        [("arc", "source='p' target='t'", &arcs[..]), ("place", "", &places), ("transition", "", &transitions)]
    {
        for (rest, cause) in cases {
            refused(&page(&format!("<{tag} id='x' {ends} {rest}</{tag}>")), 3, cause);
        }
    }
    refused(&page("<inhibitorArc source='p' target='t'/>"), 3, "`inhibitor` arcs");
    refused(&page("<transportArc source='p' transition='t' target='p'/>"), 3, "`transport` arcs");
    refused("<pnml>\n<shared-place name='p' initialMarking='1'/><net/></pnml>", 2, "<shared-place>");
    refused("<pnml><net type='http://www.pnml.org/version-2009/grammar/symmetricnet'/></pnml>", 1, "coloured");
    refused("<pnml><net type='continuous'/></pnml>", 1, "continuous");
}

#[test]
fn an_unknown_element_or_attribute_is_refused_wherever_it_stands() {
    let text = page(
        "<referencePlace id='r' ref='p'></referencePlace><transition id='u'></transition>\
         <place id='q'><initialMarking><text>1</text></initialMarking></place>\
         <arc source='r' target='t'><inscription><text>1</text></inscription></arc>",
    );
    assert!(Net::from_pnml(&text).is_ok());
    for (at, _) in text.match_indices("</") {
        assert!(Net::from_pnml(&format!("{}<novel/>{}", &text[..at], &text[at..])).is_err(), "{}", &text[..at]);
    }
    for (at, _) in text.match_indices(" id=").chain(text.match_indices(" source=")) {
        let error = Net::from_pnml(&format!("{} novel='1'{}", &text[..at], &text[at..])).unwrap_err();
        assert!(error.to_string().contains("novel=\"1\" is unknown"), "{error}");
    }
}

#[test]
fn mistakes_name_their_line_and_cause() {
    for (body, cause) in [
        ("<place id='p'/>", "used twice"),
        ("<place/>", "no `id`"),
        ("<place id='q' id='r'/>", "not well-formed"),
        ("<place id='q'><place id='r'/></place>", "belongs in the <page>"),
        ("<net id='m'/>", "a second <net>"),
        ("<arc source='p' target='x'/>", "`x`, which is not in the net"),
        ("<arc source='p' target='p'/>", "a place and a transition"),
        ("<inputArc source='t' target='p'/>", "from a place to a transition"),
        ("<place id='q'><initialMarking><text>-1</text></initialMarking></place>", "`-1`"),
        ("<referencePlace id='r' ref='r'/>", "circle"),
        ("<referencePlace id='r' ref='t'/>", "wrong kind"),
        ("<referencePlace id='r' ref='p'><initialMarking>1</initialMarking></referencePlace>", "<initialMarking>"),
    ] {
        refused(&page(body), 3, cause);
    }
    refused("\n\n<pnml>\n<net>", 4, "ends too soon");
    refused("<html/>", 1, "is this PNML?");
}
