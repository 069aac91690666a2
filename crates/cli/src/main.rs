mod heap;
mod image;

use std::process::ExitCode;

#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

fn main() -> ExitCode {
    image::release_relocations();
    let words: Vec<_> = std::env::args_os().collect();
    if !natron::is_threaded(&words) {
        heap::use_lists();
    }
    natron::main(words).into()
}
