//! The commands. Each has a file that exports its `Args`, whose doc comment is its help, and `run`.

pub mod backtest;
pub mod bayes;
pub mod check;
pub mod completions;
pub mod demo;
pub mod discover;
pub mod forecast;
pub mod inspect;
pub mod net;
pub mod run;
pub mod serve;
pub mod test;
pub mod train;
pub mod verify;
pub mod why;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Inspect(inspect::Args),
    Check(check::Args),
    Run(run::Args),
    Test(test::Args),
    Why(why::Args),
    Train(train::Args),
    Forecast(forecast::Args),
    Backtest(backtest::Args),
    Discover(discover::Args),
    Verify(verify::Args),
    Net(net::Args),
    Bayes(bayes::Args),
    Serve(serve::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Check(args) => check::run(args),
            Self::Run(args) => run::run(args),
            Self::Test(args) => test::run(args),
            Self::Why(args) => why::run(args),
            Self::Train(args) => train::run(args),
            Self::Forecast(args) => forecast::run(args),
            Self::Backtest(args) => backtest::run(args),
            Self::Discover(args) => discover::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Net(args) => net::run(args),
            Self::Bayes(args) => bayes::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
