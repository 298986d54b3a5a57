//! Accesses to a mapped file beyond its end, or to a part for which the disk has no room.
//!
//! The access cannot throw where it stands. So a scratch page stands in for the file's, the access is run again, and the
//! thread is polled. At its next call, or loop in the interpreter, the file's page is back and it gets `InternalError`.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::execution::frame::HostFrame;
use crate::thread::safepoint::{RemoteContext, Requests};
use crate::{Context, Exception, Step};

/// Enough for one instruction of each of a few threads. A long copy goes through them in turn.
const MOST_STAND_INS: usize = 32;

struct StandIn {
    page: usize,
    /// Where the file's page is mapped meanwhile.
    aside: usize,
}

static STAND_INS: Mutex<VecDeque<StandIn>> = Mutex::new(VecDeque::new());
static HAS_STAND_INS: AtomicBool = AtomicBool::new(false);

fn page_bytes() -> usize {
    // SAFETY: `sysconf` has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl StandIn {
    /// `None` for a private mapping before Linux 5.13.
    fn begin(page: usize) -> Option<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let address = ptr::without_provenance_mut::<c_void>(page);
        // SAFETY: both calls map the page a second time: an old size of zero does so for a shared mapping, and
        // `MREMAP_DONTUNMAP` for a private one. Nothing can be using what it held, which is nothing.
        unsafe {
            let mut aside = libc::mremap(address, 0, page_bytes(), libc::MREMAP_MAYMOVE);
            if aside == libc::MAP_FAILED {
                let keeping = libc::MREMAP_MAYMOVE | libc::MREMAP_DONTUNMAP;
                aside = libc::mremap(address, page_bytes(), page_bytes(), keeping, ptr::null_mut::<c_void>());
            }
            let is_covered = aside != libc::MAP_FAILED
                && libc::mmap(address, page_bytes(), access, flags | libc::MAP_FIXED, -1, 0) == address;
            is_covered.then(|| Self { page, aside: aside.addr() })
        }
    }

    fn end(self) {
        let [page, aside] = [self.page, self.aside].map(ptr::without_provenance_mut::<c_void>);
        // SAFETY: the scratch page is still there, since C code, which could unmap it, runs only after `restore_pages`.
        unsafe { libc::mremap(aside, page_bytes(), page_bytes(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, page) };
    }
}

/// For the handler of the `SIGBUS` that a running thread got for `address`. Returns whether the access can go on.
pub fn survive(cx: &mut Context, address: usize) -> bool {
    let page = address & !(page_bytes() - 1);
    // No thread touches a mapped file while it holds this lock, or malloc's.
    let mut stand_ins = STAND_INS.lock();
    if stand_ins.iter().all(|other| other.page != page) {
        let Some(stand_in) = StandIn::begin(page) else { return false };
        if stand_ins.len() == MOST_STAND_INS {
            stand_ins.pop_front().into_iter().for_each(StandIn::end);
        }
        stand_ins.push_back(stand_in);
        HAS_STAND_INS.store(true, Ordering::Relaxed);
    }
    cx.faulted = Some(cx.thread);
    request_poll(cx);
    true
}

fn request_poll(cx: &mut Context) {
    // SAFETY: it is used at once.
    unsafe { RemoteContext::new(cx) }.request(Requests::FAULT);
}

/// Puts the files' pages back.
#[inline]
pub fn restore_pages() {
    #[cold]
    fn restore() {
        let mut stand_ins = STAND_INS.lock();
        stand_ins.drain(..).for_each(StandIn::end);
        HAS_STAND_INS.store(false, Ordering::Relaxed);
    }
    if HAS_STAND_INS.load(Ordering::Relaxed) {
        restore();
    }
}

/// For a context that has faulted, at a poll or a call: throws the error. `None` if it must wait, as it does in a loop
/// of compiled code, whose polls have no handlers. It does not collect unless it throws.
#[cold]
pub(crate) fn report(cx: &mut Context) -> Option<Step> {
    restore_pages();
    if cx.stack().fp().is_null() || matches!(cx.top_frame(), HostFrame::Preserving) {
        request_poll(cx);
        return None;
    }
    cx.faulted.take().filter(|&thread| ptr::eq(thread, cx.thread))?;
    Some(cx.throw(Exception::Internal, "a fault occurred in an unsafe memory access operation").into())
}
