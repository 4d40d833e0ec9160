//! The discovery demo.

pub fn run(_args: &super::Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("the discovery demo is not built yet")
}
