//! Grows the arrays that a large map reads at random, so that they end up in huge pages.

#![allow(unsafe_code)]

const HUGE_PAGE: usize = 2 << 20;

/// Like `Vec::reserve`, but a large array moves to huge pages, where the system has them.
///
/// With a million keys in small pages, nearly every read first has to walk the page tables.
#[inline]
pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        grow(items, more);
    }
}

#[cold]
fn grow<T>(items: &mut Vec<T>, more: usize) {
    let capacity = items.len().saturating_add(more).max(items.len().saturating_mul(2));
    if capacity.saturating_mul(size_of::<T>()) < 2 * HUGE_PAGE {
        return items.reserve(more);
    }
    // The advice only helps pages that have not been touched yet, so the items move to a new allocation
    // after it has been given.
    let mut larger = Vec::with_capacity(capacity);
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        let room = larger.spare_capacity_mut();
        let (start, bytes) = (room.as_mut_ptr().cast::<u8>(), size_of_val(room));
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
        let (start, len) = (start.wrapping_add(skipped), (bytes - skipped) / HUGE_PAGE * HUGE_PAGE);
        // SAFETY: the range is within the vector's own memory, and this advice changes no contents.
        // Nothing but speed is lost if it is refused.
        let _ =
            unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxHugepage) };
    }
    larger.append(items);
    *items = larger;
}
