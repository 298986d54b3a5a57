// java: --enable-preview
// javac: --enable-preview --release 25
// What a virtual thread takes from the thread that makes it, what it lets go of when it ends, and starts that fail.
import java.lang.ref.WeakReference;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

public class Inheritance {
    static final InheritableThreadLocal<String> INHERITED = new InheritableThreadLocal<>();
    static final ThreadLocal<Object> LOCAL = new ThreadLocal<>();
    static final ScopedValue<String> BOUND = ScopedValue.newInstance();

    static void attempt(String name, Runnable action) {
        try {
            action.run();
            System.out.println(name + ": allowed");
        } catch (RuntimeException e) {
            System.out.println(name + ": " + e);
        }
    }

    static void describe(Thread.Builder builder) {
        Thread thread = builder.start(() -> {
            Thread self = Thread.currentThread();
            ClassLoader loader = self.getContextClassLoader();
            System.out.println("'" + self.getName() + "' in " + self.getThreadGroup().getName() + ", daemon " + self.isDaemon() + ", priority "
                + self.getPriority() + ", loader " + (loader == null ? null : loader.getName()) + ", local " + INHERITED.get());
        });
        while (thread.isAlive()) Thread.yield();
    }

    static void describeChildren() {
        describe(Thread.ofVirtual());
        describe(Thread.ofVirtual().inheritInheritableThreadLocals(false));
        describe(Thread.ofPlatform().name("platform"));
    }

    static void parents() throws Exception {
        Thread.ofVirtual().name("parent").start(() -> {
            Thread self = Thread.currentThread();
            self.setContextClassLoader(new ClassLoader("own", null) {});
            describeChildren();
            INHERITED.set("passed on");
            self.setContextClassLoader(null);
            describeChildren();
            self.run();
            attempt("daemon while alive", () -> self.setDaemon(true));
            attempt("no daemon", () -> self.setDaemon(false));
            ThreadGroup group = self.getThreadGroup();
            group.setMaxPriority(Thread.MIN_PRIORITY);
            System.out.println(group + " under " + group.getParent().getName() + ", handler " + (self.getUncaughtExceptionHandler() == group)
                + ", listed " + Arrays.asList(listed(group)).contains(self));
        }).join();
        Thread overriding = new Thread(() -> describe(Thread.ofVirtual())) {
            @Override public ClassLoader getContextClassLoader() { return ClassLoader.getPlatformClassLoader(); }
        };
        overriding.start();
        overriding.join();
    }

    static Thread[] listed(ThreadGroup group) {
        Thread[] threads = new Thread[64];
        group.enumerate(threads);
        return threads;
    }

    static void beforeAndAfter() throws Exception {
        Thread thread = Thread.ofVirtual().unstarted(() -> {
            LockSupport.park();
            System.out.println("interrupted before its start: " + Thread.currentThread().isInterrupted());
        });
        thread.run();
        thread.interrupt();
        thread.join();
        thread.start();
        thread.join();
        thread.setName("late");
        thread.setDaemon(true);
        LockSupport.unpark(thread);
        System.out.println(thread.getName() + " " + thread.isInterrupted() + " " + thread.getUncaughtExceptionHandler());
        Thread failing = Thread.ofVirtual().uncaughtExceptionHandler((t, e) -> {
            System.out.println("handled while " + t.getState());
            throw new IllegalStateException();
        }).start(() -> { throw new ArithmeticException(); });
        failing.join();
    }

    static void awaitCollection(String name, WeakReference<?> reference) throws InterruptedException {
        for (System.gc(); !reference.refersTo(null); System.gc()) Thread.sleep(1);
        System.out.println(name + " is collected");
    }

    static void collection() throws Exception {
        var local = new CompletableFuture<WeakReference<Object>>();
        Thread[] kept = {Thread.startVirtualThread(() -> {
            LOCAL.set(new Object());
            local.complete(new WeakReference<>(LOCAL.get()));
        })};
        awaitCollection("an ended thread's local", local.get());
        var ended = new WeakReference<>(kept[0]);
        kept[0] = null;
        awaitCollection("an ended thread", ended);
        awaitCollection("a new thread", new WeakReference<>(Thread.ofVirtual().unstarted(() -> {})));
        var parked = new WeakReference<>(Thread.startVirtualThread(() -> { while (true) LockSupport.park(); }));
        System.gc();
        System.out.println("a parked thread stays: " + !parked.refersTo(null));
    }

    static void brokenStructure() throws Exception {
        var made = new ArrayList<Thread>();
        ThreadFactory factory = task -> {
            made.add(Thread.ofVirtual().unstarted(task));
            return made.getLast();
        };
        try (var scope = StructuredTaskScope.open(StructuredTaskScope.Joiner.awaitAll(), it -> it.withThreadFactory(factory))) {
            ScopedValue.where(BOUND, "later").run(() -> attempt("fork under a later binding", () -> scope.fork(() -> 1)));
            System.out.println(made.getLast().getState());
            attempt("a second start", made.getLast()::start);
            scope.join();
        }
        attempt("a scope left open", () -> ScopedValue.where(BOUND, "brief").run(StructuredTaskScope::open));
        Thread.startVirtualThread(() -> StructuredTaskScope.open().fork(() -> {
            try {
                Thread.sleep(1);
            } finally {
                System.out.println("its owner's end waits for a subtask");
            }
            return null;
        })).join();
    }

    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(Thread.ofVirtual().unstarted(() -> System.out.println("a virtual hook runs")));
        parents();
        beforeAndAfter();
        collection();
        brokenStructure();
    }
}
