//! Initialisation (JVMS 5.5), as steps: an initialiser is one more Java frame, and waiting for one is a suspension.

use std::ptr;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_classfile::{Constant, symbol};
use weft_heap::Ref;
use weft_metrics::Cause;

use super::State;
use crate::execution::frame::Saved;
use crate::thread::Suspension;
use crate::{
    Class, Context, Exception, Global, Local, Result, Slot, Step, Thread, Thrown, arguments, class_of, known_class,
    known_field, known_method, object, string,
};

/// A class that is neither linked only, nor initialised.
enum Progress {
    Running {
        by: &'static Thread,
        waiters: Vec<&'static Thread>,
    },
    /// With the cause for later `NoClassDefFoundError`s, if one could be made.
    Failed(Option<Global>),
}

static IN_PROGRESS: LazyLock<Mutex<FxHashMap<&'static Class, Progress>>> = LazyLock::new(Mutex::default);

pub(super) fn forget_unloaded() {
    IN_PROGRESS.lock().retain(|class, _| !class.is_unloaded());
}

impl Class {
    /// Whether the current thread may use its statics: it is initialised, or this thread is initialising it.
    #[inline]
    pub fn is_usable_by(&'static self, cx: &Context) -> bool {
        match self.state() {
            State::Initialized => true,
            State::Initializing => self.initializing_thread().is_some_and(|by| ptr::eq(by, cx.thread())),
            _ => false,
        }
    }

