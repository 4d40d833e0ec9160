//! The verification demo.

pub fn run(_args: &super::Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("the verification demo is not built yet")
}
