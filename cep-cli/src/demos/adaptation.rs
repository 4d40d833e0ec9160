//! The adaptation demo.

pub fn run(_args: &super::Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("the adaptation demo is not built yet")
}
