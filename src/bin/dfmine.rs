//! The executable of the program. Its code is in the library, which the Python package also links.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    datafusion_mining::cli::run_program(std::env::args_os()).into()
}
