//! Password hashes, by the library that the machine checks logins with. So a hash is made in any scheme that the machine
//! knows, and never in a form that it would refuse.

use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, PoisonError};

use libloading::Library;
use natron_data::{Result, error};

/// Calls `crypt(3)`. `setting` is an earlier hash, or the start of one such as `$6$salt`. It gives `None` if the library
/// refuses either. The library is loaded when it is needed, so that nothing else depends on it.
pub fn crypt(password: &str, setting: &str) -> Result<Option<String>> {
    type Crypt = unsafe extern "C" fn(*const c_char, *const c_char) -> *const c_char;
    /// The function writes every hash to one buffer.
    static BUFFER: Mutex<()> = Mutex::new(());

    let (Ok(password), Ok(setting)) = (CString::new(password), CString::new(setting)) else { return Ok(None) };
    let missing = |cause| error!("cannot load libcrypt, which hashes passwords: {cause}");
    let _buffer = BUFFER.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the library is made to be loaded, and that is the function's type. It gives null or a C string, which is
    // copied while the lock is held and the library is open.
    let hash = unsafe {
        let library = Library::new("libcrypt.so.1").or_else(|_| Library::new("libcrypt.so.2")).map_err(missing)?;
        let hash = library.get::<Crypt>("crypt").map_err(missing)?(password.as_ptr(), setting.as_ptr());
        (!hash.is_null()).then(|| CStr::from_ptr(hash).to_string_lossy().into_owned())
    };
    // Some versions say that they failed with a string that no hash starts with.
    Ok(hash.filter(|hash| !hash.starts_with('*')))
}
