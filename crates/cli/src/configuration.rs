//! Where `serve` gets its settings: from its flags, else from `SOAPBOX_*` variables, else from its `--config` file.

use crate::failure::{Failure, Outcome};
use crate::settings_file::SettingsFile;
use clap::builder::BoolishValueParser;
use clap::{Arg, Command, error::ErrorKind, parser::ValueSource};
use std::{ffi::OsString, path::PathBuf};

/// Lets a flag be given as a variable: `--data-dir` as `SOAPBOX_DATA_DIR`.
pub(crate) fn with_variable(arg: Arg) -> Arg {
    let Some(long) = arg.get_long().map(|long| long.to_ascii_uppercase().replace('-', "_")) else { return arg };
    let arg = if arg.get_action().takes_values() { arg } else { arg.value_parser(BoolishValueParser::new()) };
    arg.env(format!("SOAPBOX_{long}")).hide_env_values(true)
}

/// The same for `restore`, which finds a site as `serve` does but removes one only when the command line says so.
pub(crate) fn with_variable_unless_destructive(arg: Arg) -> Arg {
    if arg.get_id() == "replace" { arg } else { with_variable(arg) }
}

/// The command line, with what the configuration file of `serve` adds to it.
pub(crate) fn complete(program: &Command, mut words: Vec<OsString>) -> Outcome<Vec<OsString>> {
    let matches = program.clone().ignore_errors(true).try_get_matches_from(&words).ok();
    let (Some(given), Some(serve)) =
        (matches.as_ref().and_then(|it| it.subcommand_matches("serve")), program.find_subcommand("serve"))
    else {
        return Ok(words);
    };
    let Some(path) = given.get_one::<PathBuf>("config") else { return Ok(words) };
    let (file, table) = SettingsFile::read(path)?;
    let is_given = |arg: &&Arg| {
        matches!(given.value_source(arg.get_id().as_str()), Some(ValueSource::CommandLine | ValueSource::EnvVariable))
    };
    let mut seen = Vec::new();
    for (key, value) in &table {
        let (arg, flags) = file.flag(serve, key, key, value)?;
        if seen.contains(&arg) {
            return Err(file.error(key, "it is given twice, in two spellings"));
        }
        seen.push(arg);
        let alone = serve.clone().no_binary_name(true).mut_args(|arg| arg.env(None)).try_get_matches_from(&flags);
        if let Some(cause) = alone.err().filter(|cause| cause.kind() != ErrorKind::MissingRequiredArgument) {
            return Err(file.locate(key, Failure::Usage(cause.render().to_string())));
        }
        let rules_out = |one: &Arg, other: &Arg| serve.get_arg_conflicts_with(one).contains(&other);
        if !serve
            .get_arguments()
            .filter(is_given)
            .any(|other| other == arg || rules_out(arg, other) || rules_out(other, arg))
        {
            words.extend(flags.into_iter().map(OsString::from));
        }
    }
    Ok(words)
}
