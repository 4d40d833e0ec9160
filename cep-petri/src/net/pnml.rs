//! PNML (ISO/IEC 15909-2), for place/transition nets.

use std::collections::HashMap;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Net, PlaceId, escape};

/// A mistake in a PNML document, or a kind of net that is not place/transition.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct PnmlError {
    line: usize,
    message: String,
}

impl PnmlError {
    /// The 1-based line of the mistake.
    pub fn line(&self) -> usize {
        self.line
    }
}

impl Net {
    /// Reads a PNML document. Places and transitions are named by their ids.
    ///
    /// ```
    /// # use cep_petri::Net;
    /// let net = Net::from_pnml(
    ///     r#"<pnml><net id="drain"><page id="p">
    ///          <place id="tank"><initialMarking><text>3</text></initialMarking></place>
    ///          <transition id="leak"/> <arc id="a" source="tank" target="leak"/>
    ///        </page></net></pnml>"#,
    /// )?;
    /// assert_eq!(net.initial_marking(), [3]);
    /// # Ok::<(), cep_petri::PnmlError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The first mistake, or the first thing that a place/transition net cannot have.
    pub fn from_pnml(text: &str) -> Result<Self, PnmlError> {
        Document::read(text).and_then(Document::into_net).map_err(|(offset, message)| {
            let before = text.bytes().take(offset as usize);
            PnmlError { line: 1 + before.filter(|&byte| byte == b'\n').count(), message }
        })
    }

