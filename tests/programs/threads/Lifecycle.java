// java: --add-opens java.base/java.lang=ALL-UNNAMED --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// javac: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;
import jdk.internal.vm.ThreadContainers;

/** How virtual threads start, are joined, are listed and end, on the default scheduler and on a custom one. */
public class Lifecycle {
    static String masked(Thread thread) {
        return thread.toString().replaceAll("\\d+", "N");
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static Thread startGated(AtomicBoolean gate) {
        return Thread.ofVirtual().name("gated").start(() -> { while (!gate.get()) LockSupport.park(); });
    }

    static void joins() throws Exception {
        var gate = new AtomicBoolean();
        Thread target = startGated(gate);
        await(target, Thread.State.WAITING);
        System.out.println(masked(target) + " " + target.join(Duration.ofMillis(5)));
        System.out.println("listed " + ThreadContainers.root().threads().anyMatch(thread -> thread == target)
            + " " + Thread.getAllStackTraces().containsKey(target));
        System.out.println(Arrays.stream(target.getStackTrace()).anyMatch(frame -> frame.getClassName().equals("Lifecycle")));

        System.out.println("hashed by id " + (target.hashCode() == target.threadId()));

        var outcomes = new ConcurrentSkipListMap<Integer, String>();
        var joiners = new ArrayList<Thread>();
        for (int i = 0; i < 6; i++) {
            int index = i;
            joiners.add((i % 2 == 0 ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> {
                try {
                    target.join();
                    outcomes.put(index, target.getState().name());
                } catch (InterruptedException e) {
                    outcomes.put(index, "interrupted");
                }
            }));
            await(joiners.getLast(), Thread.State.WAITING);
        }
        for (int index : new int[] {2, 0, 5}) {
            joiners.get(index).interrupt();
            joiners.get(index).join();
        }
        gate.set(true);
        LockSupport.unpark(target);
        for (Thread joiner : joiners) joiner.join();
        System.out.println(outcomes + " " + masked(target) + " " + target.getStackTrace().length);
        try { target.start(); } catch (IllegalThreadStateException e) { System.out.println(e); }
    }

    static void oneOfManyStartsWins() throws Exception {
        var runs = new AtomicInteger();
        var refusals = new AtomicInteger();
        for (int round = 0; round < 200; round++) {
            Thread thread = Thread.ofVirtual().unstarted(runs::incrementAndGet);
            try (var starters = Executors.newVirtualThreadPerTaskExecutor()) {
                for (int i = 0; i < 3; i++) {
                    starters.execute(() -> {
                        try { thread.start(); } catch (IllegalThreadStateException e) { refusals.incrementAndGet(); }
                    });
                }
            }
            thread.join();
        }
        System.out.println(runs + " runs, " + refusals + " refusals");
    }

    static int descendAndPark(int depth, CountDownLatch arrived, CountDownLatch release) throws InterruptedException {
        if (depth > 0) return descendAndPark(depth - 1, arrived, release) + 1;
        arrived.countDown();
        release.await();
        return 0;
    }

    /** Enough threads that the later ones have their stacks packed. */
    static void aCrowdWakesIntact() throws Exception {
        int count = 12_000;
        CountDownLatch arrived = new CountDownLatch(count), release = new CountDownLatch(1);
        var total = new LongAdder();
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < count; i++) {
                int depth = i % 7;
                threads.submit(() -> {
                    int[] mine = {depth};
                    total.add(descendAndPark(depth, arrived, release) + mine[0]);
                    return null;
                });
            }
            arrived.await();
            System.gc();
            release.countDown();
        }
        System.out.println("crowd " + total);
    }

    static void customScheduler() throws Exception {
        var constructor = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
        constructor.setAccessible(true);
        try (var pool = Executors.newFixedThreadPool(1, Thread.ofPlatform().name("own").factory())) {
            var builder = (Thread.Builder) constructor.newInstance(pool);
            var joined = new CountDownLatch(1);
            Thread thread = builder.start(() -> {
                try {
                    Thread.sleep(2);
                    Thread.yield();
                    System.out.println(masked(Thread.currentThread()));
                    Thread.startVirtualThread(() -> System.out.println(masked(Thread.currentThread()))).join();
                    joined.countDown();
                    Thread.sleep(Duration.ofDays(1));
                } catch (InterruptedException e) {
                    System.out.println("interrupted " + Thread.currentThread().isInterrupted());
                }
            });
            joined.await();
            await(thread, Thread.State.TIMED_WAITING);
            System.out.println(Arrays.stream(thread.getStackTrace()).anyMatch(frame -> frame.getMethodName().equals("sleep")));
            thread.interrupt();
            thread.join();
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.startVirtualThread(() -> System.out.println(masked(Thread.currentThread()))).join();
        joins();
        oneOfManyStartsWins();
        aCrowdWakesIntact();
        // The second crowd gets records whose memory has been given back.
        System.gc();
        aCrowdWakesIntact();
        customScheduler();
    }
}
