// java: --add-opens java.base/java.lang=ALL-UNNAMED --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// javac: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// The longest and shortest timeouts, permits, and the states around a notification, on each kind of thread.
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import jdk.internal.vm.Continuation;

public class WaitEdges {
    interface Work { void run() throws Exception; }

    static final Object LOCK = new Object();
    static final Thread MAIN = Thread.currentThread();
    static Thread.Builder builder;
    static boolean pins;
    static volatile boolean arrived;

    /** Runs `work` on the current kind of thread, and `meanwhile` here once that thread is in `state`. */
    static void observe(String name, Work work, Thread.State state, java.util.function.Consumer<Thread> meanwhile) throws Exception {
        arrived = false;
        var outcome = new StringBuilder();
        Thread thread = builder.start(() -> {
            if (pins) Continuation.pin();
            try {
                arrived = true;
                work.run();
                outcome.append("returned");
            } catch (Exception e) {
                outcome.append(e);
            }
            if (pins) Continuation.unpin();
        });
        await(thread, state);
        meanwhile.accept(thread);
        thread.join();
        System.out.println("  " + name + ": " + outcome + ", interrupted " + thread.isInterrupted());
    }

    static void await(Thread thread, Thread.State state) {
        while (!arrived || thread.getState() != state) LockSupport.parkNanos(100_000);
    }

    static void ends(String name, Work work) throws Exception {
        observe(name, work, Thread.State.TERMINATED, _ -> {});
    }

    static void lasts(String name, Work work) throws Exception {
        observe(name, work, Thread.State.TIMED_WAITING, Thread::interrupt);
    }

    static void waitTwiceLocked(long millis) throws InterruptedException {
        synchronized (LOCK) {
            synchronized (LOCK) {
                LOCK.wait(millis);
            }
            LOCK.notify();
        }
    }

    static void timeouts(Thread parked) throws Exception {
        lasts("longest sleep", () -> Thread.sleep(Long.MAX_VALUE, 999_999));
        lasts("longest wait", () -> waitTwiceLocked(Long.MAX_VALUE));
        lasts("longest join", () -> parked.join(Long.MAX_VALUE, 999_999));
        lasts("longest join of a platform thread", () -> MAIN.join(Duration.ofSeconds(Long.MAX_VALUE)));
        lasts("latest deadline", () -> { while (!Thread.currentThread().isInterrupted()) LockSupport.parkUntil(Long.MAX_VALUE); });
        ends("a deadline of now", () -> { for (int i = 0; i < 20; i++) LockSupport.parkUntil(System.currentTimeMillis()); });
        ends("shortest waits", () -> {
            LockSupport.parkNanos(1);
            Thread.sleep(0, 1);
            parked.join(0, 1);
            synchronized (LOCK) { LOCK.wait(0, 1); }
        });
        ends("negative join", () -> parked.join(-1));
        ends("join of a new thread", () -> Thread.ofVirtual().unstarted(() -> {}).join(Duration.ZERO));
        ends("wait without the monitor", LOCK::wait);
        ends("empty sleep when interrupted", () -> { Thread.currentThread().interrupt(); Thread.sleep(0); });
        ends("negative sleep when interrupted", () -> { Thread.currentThread().interrupt(); Thread.sleep(Duration.ofDays(-1)); });
        observe("join of itself", () -> Thread.currentThread().join(), Thread.State.WAITING, Thread::interrupt);
    }

    static void permitsAndNotifications() throws Exception {
        for (Work between : List.<Work>of(Thread::yield, () -> Thread.sleep(1), () -> waitTwiceLocked(1))) {
            ends("a permit is kept", () -> {
                LockSupport.unpark(Thread.currentThread());
                between.run();
                LockSupport.park();
            });
        }
        for (long millis : new long[] {0, 600_000}) {
            Thread.State waiting = millis == 0 ? Thread.State.WAITING : Thread.State.TIMED_WAITING;
            observe("notified, then interrupted", () -> waitTwiceLocked(millis), waiting, thread -> {
                synchronized (LOCK) {
                    LOCK.notify();
                    await(thread, Thread.State.BLOCKED);
                    thread.interrupt();
                }
            });
            observe("interrupted, then notified", () -> waitTwiceLocked(millis), waiting, thread -> {
                synchronized (LOCK) {
                    thread.interrupt();
                    await(thread, Thread.State.BLOCKED);
                    LOCK.notify();
                }
            });
        }
    }

    static void beforeTheStart() throws Exception {
        for (var early : List.<java.util.function.Consumer<Thread>>of(LockSupport::unpark, Thread::interrupt)) {
            Thread thread = Thread.ofVirtual().unstarted(() -> {
                System.out.println("before its start: interrupted " + Thread.interrupted());
                LockSupport.park();
            });
            early.accept(thread);
            thread.start();
            thread.join();
        }
    }

    public static void main(String[] args) throws Exception {
        var custom = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
        custom.setAccessible(true);
        Thread parked = Thread.startVirtualThread(() -> { while (true) LockSupport.park(); });
        beforeTheStart();
        try (ExecutorService pool = Executors.newSingleThreadExecutor()) {
            for (String kind : List.of("platform", "virtual", "pinned virtual", "custom", "pinned custom")) {
                System.out.println(kind);
                pins = kind.startsWith("pinned");
                builder = kind.endsWith("custom") ? (Thread.Builder) custom.newInstance(pool)
                    : kind.endsWith("virtual") ? Thread.ofVirtual() : Thread.ofPlatform();
                timeouts(parked);
                permitsAndNotifications();
            }
        }
    }
}
