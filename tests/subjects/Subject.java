import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import jdk.management.VirtualThreadSchedulerMXBean;

/** `Subject CASE` brings its threads into a known state, prints `ready`, and stays so until its input ends. */
public class Subject {
    interface Task { void run() throws Exception; }

    static final String HOSTILE =
        "<img src=x onerror=alert(1)></script>\"\\\n\u001b[2J\u202e\ud800weft_deadlocked_threads 99";

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        switch (args[0]) {
            case "counts" -> counts();
            case "buffers" -> buffers();
            case "hog" -> hog();
            case "sites" -> start("explorer", () -> explore(new Object(), 10)).join();
            case "storm" -> storm();
            case "wedged" -> wedged();
            case "deadlocks" -> deadlocks();
            case "guests" -> guests();
            case "crowd" -> crowd(Integer.parseInt(args[1]));
            case "containers" -> containers(args[1]);
            case "parallelism" -> parallelism();
            default -> throw new IllegalArgumentException(args[0]);
        }
        System.out.println("ready");
        System.in.read();
        Runtime.getRuntime().halt(0);
    }

    static Runnable unchecked(Task task) {
        return () -> {
            try {
                task.run();
            } catch (Exception failure) {
                throw new AssertionError(failure);
            }
        };
    }

    static Thread start(String name, Task task) {
        return Thread.ofVirtual().name(name).start(unchecked(task));
    }

    static Thread await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
        return thread;
    }

    static ByteBuffer[] held;

    static void buffers() throws Exception {
        try (var file = FileChannel.open(Path.of(System.getProperty("java.home"), "lib", "modules"))) {
            var mapped = file.map(FileChannel.MapMode.READ_ONLY, 10, 500);
            held = new ByteBuffer[] {ByteBuffer.allocateDirect(1000), ByteBuffer.allocateDirect(2000), mapped};
        }
        System.gc();
    }

    static void parkForEver() {
        while (true) LockSupport.park();
    }

    static void nap() throws InterruptedException {
        Thread.sleep(200);
    }

    static void napInMonitor(Object lock) throws InterruptedException {
        synchronized (lock) {
            nap();
        }
    }

    static void parkInMonitor(Object lock) {
        synchronized (lock) {
            parkForEver();
        }
    }

    /** 100 yields and 50 parked threads. Inside monitors, 7 naps and 3 more parked threads. */
    static void counts() throws Exception {
        start("yielder", () -> { for (int i = 0; i < 100; i++) Thread.yield(); }).join();
        for (int i = 0; i < 50; i++) await(start("idler", Subject::parkForEver), Thread.State.WAITING);
        Thread[] nappers = new Thread[7];
        for (int i = 0; i < nappers.length; i++) nappers[i] = start("napper", () -> napInMonitor(new Object()));
        for (Thread napper : nappers) napper.join();
        for (int i = 0; i < 3; i++) await(start(HOSTILE, () -> parkInMonitor(new Object())), Thread.State.WAITING);
    }

    /** A thread starts another, and then keeps the carrier for 100 ms. */
    static void hog() throws Exception {
        Thread victim = Thread.ofVirtual().unstarted(() -> {});
        start("hog", () -> {
            victim.start();
            for (long end = System.nanoTime() + 100_000_000; System.nanoTime() < end; ) Thread.onSpinWait();
        }).join();
        victim.join();
    }

    /** Yields in a monitor with each of 2 to the power of `depth` stacks. */
    static void explore(Object lock, int depth) {
        if (depth == 0) {
            synchronized (lock) {
                Thread.yield();
            }
            return;
        }
        explore(lock, depth - 1);
        explore(lock, depth - 1);
    }

    /** 200,000 yields, far below a frame that holds a monitor. */
    static void storm() throws Exception {
        start("stormer", () -> {
            synchronized (Subject.class) {
                yieldAtDepth(100);
            }
        }).join();
    }

    static void yieldAtDepth(int depth) {
        if (depth > 0) yieldAtDepth(depth - 1);
        else for (int i = 0; i < 200_000; i++) Thread.yield();
    }

    /** Two threads pin for ever, and a third wants a carrier. */
    static void wedged() throws Exception {
        for (int i = 0; i < 2; i++) await(start("wedge", () -> parkInMonitor(new Object())), Thread.State.WAITING);
        start("late", () -> {});
    }

    static class Left {}
    static class Right {}

    static void meet(CountDownLatch meeting) {
        meeting.countDown();
        while (meeting.getCount() > 0) Thread.yield();
    }

    static void lockBoth(Object first, Object second, CountDownLatch meeting) {
        synchronized (first) {
            meet(meeting);
            synchronized (second) {
                throw new AssertionError();
            }
        }
    }

    static final CountDownLatch INITIALIZERS = new CountDownLatch(2);

    static class Hen {
        static { meet(INITIALIZERS); new Egg(); }
    }

    static class Egg {
        static { meet(INITIALIZERS); new Hen(); }
    }

    /** Three cycles of two. Beside them: a thread that queues behind one, and a cycle that a timeout will end. */
    static void deadlocks() throws Exception {
        Object left = new Left(), right = new Right(), monitor = new Object();
        CountDownLatch first = new CountDownLatch(2), second = new CountDownLatch(2), third = new CountDownLatch(2);
        Thread one = start("left first", () -> lockBoth(left, right, first));
        await(start(HOSTILE, () -> lockBoth(right, left, first)), Thread.State.BLOCKED);
        await(one, Thread.State.BLOCKED);
        await(start("bystander", () -> { synchronized (left) { throw new AssertionError(); } }), Thread.State.BLOCKED);

        Lock lock = new ReentrantLock();
        one = start("lock first", () -> { lock.lock(); meet(second); synchronized (monitor) { lock.unlock(); } });
        Runnable other = () -> { synchronized (monitor) { meet(second); lock.lock(); } };
        await(Thread.ofPlatform().name("monitor first").start(other), Thread.State.WAITING);
        await(one, Thread.State.BLOCKED);

        Lock a = new ReentrantLock(), b = new ReentrantLock();
        one = start("patient", () -> { a.lock(); meet(third); b.lock(); });
        Task impatient = () -> { b.lock(); meet(third); a.tryLock(1, TimeUnit.HOURS); };
        await(start("impatient", impatient), Thread.State.TIMED_WAITING);
        await(one, Thread.State.WAITING);

        start("hen", Hen::new);
        start("egg", Egg::new);
    }

    /** Threads with a scheduler of their own: two in a deadlock, one asleep, and one that keeps the only host. */
    static void guests() throws Exception {
        var constructor = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
        constructor.setAccessible(true);
        var builder = (Thread.Builder) constructor.newInstance(Executors.newFixedThreadPool(1, Thread.ofPlatform().name("host").factory()));
        Object left = new Left(), right = new Right();
        CountDownLatch meeting = new CountDownLatch(2), mounted = new CountDownLatch(1);
        Thread one = builder.name("left first").start(() -> lockBoth(left, right, meeting));
        await(builder.name("right first").start(() -> lockBoth(right, left, meeting)), Thread.State.BLOCKED);
        await(one, Thread.State.BLOCKED);
        await(builder.name("sleeper").start(unchecked(() -> Thread.sleep(600_000))), Thread.State.TIMED_WAITING);
        builder.name("reader").start(unchecked(() -> {
            mounted.countDown();
            new ProcessBuilder("cat").start().getInputStream().read();
        }));
        mounted.await();
    }

    /** Three threads spin. Waits until the scheduler's bean shows `mounted` of them running and the rest queued. */
    static void spinThree(VirtualThreadSchedulerMXBean bean, int mounted) throws Exception {
        var stop = new AtomicBoolean();
        var running = new AtomicInteger();
        Thread[] threads = new Thread[3];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = start("spinner", () -> {
                running.incrementAndGet();
                while (!stop.get()) Thread.onSpinWait();
            });
        }
        while (running.get() < mounted || bean.getMountedVirtualThreadCount() < mounted) Thread.sleep(1);
        while (bean.getQueuedVirtualThreadCount() < threads.length - mounted) Thread.sleep(1);
        Thread.sleep(50);
        if (running.get() != mounted) throw new AssertionError(running + " running: " + bean);
        stop.set(true);
        for (Thread thread : threads) thread.join();
    }

    /** With two carriers at first, three at most, and no preemption. */
    static void parallelism() throws Exception {
        var bean = ManagementFactory.getPlatformMXBean(VirtualThreadSchedulerMXBean.class);
        for (int size : new int[] {3, 1, 2, 32767, 3}) {
            // Their timers are on every carrier, and must fire on one that then stands by.
            Thread[] nappers = new Thread[30];
            for (int i = 0; i < nappers.length; i++) nappers[i] = start("napper", Subject::nap);
            bean.setParallelism(size);
            for (Thread napper : nappers) napper.join();
            if (bean.getParallelism() != size) throw new AssertionError(bean);
            spinThree(bean, Math.min(size, 3));
        }
        for (int size : new int[] {-1, 0, 32768}) {
            try {
                bean.setParallelism(size);
                throw new AssertionError(size);
            } catch (IllegalArgumentException expected) {
                if (bean.getParallelism() != 3 || bean.getPoolSize() < 3) throw new AssertionError(bean);
            }
        }
    }

    static void crowd(int size) throws Exception {
        Thread[] threads = new Thread[size];
        for (int i = 0; i < size; i++) threads[i] = start("one of many", Subject::parkForEver);
        for (Thread thread : threads) await(thread, Thread.State.WAITING);
    }

    /** Threads in containers and in each kind of wait, which the JDK then dumps to `file`. */
    static void containers(String file) throws Exception {
        var known = new LinkedBlockingQueue<Thread>();
        Object held = new Left(), signal = new Right();
        var virtual = Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("known-", 0).factory());
        var pooled = Executors.newFixedThreadPool(1, Thread.ofPlatform().name("known-pooled").factory());
        virtual.execute(() -> { known.add(Thread.currentThread()); parkInMonitor(held); });
        await(known.take(), Thread.State.WAITING);
        virtual.execute(() -> { known.add(Thread.currentThread()); parkInMonitor(held); });
        await(known.take(), Thread.State.BLOCKED);
        Task waiter = () -> { known.add(Thread.currentThread()); synchronized (signal) { signal.wait(); } };
        pooled.execute(unchecked(waiter));
        await(known.take(), Thread.State.WAITING);
        // The JDK's own writer throws at most control characters.
        String name = "known-" + HOSTILE.substring(0, HOSTILE.indexOf('\u001b'));
        await(start(name, () -> new CountDownLatch(1).await()), Thread.State.WAITING);
        var diagnostics = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        diagnostics.dumpThreads(file, HotSpotDiagnosticMXBean.ThreadDumpFormat.JSON);
    }
}
