//! Frees nested containers without deep recursion. A template's loop can nest them millions deep.

use std::any::Any;
use std::cell::{Cell, RefCell};

/// How many containers may be being freed, one inside another, before the rest wait.
const MAX_DEPTH: usize = 64;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
    static WAITING: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Drops a container's contents, now or when the outermost container has dropped its own.
pub(crate) fn release(contents: impl Any) {
    let depth = DEPTH.get();
    if depth >= MAX_DEPTH {
        IS_WAITING.set(true);
        // While the thread ends there is nowhere to wait, and the contents are simply dropped.
        _ = WAITING.try_with(|waiting| waiting.borrow_mut().push(Box::new(contents)));
        return;
    }
    DEPTH.set(depth + 1);
    drop(contents);
    if depth == 0 && IS_WAITING.get() {
        while let Ok(Some(next)) = WAITING.try_with(|waiting| waiting.borrow_mut().pop()) {
            drop(next);
        }
        IS_WAITING.set(false);
    }
    DEPTH.set(depth);
}
