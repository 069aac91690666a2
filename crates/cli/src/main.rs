use std::process::ExitCode;

fn main() -> ExitCode {
    natron::main(std::env::args_os().collect()).into()
}
