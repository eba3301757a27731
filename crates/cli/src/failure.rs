//! How a command ends badly, and the exit status that goes with it.

use crate::output::{Output, escape, escape_lines};
use soapbox_contract::{ContractError, Rejection};
use soapbox_protocol::{Error, ErrorCode};
use std::io::{self, Write};
use std::process::ExitCode;

/// What every command gives back.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Refused, invalid or failed: status 1.
    Error(Error),
    /// The command has printed its verdict, and it is "no": status 1.
    Reported,
    /// The command line itself is wrong: status 2.
    Usage(String),
    /// Whoever was reading has had enough, as `head` does: status 0.
    ReaderGone,
}

impl Failure {
    pub(crate) fn new(code: ErrorCode, message: impl std::fmt::Display) -> Self {
        Self::Error(Error::new(code, message))
    }

    /// A mistake in the arguments that the parser cannot see.
    pub(crate) fn usage(message: impl std::fmt::Display) -> Self {
        Self::Usage(format!("error: {message}"))
    }

    /// Prints it: as JSON on standard output, or for people on standard error.
    pub(crate) fn report(self, out: Output) -> ExitCode {
        let (status, code, message, line) = match &self {
            Self::ReaderGone => return ExitCode::SUCCESS,
            Self::Reported => return ExitCode::FAILURE,
            Self::Error(error) => {
                (1, error.code.as_str(), &*error.message, format!("error: {}", escape(&error.message)))
            }
            Self::Usage(text) => (2, "usage", text.trim_start_matches("error: "), escape_lines(text)),
        };
        // There is nowhere left to report that this failed.
        if out.is_json() {
            let _ = out.json(&serde_json::json!({"error": {"code": code, "message": message.trim_end()}}));
        } else {
            let _ = writeln!(io::stderr(), "{}", line.trim_end());
        }
        ExitCode::from(status)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<ContractError> for Failure {
    fn from(error: ContractError) -> Self {
        Self::new(ErrorCode::InvalidContract, error)
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self::new(if rejection.is_too_large() { ErrorCode::TooLarge } else { ErrorCode::InvalidMessage }, rejection)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorCode::Internal, error)
    }
}
