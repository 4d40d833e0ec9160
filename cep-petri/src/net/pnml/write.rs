//! From a net to a document.

use crate::net::{Net, escape};

impl Net {
    /// The net as a PNML document. A name that can serve as an id does; the rest are numbered.
    pub fn to_pnml(&self) -> String {
        let mut ids = XmlIds::default();
        let places: Vec<_> = self.places.iter().map(|name| ids.of(name, "p")).collect();
        let transitions: Vec<_> = self.transitions.iter().map(|t| ids.of(&t.name, "t")).collect();
        let label = |name: &str| format!("<name><text>{}</text></name>", escape(name));
        let mut out = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <pnml xmlns=\"{GRAMMAR}/pnml\">\n<net id=\"{}\" type=\"{GRAMMAR}/ptnet\">\n{}\n\
             <page id=\"{}\">\n",
            ids.of(&self.name, "net"),
            label(&self.name),
            ids.of("", "page"),
        );
        for ((id, name), &tokens) in places.iter().zip(&self.places).zip(&self.initial) {
            let marking = match tokens {
                0 => String::new(),
                _ => format!("<initialMarking><text>{tokens}</text></initialMarking>"),
            };
            out += &format!("<place id=\"{id}\">{}{marking}</place>\n", label(name));
        }
        for (id, transition) in transitions.iter().zip(&self.transitions) {
            out += &format!("<transition id=\"{id}\">{}</transition>\n", label(&transition.name));
            let inputs = transition.inputs.iter().map(|&(p, w)| (&places[p.index()], id, w));
            let outputs = transition.outputs.iter().map(|&(p, w)| (id, &places[p.index()], w));
            for (source, target, weight) in inputs.chain(outputs) {
                let id = ids.of("", "a");
                out += &format!("<arc id=\"{id}\" source=\"{source}\" target=\"{target}\"");
                out += &match weight {
                    1 => "/>\n".to_owned(),
                    _ => format!("><inscription><text>{weight}</text></inscription></arc>\n"),
                };
            }
        }
        out + "</page>\n</net>\n</pnml>\n"
    }
}

const GRAMMAR: &str = "http://www.pnml.org/version-2009/grammar";

/// Hands out distinct XML ids.
#[derive(Default)]
struct XmlIds(std::collections::HashSet<String>);

impl XmlIds {
    fn of(&mut self, name: &str, prefix: &str) -> String {
        let legal = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let mut id = if legal { name.to_owned() } else { format!("{prefix}{}", self.0.len()) };
        while !self.0.insert(id.clone()) {
            id = format!("{id}_{}", self.0.len());
        }
        id
    }
}
