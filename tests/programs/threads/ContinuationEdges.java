// java: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// javac: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// Continuation at its edges: walks of nested scopes, pins, hooks, overflow, and many that are suspended or abandoned.
import java.lang.ref.WeakReference;
import java.util.*;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

public class ContinuationEdges {
    static final ContinuationScope OUTER = new ContinuationScope("outer");
    static final ContinuationScope INNER = new ContinuationScope("inner");

    static class Chatty extends Continuation {
        Chatty(ContinuationScope scope, Runnable body) { super(scope, body); }
        @Override protected void onPinned(Pinned reason) { System.out.println("  " + getScope() + " pinned: " + reason); }
        @Override protected void onContinue() { System.out.println("  " + getScope() + " continues"); }
    }

    static class Initializing {
        static final boolean YIELDED = Continuation.yield(OUTER);
    }

    static void bindingAcrossAYield() {
        var continuation = new Continuation(OUTER, () -> ScopedValue.where(DEPTH, 1).run(() -> Continuation.yield(OUTER)));
        while (!continuation.isDone()) {
            continuation.run();
            System.out.println("outside: " + DEPTH.orElse(0));
        }
    }

    public static void main(String[] args) throws Exception {
        nested();
        pinnedOutside();
        new Chatty(OUTER, () -> System.out.println("yield in an initializer: " + Initializing.YIELDED)).run();
        holdingMonitor();
        overflowing();
        bindingsAfterOverflow();
        bindingAcrossAYield();
        many();
        abandoned();
        new Continuation(OUTER, () -> new Continuation(INNER, () -> {
            String kept = "kept" + args.length;
            for (int i = 0; i < 3; i++) System.gc();
            System.out.println("running with no other reference: " + kept + ", " + Arrays.stream(new Throwable().getStackTrace())
                    .filter(frame -> frame.getMethodName().equals("run")).count() + " runs");
        }).run()).run();
        Thread.ofVirtual().start(ContinuationEdges::inVirtualThread).join();
    }

    static void nested() {
        Continuation[] inner = new Continuation[1];
        Continuation outer = new Chatty(OUTER, () -> {
            inner[0] = new Chatty(INNER, () -> {
                System.out.println("current: " + (Continuation.getCurrentContinuation(INNER) == inner[0]) + ", parent: "
                        + (inner[0].getParent() == Continuation.getCurrentContinuation(OUTER)));
                attempt("run inside itself", inner[0]::run);
                dig(70, OUTER);
            });
            inner[0].run();
        });
        System.out.println("before: " + methods(outer));
        outer.run();
        System.gc();
        System.out.println("outer: " + methods(outer));
        System.out.println("inner: " + methods(inner[0]));
        System.out.println("current outside: " + Continuation.getCurrentContinuation(OUTER));
        outer.run();
        System.out.println("done: " + outer.isDone() + " " + inner[0].isDone() + ", parent: " + inner[0].getParent());
    }

    static void dig(int depth, ContinuationScope scope) {
        if (depth == 0) Continuation.yield(scope); else dig(depth - 1, scope);
    }

    static Map<String, Integer> methods(Continuation continuation) {
        Map<String, Integer> counts = new LinkedHashMap<>();
        for (StackTraceElement frame : continuation.getStackTrace()) {
            if (frame.getClassName().equals("ContinuationEdges")) counts.merge(frame.getMethodName(), 1, Integer::sum);
        }
        return counts;
    }

    static void pinnedOutside() {
        new Chatty(OUTER, () -> {
            Continuation.pin();
            Continuation inner = new Chatty(INNER, () -> {
                System.out.println("outer scope: " + Continuation.yield(OUTER));
                System.out.println("inner scope: " + Continuation.yield(INNER));
            });
            inner.run();
            inner.run();
            Continuation.unpin();
        }).run();
    }

    static void holdingMonitor() {
        Object lock = new Object();
        Continuation holder = new Continuation(OUTER, () -> {
            synchronized (lock) {
                System.out.println("yield with a monitor: " + Continuation.yield(OUTER) + ", held: " + Thread.holdsLock(lock));
            }
        });
        holder.run();
        holder.run();
        System.out.println("held at the end: " + Thread.holdsLock(lock));
    }

    static int overflow() { return overflow() + 1; }

    static void overflowing() {
        Continuation continuation = new Continuation(OUTER, () -> {
            attempt("overflow inside", ContinuationEdges::overflow);
            Continuation.yield(OUTER);
            overflow();
        });
        continuation.run();
        attempt("overflow passed on", continuation::run);
        System.out.println("done: " + continuation.isDone());
    }

    static final ScopedValue<Integer> DEPTH = ScopedValue.newInstance();
    static int wrongBindings;

    static void bindDeeper(int depth) {
        try {
            ScopedValue.where(DEPTH, depth + 1).run(() -> bindDeeper(DEPTH.get()));
        } catch (StackOverflowError e) {
            if (DEPTH.get() != depth) wrongBindings++;
        }
    }

    static void bindingsAfterOverflow() {
        ScopedValue.where(DEPTH, 0).run(() -> {
            DEPTH.get();
            bindDeeper(0);
            System.out.println("bound after an overflow: " + DEPTH.get() + ", wrong on the way: " + wrongBindings);
        });
        System.out.println("bound outside: " + DEPTH.isBound());
    }

    static void many() {
        long[] total = {0};
        List<Continuation> all = new ArrayList<>();
        for (int i = 0; i < 5000; i++) {
            int id = i;
            all.add(new Continuation(OUTER, () -> {
                String kept = "n" + id;
                for (int round = 0; round < 3; round++) {
                    dig(id % 7, OUTER);
                    total[0] += Integer.parseInt(kept.substring(1));
                }
            }));
        }
        for (int round = 0; round < 4; round++) {
            all.forEach(Continuation::run);
            if (round == 1) System.gc();
        }
        System.out.println("many: " + total[0] + " " + all.stream().allMatch(Continuation::isDone));
    }

    static void abandoned() {
        List<WeakReference<Object>> seen = new ArrayList<>();
        Continuation[] holder = {new Continuation(OUTER, () -> {
            Object local = new Object();
            seen.add(new WeakReference<>(local));
            Continuation.yield(OUTER);
            System.out.println(local);
        })};
        holder[0].run();
        System.gc();
        System.out.println("kept while suspended: " + !seen.getFirst().refersTo(null));
        holder[0] = null;
        System.gc();
        System.out.println("freed when abandoned: " + seen.getFirst().refersTo(null));
    }

    static void inVirtualThread() {
        Continuation generator = new Continuation(INNER, () -> {
            for (int step = 0; step < 2; step++) {
                Thread.yield();
                java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
                System.out.println("virtual step " + step + ": " + Thread.currentThread().isVirtual());
                Continuation.yield(INNER);
            }
        });
        while (!generator.isDone()) generator.run();
    }

    static void attempt(String label, Runnable action) {
        try {
            action.run();
            System.out.println(label + ": ok");
        } catch (RuntimeException | StackOverflowError e) {
            System.out.println(label + ": " + e.getClass().getSimpleName());
        }
    }
}
