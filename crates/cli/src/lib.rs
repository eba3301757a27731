//! The `soapbox` program. It is a library so that the integration tests can build the very same one.

mod commands;
mod configuration;
mod connection;
mod contract_args;
mod failure;
mod input;
mod limits;
mod logging;
mod output;
mod settings_file;
mod signals;
mod units;
mod wsdl_folder;

use clap::{CommandFactory, Parser};
use failure::Failure;
use output::Output;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A contract-first push broker on NATS: publish once, and every subscriber is called until it acknowledges.
#[derive(Debug, Parser)]
#[command(name = "soapbox", bin_name = "soapbox", version, after_help = "To see it work, run `soapbox demo`.")]
#[command(mut_subcommand("serve", |serve| serve.mut_args(configuration::with_variable)))]
#[command(mut_subcommand("restore", |restore| restore.mut_args(configuration::with_variable_unless_destructive)))]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    /// Print one JSON value, and nothing else, on standard output
    #[arg(long, global = true, display_order = 900)]
    json: bool,
}

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    let json = std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
    let words = match configuration::complete(&Arguments::command(), std::env::args_os().collect()) {
        Ok(words) => words,
        Err(failure) => return failure.report(Output::new(json)),
    };
    let Arguments { command, json } = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(mistake) => return Failure::Usage(mistake.render().to_string()).report(Output::new(json)),
    };
    logging::start(command.log_level(), command.logs_json());
    let out = Output::new(json);
    let outcome = tokio::runtime::Runtime::new().map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(command.run(out));
        // Dropping it would wait for any name lookup that is still hanging.
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(|failure| failure.report(out), |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_command_contradicts_itself() {
        super::Arguments::command().debug_assert();
    }
}