    pub fn initializing_thread(&'static self) -> Option<&'static Thread> {
        match IN_PROGRESS.lock().get(&self)? {
            Progress::Running { by, .. } => Some(by),
            Progress::Failed(_) => None,
        }
    }
}

fn saved(class: &'static Class) -> Saved {
    Saved { object: class.mirror(), ..Saved::NOTHING }
}

/// The step that initialises `class`. It hands nothing to the top frame once the class is usable.
pub fn initialize(cx: &mut Context, class: &'static Class) -> Step {
    cx.thread().awaits_class.set(false);
    if class.link(cx).is_err() {
        return Step::Throw;
    }
    // Once the class is claimed, the frames that release it must not fail to be pushed.
    if cx.make_room(128).is_err() {
        return Step::Throw;
    }
    let mut in_progress = IN_PROGRESS.lock();
    if class.is_initialized() {
        return Step::CONTINUE;
    }
    match in_progress.get_mut(&class) {
        None => {
            in_progress.insert(class, Progress::Running { by: cx.thread(), waiters: Vec::new() });
            class.set_state(State::Initializing);
            cx.thread().initializations.update(|count| count + 1);
            drop(in_progress);
            let prepared = set_constants(cx, class).map(|()| Slot::VOID);
            next_supertype(cx, saved(class), prepared)
        }
        Some(Progress::Running { by, .. }) if ptr::eq(*by, cx.thread()) => Step::CONTINUE,
        Some(Progress::Running { waiters, .. }) => {
            waiters.push(cx.thread());
            cx.thread().awaits_class.set(true);
            drop(in_progress);
            let again = |cx: &mut Context, saved: Saved, _| initialize(cx, Class::from_mirror(saved.object));
            cx.then(again, saved(class)).map_or(Step::Throw, |()| cx.suspend(Suspension::until_woken(Cause::Wait)))
        }
        Some(Progress::Failed(cause)) => {
            let cause = cause.map_or(Local::NULL, Global::as_local);
            drop(in_progress);
            cx.throw_caused(Exception::NoClassDefFound, format!("Could not initialize class {class}"), cause).into()
        }
    }
}

/// Gives static fields the values of their `ConstantValue` attributes.
fn set_constants(cx: &mut Context, class: &'static Class) -> Result<()> {
    let Some(rom) = class.rom() else { return Ok(()) };
    for field in class.fields().iter().filter(|field| field.is_static()) {
        let value = match field.rom.constant_value().map(|index| rom.constant(index)) {
            Some(Constant::Integer(value)) => Slot::of(value),
            Some(Constant::Float(value)) => Slot::of(value),
            Some(Constant::Long(value)) => Slot::of(value),
            Some(Constant::Double(value)) => Slot::of(value),
            Some(Constant::String(text)) => string::literal(cx, text)?.into(),
            _ => continue,
        };
        object::write_field(cx, class.mirror(), field, value);
    }
    Ok(())
}

/// The superclass, and then each superinterface that has a method with code, parents first.
fn supertypes_to_initialize(class: &'static Class) -> Vec<&'static Class> {
    fn add_interfaces(of: &'static Class, seen: &mut Vec<&'static Class>) {
        for &interface in of.interfaces {
            if !seen.contains(&interface) {
                add_interfaces(interface, seen);
                seen.push(interface);
            }
        }
    }
    let mut interfaces = Vec::new();
    if !class.is_interface() {
        add_interfaces(class, &mut interfaces);
    }
    interfaces.retain(|it| it.methods().iter().any(|method| !method.is_abstract() && !method.is_static()));
    class.superclass.filter(|_| !class.is_interface()).into_iter().chain(interfaces).collect()
}

/// Initialises the first supertype that is not yet usable, or else runs the class's own initialiser.
fn next_supertype(cx: &mut Context, state: Saved, result: Result<Slot>) -> Step {
    let class = Class::from_mirror(state.object);
    if result.is_err() {
        return fail(cx, class, false);
    }
    let supertype = supertypes_to_initialize(class).into_iter().find(|supertype| !supertype.is_usable_by(cx));
    if let Some(supertype) = supertype {
        // The driver takes the next step, so that a deep hierarchy does not nest on the carrier's stack.
        let begin = |cx: &mut Context, state: Saved, _| initialize(cx, Class::from_mirror(state.object));
        return match cx.then(next_supertype, state) {
            Ok(()) => cx.then(begin, saved(supertype)).map(|()| Slot::VOID).into(),
            Err(Thrown) => fail(cx, class, false),
        };
    }
    match class.declared_method(symbol!("<clinit>"), symbol!("()V")).filter(|method| method.is_static()) {
        None => finish(cx, state, Ok(Slot::VOID)),
        Some(initializer) => match cx.then(finish, state) {
            Ok(()) => Step::Call(initializer),
            Err(Thrown) => fail(cx, class, false),
        },
    }
}

fn finish(cx: &mut Context, state: Saved, result: Result<Slot>) -> Step {
    let class = Class::from_mirror(state.object);
    if result.is_err() {
        return fail(cx, class, true);
    }
    settle(cx, class, None);
    Step::CONTINUE
}

/// Marks the class as erroneous. With `wrap`, an exception that is no `Error` becomes one.
fn fail(cx: &mut Context, class: &'static Class, wrap: bool) -> Step {
    let exception = cx.catch();
    let cause = describe_failure(cx, exception).inspect_err(|_| _ = cx.take_exception()).ok();
    settle(cx, class, Some(Progress::Failed(cause.map(|cause| class.cohort.handles.add(cause)))));
    if wrap && !class_of(exception).is_subtype_of(known_class!("java/lang/Error").get()) {
        let constructor = known_method!("java/lang/ExceptionInInitializerError", "<init>", "(Ljava/lang/Throwable;)V");
        return match constructor.get(cx).and_then(|constructor| cx.construct(constructor, arguments![exception])) {
            Ok(error) => cx.throw_object(error).into(),
            Err(Thrown) => Step::Throw,
        };
    }
    cx.throw_object(exception).into()
}

/// An error that tells of `exception` and has its stack trace, but keeps none of its objects alive.
fn describe_failure(cx: &mut Context, exception: Local) -> Result<Local> {
    let text = |string: Ref| (!string.is_null()).then(|| string::to_rust(string));
    let message = text(known_field!(Ref, "java/lang/Throwable", "detailMessage").get(exception));
    let message = message.map(|message| format!(": {message}")).unwrap_or_default();
    let thread = cx.thread_object();
    let thread = (!thread.is_null()).then(|| text(known_field!(Ref, "java/lang/Thread", "name").get(thread)));
    let thread = thread.flatten().unwrap_or_default();
    let message = format!("Exception {}{message} [in thread \"{thread}\"]", class_of(exception));
    let error = cx.new_exception(Exception::ExceptionInInitializer, Some(&message))?;
    crate::backtrace::copy(cx, exception, error);
    Ok(error)
}

/// Ends the initialisation, well if there is no `failure`, and wakes those who wait for it.
fn settle(cx: &mut Context, class: &'static Class, failure: Option<Progress>) {
    cx.thread().initializations.update(|count| count - 1);
    let mut in_progress = IN_PROGRESS.lock();
    class.set_state(if failure.is_some() { State::Failed } else { State::Initialized });
    let running = match failure {
        Some(failure) => in_progress.insert(class, failure),
        None => in_progress.remove(&class),
    };
    drop(in_progress);
    if let Some(Progress::Running { waiters, .. }) = running {
        waiters.into_iter().for_each(|waiter| cx.wake(waiter));
    }
}
