//! The `soapbox` program, under a name of its own.

fn main() -> std::process::ExitCode {
    soapbox::main()
}
