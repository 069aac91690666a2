//! Password hashes, by the library that the machine checks logins with. So a hash is made in any scheme that the machine
//! knows, and never in a form that it would refuse.

use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, PoisonError};

use libloading::Library;
use natron_data::digest::{self, Algorithm};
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

/// Hashes a password as an entry of an `htpasswd` file was hashed, so that the right one gives that entry.
pub fn htpasswd_hash(stored: &str, password: &str) -> Result<String> {
    match stored.strip_prefix("$apr1$") {
        Some(rest) => Ok(apache_md5(password.as_bytes(), rest.split('$').next().unwrap_or_default())),
        None if stored.starts_with("{SHA}") => {
            Ok(format!("{{SHA}}{}", digest::base64(&Algorithm::Sha1.digest(password.as_bytes()))))
        }
        // bcrypt, SHA-crypt and the rest. A hash that the system does not know matches no password.
        None => Ok(crypt(password, stored)?.unwrap_or_default()),
    }
}

/// MD5-crypt under Apache's name, which is what `htpasswd` writes by default, and which the system lacks.
fn apache_md5(password: &[u8], salt: &str) -> String {
    const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let md5 = |parts: &[&[u8]]| Algorithm::Md5.digest(&parts.concat());
    let stretched =
        Vec::from_iter(md5(&[password, salt.as_bytes(), password]).into_iter().cycle().take(password.len()));
    let bits = std::iter::successors(Some(password.len()), |length| Some(length >> 1)).take_while(|length| *length > 0);
    let marks = Vec::from_iter(bits.map(|length| if length & 1 == 1 { 0 } else { password[0] }));
    let sum = (0..1000).fold(md5(&[password, b"$apr1$", salt.as_bytes(), &stretched, &marks]), |sum, round| {
        let (first, last) = if round % 2 == 1 { (password, &sum[..]) } else { (&sum[..], password) };
        let unless_every = |period, part| if round % period == 0 { &[][..] } else { part };
        md5(&[first, unless_every(3, salt.as_bytes()), unless_every(7, password), last])
    });
    let mut hash = format!("$apr1${salt}$");
    for places in [&[0, 6, 12][..], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]] {
        let number = places.iter().fold(0, |number, place| number << 8 | usize::from(sum[*place]));
        hash.extend((0..=places.len()).map(|digit| char::from(DIGITS[number >> (6 * digit) & 63])));
    }
    hash
}
