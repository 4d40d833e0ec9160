//! The ferry demo.

pub fn run(_args: &super::Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("the ferry demo is not built yet")
}