    /// The net as a PNML document. A name that can serve as an id does; the rest are numbered.
    pub fn to_pnml(&self) -> String {
        let mut ids = Ids::default();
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
struct Ids(std::collections::HashSet<String>);

impl Ids {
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

/// A byte offset, and what is wrong there.
type Mistake = (u64, String);

enum Node {
    Place(PlaceId),
    Transition(usize),
    Reference(String),
}

struct Arc {
    offset: u64,
    source: String,
    target: String,
    weight: u32,
}

/// What has been read so far. Arcs may come before their ends, so they are joined afterwards.
#[derive(Default)]
struct Document {
    net: Option<Net>,
    nodes: HashMap<String, Node>,
    transitions: Vec<(u64, String)>,
    arcs: Vec<Arc>,
}

impl Document {
    fn read(text: &str) -> Result<Self, Mistake> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut document = Self::default();
        let mut path: Vec<String> = Vec::new();
        let mut content = String::new();
        loop {
            let offset = reader.buffer_position();
            let event = reader.read_event();
            match event.map_err(|error| (reader.error_position(), error.to_string()))? {
                Event::Start(tag) => {
                    let name = tag.local_name().into_inner().to_owned();
                    if ["toolspecific", "graphics", "name", "finalmarkings"].contains(&&*name) {
                        reader.read_to_end(tag.name()).map_err(|e| (offset, e.to_string()))?;
                        continue;
                    }
                    let parent = path.last().map_or("", String::as_str);
                    document.open(parent, &name, &tag, offset).map_err(|why| (offset, why))?;
                    if !matches!(&*name, "text" | "value") {
                        content.clear();
                    }
                    path.push(name);
                }
                Event::Text(text) => content += &text,
                Event::CData(text) => content += &text,
                Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                    Ok(Some(character)) => content.push(character),
                    _ => content += &format!("&{};", &*entity),
                },
                Event::End(_) => {
                    let name = path.pop().unwrap_or_default();
                    let parent = path.last().map_or("", String::as_str);
                    document.close(parent, &name, content.trim()).map_err(|why| (offset, why))?;
                }
                Event::Eof => match path.last() {
                    Some(name) => return Err((offset, format!("the file ends inside <{name}>"))),
                    None => return Ok(document),
                },
                _ => {}
            }
        }
    }

    fn open(&mut self, parent: &str, name: &str, tag: &BytesStart, at: u64) -> Result<(), String> {
        let optional = |key: &str| -> Result<Option<String>, String> {
            let Some(found) = tag.try_get_attribute(key).map_err(|e| e.to_string())? else {
                return Ok(None);
            };
            let value = found.normalized_value(XmlVersion::Implicit1_0);
            Ok(Some(value.map_err(|e| e.to_string())?.into_owned()))
        };
        let required = |key: &str| optional(key)?.ok_or(format!("<{name}> has no `{key}`"));
        let node = match (parent, name, &mut self.net) {
            (_, "net", Some(_)) => return Err("a second <net>; give one net a file".into()),
            (_, "net", None) => {
                self.net = Some(Net::new(optional("id")?.unwrap_or_default()));
                let kind = optional("type")?.unwrap_or_default().to_lowercase();
                if ["symmetric", "highlevel", "hlpn"].iter().any(|word| kind.contains(word)) {
                    return Err(COLOURED.into());
                }
                return Ok(());
            }
            (_, "hlinscription" | "hlinitialMarking", _) => return Err(COLOURED.into()),
            ("arc", "type", _) => return plain_arc(&optional("value")?.unwrap_or_default()),
            ("net" | "page", "arc", _) => {
                plain_arc(&optional("type")?.unwrap_or_default())?;
                let (source, target) = (required("source")?, required("target")?);
                self.arcs.push(Arc { offset: at, source, target, weight: 1 });
                return Ok(());
            }
            ("net" | "page", "place", Some(net)) => Node::Place(net.add_place(required("id")?, 0)),
            ("net" | "page", "transition", _) => {
                self.transitions.push((at, required("id")?));
                Node::Transition(self.transitions.len() - 1)
            }
            ("net" | "page", "referencePlace" | "referenceTransition", _) => Node::Reference(required("ref")?),
            (_, "place" | "transition" | "arc", _) => {
                return Err(format!("<{name}> belongs in the <page> of a <net>"));
            }
            _ => return Ok(()),
        };
        let id = required("id")?;
        match self.nodes.insert(id.clone(), node) {
            Some(_) => Err(format!("the id `{id}` is used twice")),
            None => Ok(()),
        }
    }

    fn close(&mut self, parent: &str, name: &str, content: &str) -> Result<(), String> {
        // PIPE writes the token's colour before the number.
        let number = || {
            let digits = content.strip_prefix("Default,").unwrap_or(content);
            digits
                .parse::<u32>()
                .map_err(|_| format!("<{name}> holds `{content}`, not a whole number from 0 to {}", u32::MAX))
        };
        let tokens = self.net.as_mut().and_then(|net| net.initial.last_mut());
        match (parent, name, tokens, self.arcs.last_mut()) {
            ("place", "initialMarking", Some(tokens), _) => *tokens = number()?,
            ("place", "capacity", ..) if number()? > 0 => {
                return Err("places with a capacity are not supported".into());
            }
            ("arc", "inscription", _, Some(arc)) => arc.weight = number()?,
            ("arc", "arctype" | "type", ..) => plain_arc(content)?,
            _ => {}
        }
        Ok(())
    }

    fn resolve<'a>(&'a self, mut id: &'a str) -> Result<&'a Node, String> {
        for _ in 0..=self.nodes.len() {
            match self.nodes.get(id) {
                Some(Node::Reference(next)) => id = next,
                Some(node) => return Ok(node),
                None => return Err(format!("the arc names `{id}`, which is not in the net")),
            }
        }
        Err(format!("the references from `{id}` go round in a circle"))
    }

    fn into_net(mut self) -> Result<Net, Mistake> {
        let mut net = self.net.take().ok_or((0, "no <net> here; is this PNML?".to_owned()))?;
        let mut arcs = vec![(Vec::new(), Vec::new()); self.transitions.len()];
        for Arc { offset, source, target, weight } in &self.arcs {
            let end = |id| self.resolve(id).map_err(|why| (*offset, why));
            match (end(source)?, end(target)?) {
                (&Node::Place(place), &Node::Transition(t)) => arcs[t].0.push((place, *weight)),
                (&Node::Transition(t), &Node::Place(place)) => arcs[t].1.push((place, *weight)),
                _ => {
                    let why = "must join a place and a transition";
                    return Err((*offset, format!("the arc from `{source}` to `{target}` {why}")));
                }
            }
        }
        for ((offset, name), (inputs, outputs)) in self.transitions.into_iter().zip(arcs) {
            net.add_transition(name, &inputs, &outputs).map_err(|e| (offset, e.to_string()))?;
        }
        Ok(net)
    }
}

const COLOURED: &str = "this is a coloured net; unfold it to a place/transition net first";

fn plain_arc(kind: &str) -> Result<(), String> {
    match kind {
        "" | "normal" => Ok(()),
        _ => Err(format!("`{kind}` arcs are not part of place/transition nets")),
    }
}
