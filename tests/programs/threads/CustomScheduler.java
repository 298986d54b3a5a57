// java: --add-opens java.base/java.lang=ALL-UNNAMED
// Virtual threads on an Executor of the program's own: parking, monitors, waits, sockets, interrupts and stack traces.
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

public class CustomScheduler {
    static final ScopedValue<String> NAME = ScopedValue.newInstance();
    static final ThreadLocal<String> LOCAL = new ThreadLocal<>();

    interface Work { void run() throws Exception; }

    public static void main(String[] args) throws Exception {
        stepped();
        try (ExecutorService one = Executors.newSingleThreadExecutor(); ExecutorService three = Executors.newFixedThreadPool(3)) {
            contended(one);
            contended(three);
            waiting(one);
            sockets(one);
            inherited(one);
        }
    }

    static Thread start(Executor scheduler, Work work) throws Exception {
        var constructor = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
        constructor.setAccessible(true);
        return ((Thread.Builder) constructor.newInstance(scheduler)).name("custom").start(() -> {
            try {
                work.run();
            } catch (Exception e) {
                System.out.println(e);
            }
        });
    }

    static List<String> methods(StackTraceElement[] trace) {
        return Arrays.stream(trace).filter(frame -> frame.getClassName().equals("CustomScheduler")).map(StackTraceElement::getMethodName).toList();
    }

    /** Each step is carried by another thread, while the virtual thread holds a monitor. */
    static void stepped() throws Exception {
        Queue<Runnable> steps = new ConcurrentLinkedQueue<>();
        Object lock = new Object();
        Thread thread = start(steps::add, () -> ScopedValue.where(NAME, "bound").run(() -> {
            LOCAL.set("own");
            synchronized (lock) {
                System.out.println("inside: " + Thread.currentThread().getName() + " " + methods(new Throwable().getStackTrace()));
                System.out.println("own trace: " + methods(Thread.currentThread().getStackTrace()));
                LockSupport.park();
                System.out.println("resumed: " + NAME.get() + " " + LOCAL.get() + " " + Thread.holdsLock(lock));
            }
        }));
        steps.remove().run();
        System.out.println("carrier: " + Thread.currentThread().getName() + " " + NAME.isBound() + " " + LOCAL.get() + " " + Thread.holdsLock(lock));
        System.gc();
        System.out.println(thread.getState() + " " + methods(thread.getStackTrace()));
        LockSupport.unpark(thread);
        Thread.ofPlatform().start(steps.remove()).join();
        System.out.println(thread.getState());
    }

    static void contended(Executor scheduler) throws Exception {
        int[] count = {0};
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            threads.add(start(scheduler, () -> {
                for (int round = 0; round < 50; round++) {
                    synchronized (count) {
                        int seen = count[0];
                        Thread.yield();
                        count[0] = seen + 1;
                    }
                }
            }));
        }
        for (Thread thread : threads) thread.join();
        System.out.println("count: " + count[0]);
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static void waiting(Executor scheduler) throws Exception {
        boolean[] ready = {false};
        Thread waiter = start(scheduler, () -> {
            synchronized (ready) {
                ready.wait(2);
                Thread.sleep(2);
                while (!ready[0]) ready.wait();
                System.out.println("notified");
                ready.wait();
            }
        });
        await(waiter, Thread.State.WAITING);
        start(scheduler, () -> {
            synchronized (ready) {
                ready[0] = true;
                ready.notify();
            }
        }).join();
        await(waiter, Thread.State.WAITING);
        synchronized (ready) {
            waiter.interrupt();
            await(waiter, Thread.State.BLOCKED);
        }
        waiter.join();
    }

    static void sockets(Executor scheduler) throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Thread reader = start(scheduler, () -> {
                try (Socket socket = server.accept()) {
                    System.out.println("read " + socket.getInputStream().read());
                }
            });
            start(scheduler, () -> {
                try (Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
                    Thread.sleep(5);
                    socket.getOutputStream().write(42);
                }
            }).join();
            reader.join();
        }
    }

    static void inherited(Executor scheduler) throws Exception {
        AtomicInteger submitted = new AtomicInteger();
        start(step -> { submitted.incrementAndGet(); scheduler.execute(step); }, () -> {
            int before = submitted.get();
            Thread child = Thread.ofVirtual().start(() -> {});
            System.out.println("a child inherits the scheduler: " + (submitted.get() > before));
            child.join();
        }).join();
    }
}
