//! The program's own image in memory.

use nix::libc;

/// Unmaps the first segment, where the loader has just read a megabyte of relocations that nothing needs again. The
/// constants beside them fault back in as they are used.
#[cfg(target_pointer_width = "64")]
pub fn release_relocations() {
    // SAFETY: the kernel passes the address and the number of the program headers, which stay mapped.
    let headers = unsafe {
        let (start, count) = (libc::getauxval(libc::AT_PHDR) as usize, libc::getauxval(libc::AT_PHNUM) as usize);
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<libc::Elf64_Phdr>(start), count)
    };
    let find = |kind| headers.iter().find(|header| header.p_type == kind);
    if let (Some(table), Some(first)) =
        (find(libc::PT_PHDR), find(libc::PT_LOAD).filter(|own| own.p_flags == libc::PF_R))
    {
        let start = headers.as_ptr().wrapping_byte_sub((table.p_vaddr - first.p_vaddr) as usize);
        // SAFETY: the pages are the file's, and were never writable, so they come back with the same bytes.
        unsafe { libc::madvise(start.cast_mut().cast(), first.p_filesz as usize, libc::MADV_DONTNEED) };
    }
}

#[cfg(not(target_pointer_width = "64"))]
pub fn release_relocations() {}
