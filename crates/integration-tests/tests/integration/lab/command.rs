//! Running the program.

use super::{PATIENCE, in_time, until, within};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use soapbox_protocol::Error;
use std::process::{ExitStatus, Stdio};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_soapbox-under-test");

/// A command that has not started yet.
#[must_use]
pub(crate) struct Command {
    process: tokio::process::Command,
    stdin: Vec<u8>,
}

/// The program with these arguments, and none of the caller's own settings.
pub(crate) fn soapbox(args: &[&str]) -> Command {
    command(PROGRAM, args)
}

/// The same, started by a shell that runs `prelude` first.
pub(crate) fn soapbox_after(prelude: &str, args: &[&str]) -> Command {
    command("/bin/sh", &["-c", &format!("{prelude} && exec \"$0\" \"$@\""), PROGRAM]).args(args)
}

/// Any other program.
pub(crate) fn command(program: &str, args: &[&str]) -> Command {
    let mut process = tokio::process::Command::new(program);
    process.args(args).kill_on_drop(true).env("NO_PROXY", "*").env("no_proxy", "*");
    process.env_remove("NATS_URL").env_remove("SOAPBOX_USER").env_remove("SOAPBOX_TOKEN");
    process.env_remove("SOAPBOX_NODE_PASSWORD").env_remove("SOAPBOX_TLS_CA");
    Command { process, stdin: Vec::new() }
}

impl Command {
    pub(crate) fn args(mut self, args: &[&str]) -> Self {
        self.process.args(args);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.process.env(name, value);
        self
    }

    pub(crate) fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Runs it to its end, whatever that is.
    pub(crate) async fn output(mut self) -> Ended {
        let what = format!("{:?}", self.process.as_std().get_args());
        // A benchmark is busy for as long as its work takes, which on a crowded machine is more than a minute.
        let is_benchmark = self.process.as_std().get_args().any(|arg| arg == "bench");
        let patience = if is_benchmark { 5 * PATIENCE } else { PATIENCE };
        let mut child =
            self.process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        // A command that refuses its input need not read all of it.
        let feed = async move { pipe.write_all(&self.stdin).await.ok() };
        let output = within(patience, &what, async { tokio::join!(feed, child.wait_with_output()).1 }).await.unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended { what, status: output.status.code(), stdout, stderr }
    }

    /// Expects success, and gives back what it printed for people.
    pub(crate) async fn text(self) -> String {
        self.output().await.with_status(0).stdout
    }

    /// Adds `--json` and expects success.
    pub(crate) async fn json(self) -> Value {
        self.args(&["--json"]).output().await.with_status(0).json()
    }

    /// Adds `--json` and expects an error, with status 1.
    pub(crate) async fn error(self) -> Error {
        serde_json::from_value(self.args(&["--json"]).output().await.with_status(1).json()["error"].take()).unwrap()
    }

    /// Starts it and leaves it running.
    pub(crate) fn spawn(mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.process.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Running { child: self.process.spawn().unwrap(), stdout, stderr }
    }
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ended {
    what: String,
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    #[track_caller]
    pub(crate) fn with_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}\n{}", self.what, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not one JSON value: {self:?}"))
    }
}

/// A command that is running. It is killed when this is dropped, and its log is shown if the test has failed.
pub(crate) struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub(crate) fn stdout(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub(crate) fn stderr(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Waits until it has printed `part`, and gives back all that it has printed.
    pub(crate) async fn printed(&self, part: &str) -> String {
        until(part, async || self.stdout(), |text| text.contains(part)).await
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, signal).unwrap();
        }
    }

    /// Sends `signal`, and waits for the end.
    pub(crate) async fn end_with(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.ended().await
    }

    pub(crate) async fn ended(&mut self) -> ExitStatus {
        in_time("the program ends", self.child.wait()).await.unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the program's log ---\n{}{}", self.stdout(), self.stderr());
        }
    }
}
