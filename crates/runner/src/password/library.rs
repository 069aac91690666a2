//! Finds functions in the system's libraries when they are first needed, so that a minion needs neither of them.

use std::ffi::{CStr, c_void};

use natron_data::{Result, error};
use nix::libc;

/// A function of the first of some libraries that there is.
///
/// # Safety
///
/// `F` must be the function's own type.
pub(super) unsafe fn function<F: Copy>(libraries: &[&CStr], name: &CStr) -> Result<F> {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the names end in a zero, and these libraries are made to be loaded. None is ever closed.
    let find = |library: &&CStr| unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        (!handle.is_null()).then(|| libc::dlsym(handle, name.as_ptr())).filter(|address| !address.is_null())
    };
    let address = libraries.iter().find_map(find).ok_or_else(|| error!("cannot load {name:?} from {libraries:?}"))?;
    // SAFETY: the caller vouches for the type, which has the size of an address.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}
