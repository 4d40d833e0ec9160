//! The uncertainty demo.

pub fn run(_args: &super::Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("the uncertainty demo is not built yet")
}
