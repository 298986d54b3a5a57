//! Asking a `ClassLoader` for a class, as steps, so that a caller that can take a step does not pin.

use weft_classfile::Symbol;
use weft_heap::Ref;

use crate::execution::frame::Saved;
use crate::thread::monitor;
use crate::{
    Class, Context, Loader, Local, Result, Slot, Step, arguments, class_of, known_field, known_method, string,
};

/// A question to a loader, as it lies in a resume frame.
#[derive(Clone, Copy)]
struct Question {
    loader: &'static Loader,
    binary_name: Local,
}

impl Question {
    fn save(self) -> Saved {
        Saved { object: self.binary_name.get(), word: std::ptr::from_ref(self.loader) as u64, ..Saved::NOTHING }
    }

    fn restore(cx: &mut Context, saved: Saved) -> Self {
        // SAFETY: this file's resume frames all come from `save`, and the frame of whoever asks keeps the loader.
        Self { loader: unsafe { &*(saved.word as *const Loader) }, binary_name: cx.local(saved.object) }
    }

    /// A loader that has not registered as parallel capable may count on the VM to lock it.
    fn needs_lock(self) -> bool {
        known_field!(Ref, "java/lang/ClassLoader", "parallelLockMap").get(self.loader.object()).is_null()
    }

    fn unlock(self, cx: &mut Context) {
        if self.needs_lock() {
            monitor::try_exit(cx, self.loader.object().get());
        }
    }

    fn call(self, cx: &mut Context) -> Result<Step> {
        let declared = known_method!("java/lang/ClassLoader", "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;");
        let declared = declared.get(cx)?;
        let load_class = class_of(self.loader.object()).select(cx, declared)?;
        cx.then(answered, self.save())?;
        Ok(cx.call_step(load_class, arguments![self.loader.object(), self.binary_name]))
    }
}

impl Loader {
    /// The step that calls `loadClass`, which the boot loader lacks. It hands the top frame the class that the name now
    /// means, or null if the answer was null or a class of another name.
    pub fn ask(&'static self, cx: &mut Context, binary_name: Local) -> Result<Step> {
        let question = Question { loader: self, binary_name };
        if !question.needs_lock() {
            return question.call(cx);
        }
        cx.then(locked, question.save())?;
        Ok(monitor::enter(cx, self.object().get()))
    }
}

fn locked(cx: &mut Context, saved: Saved, result: Result<Slot>) -> Step {
    if result.is_err() {
        return Step::Throw;
    }
    let question = Question::restore(cx, saved);
    let name = Symbol::existing(&string::internal_name(question.binary_name));
    let step = match name.and_then(|name| question.loader.find_loaded(name)) {
        // The thread that had the lock has loaded it.
        Some(class) => Step::Return(class.mirror().into()),
        None => match question.call(cx) {
            Ok(call) => return call,
            Err(thrown) => thrown.into(),
        },
    };
    question.unlock(cx);
    step
}

fn answered(cx: &mut Context, saved: Saved, answer: Result<Slot>) -> Step {
    let question = Question::restore(cx, saved);
    let name = string::internal_name(question.binary_name);
    let is_right = |class: &&Class| class.name.bytes() == name && class.rom().is_some() && !class.is_hidden;
    let recorded = answer.and_then(|answer| {
        let class = (!answer.reference().is_null()).then(|| Class::from_mirror(answer.reference()));
        class.filter(is_right).map(|class| question.loader.record(cx, class)).transpose()
    });
    question.unlock(cx);
    recorded.map(|class| class.map_or(Ref::NULL, Class::mirror).into()).into()
}
