//! `in_network(ip, "10.0.0.0/8", …)`: whether an address is in one of some networks.

use super::{Definition, Kinds, OnLists, Returns, Signature, Test, Testing};
use crate::{
    Value,
    expr::{Need, Probe},
    networks::{Network, Networks},
};

pub const IN_NETWORK: Definition = Definition {
    name: "in_network",
    signature: Signature::new(2..=usize::MAX, &[Kinds::TEXT], Returns::Always(Kinds::BOOL))
        .fixed_from(1, "network")
        .on_lists(OnLists::Takes),
    prepare: |fixed| {
        let networks = (0..fixed.texts.len()).map(|nth| fixed.parse(nth, str::parse)).collect::<Result<Vec<_>, _>>()?;
        // Any address can be spelled as one of IPv6, which has a colon.
        let spellings = networks.iter().map(Network::leading_octets).chain([":".to_owned()]);
        let need = Need::any(spellings.map(|text| Need::substring(text.into_bytes())));
        Ok(Box::new(Testing(InNetwork { networks: Networks::new(networks), need })))
    },
};

struct InNetwork {
    networks: Networks,
    need: Need<Probe>,
}

impl Test for InNetwork {
    fn accepts(&self, value: &Value) -> Option<bool> {
        self.networks.hold(value)
    }

    fn need(&self) -> Need<Probe> {
        self.need.clone()
    }
}

#[test]
fn a_mapped_address_is_one_of_version_4() {
    use super::tests::{call, check};

    check("in_network", &["::ffff:a00:1".into(), "10.9.9.9/8".into()], true);
    check("in_network", &["::ffff:10.0.0.1".into(), "::/0".into(), "::ffff:0:0/96".into()], false);
    check("in_network", &["10.0.0.1".into(), "::ffff:10.0.0.1".into()], true);
    check("in_network", &[7.into(), "0.0.0.0/0".into()], false);
    for bad in ["10.0.0/8", "10.0.0.0/+8", "10.0.0.0/", "::/129"] {
        assert!(call("in_network", &["".into(), bad.into()]).unwrap_err().starts_with("not a network"), "{bad}");
    }
}
