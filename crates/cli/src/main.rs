//! The `soapbox` program.

fn main() -> std::process::ExitCode {
    soapbox::main()
}
