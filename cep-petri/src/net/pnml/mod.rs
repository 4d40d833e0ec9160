//! PNML (ISO/IEC 15909-2), for place/transition nets.

mod labels;
mod read;
mod write;

use super::Net;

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

/// A byte offset, and what is wrong there.
type PnmlMistake = (usize, String);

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
    /// A mistake, or any element or attribute that is not known to leave the firing rule as it is.
    pub fn from_pnml(text: &str) -> Result<Self, PnmlError> {
        use roxmltree::Error::{DtdDetected, UnclosedRootNode, UnexpectedEndOfStream};

        // XML allows nothing before its declaration, but pasted text often has a blank line there.
        let xml = text.trim_start();
        let line = |offset: usize| 1 + text[..text.len() - xml.len() + offset].matches('\n').count();
        let document = roxmltree::Document::parse(xml).map_err(|error| {
            let (line, message) = match error {
                UnclosedRootNode | UnexpectedEndOfStream => (line(xml.len()), "the file ends too soon".into()),
                DtdDetected => (line(xml.find("<!DOCTYPE").unwrap_or(0)), "PNML has no <!DOCTYPE>; delete it".into()),
                _ => (line(0) + error.pos().row as usize - 1, format!("this is not well-formed XML: {error}")),
            };
            PnmlError { line, message }
        })?;
        read::net(document.root_element()).map_err(|(offset, message)| PnmlError { line: line(offset), message })
    }
}
