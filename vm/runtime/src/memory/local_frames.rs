//! The frames in which C code holds local handles. C frames pin their thread, so these belong to the OS thread.

use weft_heap::Ref;

use super::handle::{Local, Locals, Mark};

struct Frame {
    mark: Mark,
    /// Where its part of `LocalFrames::deleted` starts.
    first_deleted: usize,
    /// Made by `PushLocalFrame`, and not by a call of a native method.
    is_explicit: bool,
}

#[derive(Default)]
pub struct LocalFrames {
    frames: Vec<Frame>,
    /// Handles to use again, so that a long loop that deletes its references takes no more room as it goes.
    deleted: Vec<Local>,
}

impl LocalFrames {
    /// Returns the new frame's depth.
    #[inline]
    pub fn push(&mut self, locals: &Locals, is_explicit: bool) -> usize {
        self.frames.push(Frame { mark: locals.mark(), first_deleted: self.deleted.len(), is_explicit });
        self.frames.len() - 1
    }

    /// Ends the frame at `depth`, and those above it.
    #[inline]
    pub fn pop_to(&mut self, locals: &mut Locals, depth: usize) {
        locals.release(self.frames[depth].mark);
        self.deleted.truncate(self.frames[depth].first_deleted);
        self.frames.truncate(depth);
    }

    /// Ends the top frame, if it is an explicit one.
    pub fn pop_explicit(&mut self, locals: &mut Locals) {
        if self.frames.last().is_some_and(|frame| frame.is_explicit) {
            self.pop_to(locals, self.frames.len() - 1);
        }
    }

    /// A handle that lasts as long as the top frame.
    #[inline]
    pub fn new_local(&mut self, locals: &mut Locals, object: Ref) -> Local {
        let has_spare = self.deleted.len() > self.frames.last().map_or(0, |frame| frame.first_deleted);
        let Some(handle) = self.deleted.pop_if(|_| has_spare && !object.is_null()) else { return locals.push(object) };
        // SAFETY: a deleted slot stays a root until its frame ends.
        unsafe { handle.slot().write(object) };
        handle
    }

    /// # Safety
    /// The handle belongs to one of these frames, and is not used again.
    pub unsafe fn delete(&mut self, handle: Local) {
        if !handle.is_null() {
            // SAFETY: the caller's promise.
            unsafe { handle.slot().write(Ref::NULL) };
            self.deleted.push(handle);
        }
    }
}
