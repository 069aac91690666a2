//! The program's allocator. A job makes millions of values of a few dozen bytes, and a free list for each size serves
//! them in a few instructions, with no header on each.
//!
//! The lists belong to threads, so there is no lock for a fork to inherit. Small blocks are reused but never returned
//! to the system, which suits a process that ends with its job. A master frees on one thread what it made on another,
//! which would fill one list for ever, so it never turns them on.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

/// The step between sizes, and the alignment of every block.
const STEP: usize = 16;
const CLASSES: usize = 16;
const SLAB: Layout = match Layout::from_size_align(120 << 10, 4096) {
    Ok(layout) => layout,
    Err(_) => panic!("a slab is a whole number of pages"),
};

struct Lists {
    /// For each size, the first free block. Each holds the address of the next.
    free: [Cell<*mut u8>; CLASSES],
    /// The part of the newest slab that has not been handed out.
    rest: Cell<(*mut u8, usize)>,
}

thread_local! {
    // Constant and without a destructor, so using it never allocates.
    static LISTS: Lists =
        const { Lists { free: [const { Cell::new(null_mut()) }; CLASSES], rest: Cell::new((null_mut(), 0)) } };
}

static USES_LISTS: AtomicBool = AtomicBool::new(false);

pub struct Heap;

/// Until then, small blocks come from the system at the size of their class, so they can join a list afterwards. Call
/// it before starting any thread.
pub fn use_lists() {
    USES_LISTS.store(true, Ordering::Relaxed);
}

fn whole(class: usize) -> Layout {
    // SAFETY: `STEP` is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked((class + 1) * STEP, STEP) }
}

/// The list that serves a layout, unless it is left to the system.
#[inline(always)]
fn class(layout: Layout) -> Option<usize> {
    let class = layout.size().wrapping_sub(1) / STEP;
    (class < CLASSES && layout.align() <= STEP).then_some(class)
}

impl Lists {
    #[inline(always)]
    fn take(&self, class: usize) -> *mut u8 {
        let block = self.free[class].get();
        if block.is_null() {
            return match USES_LISTS.load(Ordering::Relaxed) {
                true => self.carve(whole(class).size()),
                // SAFETY: the size is not zero.
                false => unsafe { System.alloc(whole(class)) },
            };
        }
        // SAFETY: `dealloc` wrote an address at the start of every block on a list.
        self.free[class].set(unsafe { block.cast::<*mut u8>().read() });
        block
    }

    fn carve(&self, size: usize) -> *mut u8 {
        let (mut block, mut left) = self.rest.get();
        if left < size {
            // SAFETY: a slab's size is not zero.
            (block, left) = (unsafe { System.alloc(SLAB) }, SLAB.size());
            // One call costs less than a fault for each page. Where the kernel refuses it, they fault as usual.
            // SAFETY: it maps pages of the slab, and changes no bytes.
            unsafe { nix::libc::madvise(block.cast(), left, nix::libc::MADV_POPULATE_WRITE) };
        }
        if !block.is_null() {
            self.rest.set((block.wrapping_add(size), left - size));
        }
        block
    }
}

// SAFETY: a layout always maps to the same class, so a block goes back where it came from. Blocks are disjoint, aligned
// to `STEP`, and large enough for their class. Slabs are never freed, so a block may move to another thread's list.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class(layout) {
            Some(class) => LISTS.with(|lists| lists.take(class)),
            // SAFETY: the caller's promises are the same.
            None => unsafe { System.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class(layout) {
            // SAFETY: no block has come from a slab yet, so `take` got it from the system with this layout.
            Some(class) if !USES_LISTS.load(Ordering::Relaxed) => unsafe { System.dealloc(block, whole(class)) },
            Some(class) => {
                let next = LISTS.with(|lists| lists.free[class].replace(block));
                // SAFETY: the block is ours again, and has the size and alignment to hold an address.
                unsafe { block.cast::<*mut u8>().write(next) }
            }
            // SAFETY: `alloc` got it from the system with this layout.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size makes a valid layout, and that the block has the old one.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (class(layout), class(wanted)) {
                (None, None) => System.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_keep_their_bytes() {
        let (mut random, mut live) = (fastrand::Rng::with_seed(1), Vec::<(*mut u8, Layout, u8)>::new());
        for round in 0..50_000 {
            if round == 5000 {
                use_lists();
            }
            let (size, fill) = (random.usize(1..400), random.u8(..));
            // SAFETY: each block is used within its layout, and released once.
            unsafe {
                let holds = |block, size, fill| std::slice::from_raw_parts(block, size).iter().all(|own| *own == fill);
                let (block, align) = if live.is_empty() || random.bool() {
                    let align = 1 << random.u32(0..7);
                    (Heap.alloc(Layout::from_size_align(size, align).unwrap()), align)
                } else {
                    let (block, layout, filled) = live.swap_remove(random.usize(..live.len()));
                    assert!(holds(block, layout.size(), filled));
                    if random.u8(..4) > 0 {
                        Heap.dealloc(block, layout);
                        continue;
                    }
                    let moved = Heap.realloc(block, layout, size);
                    assert!(holds(moved, layout.size().min(size), filled));
                    (moved, layout.align())
                };
                assert_eq!(block.addr() % align, 0);
                block.write_bytes(fill, size);
                live.push((block, Layout::from_size_align(size, align).unwrap(), fill));
            }
        }
    }
}
