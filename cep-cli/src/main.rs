//! The `portent` command.

fn main() -> std::process::ExitCode {
    cep_cli::main(std::env::args_os()).into()
}
