//! The `tala` command.

fn main() -> std::process::ExitCode {
    tala::cli::main()
}
