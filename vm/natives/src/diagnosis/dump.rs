//! Every thread, container by container. It keeps a few bytes for each thread, and streams the rest.

use std::io;
use std::iter::successors;

use rustc_hash::FxHashMap;
use weft_runtime::backtrace::{MAX_DEPTH, Position};
use weft_runtime::class::unloading::Hold;
use weft_runtime::execution::held::Held;
use weft_runtime::metrics::DumpSink;
use weft_runtime::metrics::threads::{Container, DumpItem, DumpedThread, HeldMonitor};
use weft_runtime::thread::inspection::identity_of;
use weft_runtime::thread::monitor::identity_hash_in_pause;
use weft_runtime::{Class, Ref, Thread, class_of, known_class, known_field, string};

use super::survey::{CutShort, PATIENCE, Survey};
use super::view::{Narrator, View, identity_string};

const THREAD: &str = "java/lang/Thread";
const SCOPE: &str = "jdk/internal/vm/StackableScope";
const SHARED: &str = "jdk/internal/vm/SharedThreadContainer";
const FLOCK_CONTAINER: &str = "jdk/internal/misc/ThreadFlock$ThreadContainerImpl";
const ROOT_NAME: &str = "<root>";

/// A container as the dump names it, which unlike its address lasts from one pause to the next. `None` is the root.
type Key = Option<(&'static Class, i32)>;

fn key_of(container: Option<Ref>) -> Key {
    container.map(|it| (class_of(it), identity_hash_in_pause(it)))
}

/// `None` for the root.
fn container_of(thread: Ref) -> Option<Ref> {
    let is_root =
        |&container: &Ref| known_class!("jdk/internal/vm/ThreadContainers$RootContainer").is_instance(container);
    known_field!(Ref, THREAD, "container").get(thread).non_null().filter(|it| !is_root(it))
}

fn owner_of(container: Ref) -> Option<Ref> {
    known_field!(Ref, SCOPE, "owner").get(container).non_null()
}

/// As `ThreadContainer.parent`, with `None` for the root.
fn parent_of(container: Ref) -> Option<Ref> {
    let owner = owner_of(container)?;
    let previous = |&scope: &Ref| known_field!(Ref, SCOPE, "previous").get(scope).non_null();
    let mut enclosing = successors(previous(&container), previous);
    enclosing
        .find(|&it| known_class!("jdk/internal/vm/ThreadContainer").is_instance(it))
        .or_else(|| container_of(owner))
}

/// As `ThreadContainer.toString`.
fn name_of(container: Ref) -> String {
    let name = if known_class!(SHARED).is_instance(container) {
        known_field!(Ref, SHARED, "name").get(container)
    } else if known_class!(FLOCK_CONTAINER).is_instance(container) {
        let flock = known_field!(Ref, FLOCK_CONTAINER, "flock").get(container);
        known_field!(Ref, "jdk/internal/misc/ThreadFlock", "name").get(flock)
    } else {
        Ref::NULL
    };
    match name.non_null().map(string::to_rust) {
        Some(name) if name.contains('@') => name,
        Some(name) => format!("{name}/{}", identity_string(container)),
        None => identity_string(container),
    }
}

/// The containers, each after its parent, with the records of their threads.
struct Roll {
    containers: Vec<(Key, Container, Vec<&'static Thread>)>,
    indices: FxHashMap<Key, usize>,
}

impl Roll {
    fn new() -> Self {
        let root = Container { name: ROOT_NAME.into(), parent: None, owner: None };
        Self { containers: vec![(None, root, Vec::new())], indices: FxHashMap::from_iter([(None, 0)]) }
    }

    fn add(&mut self, view: View<'_>) {
        let own = container_of(view.object);
        let lineage = successors(own, |&it| parent_of(it));
        let unknown: Vec<_> = lineage.take_while(|&it| !self.indices.contains_key(&key_of(Some(it)))).collect();
        for container in unknown.into_iter().rev() {
            let key = key_of(Some(container));
            let parent = Some(parent_of(container).map_or(ROOT_NAME.into(), name_of));
            let owner = owner_of(container).map(|owner| identity_of(owner).id);
            self.indices.insert(key, self.containers.len());
            self.containers.push((key, Container { name: name_of(container), parent, owner }, Vec::new()));
        }
        self.containers[self.indices[&key_of(own)]].2.push(view.record);
    }
}

/// The thread, and the stack that is yet to be put into words.
fn capture(view: View<'_>) -> (DumpedThread, Option<Vec<Position>>) {
    let stack: Option<Vec<_>> = view.stack(MAX_DEPTH).map(Iterator::collect);
    let describe = |Held { depth, object }| HeldMonitor { depth, object: object.map(identity_string) };
    let monitors = stack.iter().flat_map(|stack| view.monitors(stack)).map(describe).collect();
    let thread = DumpedThread { member: view.member(), state: view.activity().state, stack: None, monitors };
    (thread, stack.map(|stack| stack.into_iter().map(Position::from).collect()))
}

/// The caller runs no Java. A thread that starts or ends meanwhile may be left out.
pub fn dump(sink: DumpSink<'_>) -> io::Result<()> {
    let (_hold, mut survey) = (Hold::take(), Survey::new(PATIENCE));
    let mut roll = Roll::new();
    if let Err(CutShort) = survey.visit(Thread::all(), |view| roll.add(view)) {
        return sink(DumpItem::CutShort);
    }
    let (mut narrator, mut captured) = (Narrator::default(), Vec::new());
    let indexed = roll.containers.iter().enumerate();
    let mut records = indexed.flat_map(|(index, (.., records))| records.iter().map(move |&it| (index, it))).peekable();
    let mut announced = 0;
    while records.peek().is_some() {
        let advanced = survey.advance(&mut records, |pause, (index, record)| {
            // The record may have passed to another thread since the roll was taken.
            let is_listed = |view: &View<'_>| key_of(container_of(view.object)) == roll.containers[index].0;
            captured.extend(View::of(pause, record).filter(is_listed).map(|view| (index, capture(view))));
        });
        if let Err(CutShort) = advanced {
            return sink(DumpItem::CutShort);
        }
        for (index, (thread, stack)) in captured.drain(..) {
            for (_, container, _) in &roll.containers[announced..=index] {
                sink(DumpItem::Container(container.clone()))?;
            }
            announced = index + 1;
            let stack = stack.map(|stack| narrator.describe(&stack, thread.state));
            sink(DumpItem::Thread(DumpedThread { stack, ..thread }))?;
        }
    }
    Ok(())
}
