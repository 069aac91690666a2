//! Asks PAM about a name and a password. Its library is loaded when it is needed, so that a minion does without it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use natron_data::{Result, bail, error};
use nix::libc;

// From <security/_pam_types.h>.
const SUCCESS: c_int = 0;
const BUF_ERR: c_int = 5;
const DISALLOW_NULL_AUTHTOK: c_int = 1;
const PROMPT_ECHO_OFF: c_int = 1;
const PROMPT_ECHO_ON: c_int = 2;

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    unused: c_int,
}

#[repr(C)]
struct Conversation<'a> {
    answer: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, &Answers<'_>) -> c_int,
    answers: &'a Answers<'a>,
}

struct Answers<'a> {
    name: &'a CStr,
    password: &'a CStr,
}

type Start = unsafe extern "C" fn(*const c_char, *const c_char, &Conversation<'_>, &mut *mut c_void) -> c_int;
type Step = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;

/// Gives the password to a hidden prompt, and the name to any other.
unsafe extern "C" fn answer(
    count: c_int,
    messages: *const *const Message,
    out: *mut *mut Response,
    answers: &Answers<'_>,
) -> c_int {
    let count = usize::try_from(count).unwrap_or(0);
    // SAFETY: PAM passes `count` messages and a place for as many responses, which it frees with `free`.
    unsafe {
        let responses = libc::calloc(count, size_of::<Response>()).cast::<Response>();
        if responses.is_null() {
            return BUF_ERR;
        }
        for index in 0..count {
            (*responses.add(index)).text = match (**messages.add(index)).style {
                PROMPT_ECHO_OFF => libc::strdup(answers.password.as_ptr()),
                PROMPT_ECHO_ON => libc::strdup(answers.name.as_ptr()),
                _ => ptr::null_mut(),
            };
        }
        *out = responses;
    }
    SUCCESS
}

/// The password must be right and not empty, and the account must be neither locked nor expired.
pub(super) fn check(service: &str, name: &CStr, password: &CStr) -> Result<bool> {
    let service = CString::new(service).map_err(|_| error!("`auth.pam.service` is not a name"))?;
    let answers = Answers { name, password };
    let conversation = Conversation { answer, answers: &answers };
    let mut handle = ptr::null_mut();
    let missing = |cause: libloading::Error| error!("cannot load libpam.so.0: {cause}");
    // SAFETY: the types are those of <security/pam_appl.h>. The conversation outlives the handle, which is used only
    // between a good `pam_start` and `pam_end`.
    unsafe {
        // PAM's modules look for its symbols, and may leave threads or handlers behind, so it stays loaded.
        let library = ManuallyDrop::new(Library::open(Some("libpam.so.0"), RTLD_NOW | RTLD_GLOBAL).map_err(missing)?);
        let start = library.get::<Start>("pam_start").map_err(missing)?;
        let authenticate = library.get::<Step>("pam_authenticate").map_err(missing)?;
        let manage = library.get::<Step>("pam_acct_mgmt").map_err(missing)?;
        let end = library.get::<Step>("pam_end").map_err(missing)?;
        if start(service.as_ptr(), name.as_ptr(), &conversation, &mut handle) != SUCCESS {
            bail!("PAM cannot start the service {service:?}");
        }
        let status = match authenticate(handle, DISALLOW_NULL_AUTHTOK) {
            SUCCESS => manage(handle, DISALLOW_NULL_AUTHTOK),
            failure => failure,
        };
        end(handle, status);
        Ok(status == SUCCESS)
    }
}
