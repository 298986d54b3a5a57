// java: --enable-preview --add-opens java.base/java.lang=ALL-UNNAMED
// javac: --enable-preview --release 25
// What the JDK's thread dump and `ThreadMXBean` say of virtual threads, with and without a scheduler of their own.
import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.HotSpotDiagnosticMXBean.ThreadDumpFormat;
import java.lang.management.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import java.util.regex.*;

public class ThreadDumps {
    interface Work { void run() throws Exception; }

    static class Gate {
        static synchronized void pass() {}
        static synchronized void hold(Work work) throws Exception { work.run(); }
    }

    static class Bell {}

    static volatile boolean spinning;

    static Thread.Builder on(Executor scheduler) throws Exception {
        var constructor = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
        constructor.setAccessible(true);
        return (Thread.Builder) constructor.newInstance(scheduler);
    }

    static Thread start(Thread.Builder builder, String name, Thread.State state, Work work) throws Exception {
        Thread thread = builder.name("dumped " + name).start(new FutureTask<>(() -> { work.run(); return null; }));
        while (thread.getState() != state || !isInside(thread) && state != Thread.State.RUNNABLE) Thread.sleep(1);
        return thread;
    }

    static boolean isInside(Thread thread) {
        return Arrays.stream(thread.getStackTrace()).anyMatch(frame -> frame.getClassName().startsWith("ThreadDumps"));
    }

    static String dump(ThreadDumpFormat format) throws Exception {
        Path folder = Files.createTempDirectory("dump"), file = folder.resolve("threads");
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpThreads(file.toString(), format);
        String text = Files.readString(file);
        Files.delete(file);
        Files.delete(folder);
        return text;
    }

    /** Each thread's state, locks, and the frames of this program. */
    static void printDumped() throws Exception {
        var threads = new TreeSet<String>();
        for (String thread : dump(ThreadDumpFormat.TEXT_PLAIN).split("\n\n")) {
            if (!thread.contains("\"dumped ")) continue;
            var parts = new ArrayList<String>();
            for (String line : thread.split("\n")) {
                if (line.startsWith("#")) parts.add(line.substring(line.indexOf('"'), line.lastIndexOf(' ')));
                // HotSpot has a thread hold the monitor that it waits on.
                if (line.matches("    - .*<.*") && !line.contains("locked <ThreadDumps$Bell")) parts.add(line.substring(6, line.indexOf('@')));
                if (line.contains("at ThreadDumps") && !line.contains("lambda$")) parts.add(line.substring(7, line.indexOf('(')));
            }
            threads.add(String.join(", ", parts));
        }
        threads.forEach(System.out::println);
    }

    static void listen(Object bell) throws InterruptedException {
        synchronized (bell) {
            while (true) bell.wait(600_000);
        }
    }

    static void waits(Thread.Builder builder) throws Exception {
        var lock = new ReentrantLock();
        lock.lock();
        var threads = List.of(
            start(builder, "holder", Thread.State.WAITING, () -> Gate.hold(lock::lockInterruptibly)),
            start(builder, "entrant", Thread.State.BLOCKED, Gate::pass),
            start(builder, "listener", Thread.State.TIMED_WAITING, () -> listen(new Bell())),
            start(builder, "sleeper", Thread.State.TIMED_WAITING, () -> Thread.sleep(600_000)));
        printDumped();
        threads.forEach(Thread::interrupt);
        for (Thread thread : threads) thread.join();
    }

    static void spin() {
        spinning = true;
        while (spinning) Thread.onSpinWait();
    }

    /** The platform thread that runs a virtual one seems to wait for it, and keeps its own frames and monitors. */
    static void carried() throws Exception {
        var steps = new LinkedBlockingQueue<Runnable>();
        Thread guest = start(on(steps::add), "guest", Thread.State.RUNNABLE, () -> Gate.hold(ThreadDumps::spin));
        printDumped();
        Thread host = Thread.ofPlatform().name("dumped host").start(() -> carry(steps.remove()));
        while (!spinning) Thread.sleep(1);
        printDumped();
        System.out.println("carrier named: " + dump(ThreadDumpFormat.JSON).contains("\"carrier\": \"" + host.threadId() + "\""));
        ThreadMXBean bean = ManagementFactory.getThreadMXBean();
        ThreadInfo[] infos = bean.getThreadInfo(new long[] {host.threadId(), guest.threadId()}, Integer.MAX_VALUE);
        System.out.println(host.getState() + " " + infos[0].getThreadState() + " on " + infos[0].getLockInfo().getClassName() + " of "
            + infos[0].getLockOwnerName() + ", guest " + infos[1]);
        System.out.println(Arrays.stream(infos[0].getStackTrace()).anyMatch(frame -> frame.getMethodName().equals("spin")));
        spinning = false;
        host.join();
    }

    static synchronized void carry(Runnable step) {
        step.run();
    }

    static void scopes() throws Exception {
        var inside = new CountDownLatch(1);
        try (var outer = StructuredTaskScope.open(StructuredTaskScope.Joiner.awaitAll(), it -> it.withName("outer"))) {
            var done = new CountDownLatch(1);
            outer.fork(() -> {
                try (var _ = StructuredTaskScope.open(StructuredTaskScope.Joiner.awaitAll(), it -> it.withName("inner"))) {
                    inside.countDown();
                    done.await();
                }
                return null;
            });
            inside.await();
            Matcher found = Pattern.compile("\"container\": \"(inner|outer)[^\n]*\\s*\"parent\": \"([<\\w>]+)").matcher(dump(ThreadDumpFormat.JSON));
            while (found.find()) System.out.println(found.group(1) + " in " + found.group(2));
            done.countDown();
            outer.join();
        }
    }

    static void descend(int depth) throws InterruptedException {
        if (depth > 0) descend(depth - 1); else new CountDownLatch(1).await();
    }

    static void depths() throws Exception {
        Thread platform = start(Thread.ofPlatform(), "deep", Thread.State.WAITING, () -> descend(1100));
        Thread virtual = start(Thread.ofVirtual(), "deep", Thread.State.WAITING, () -> descend(1100));
        ThreadInfo info = ManagementFactory.getThreadMXBean().getThreadInfo(platform.threadId(), Integer.MAX_VALUE);
        for (var trace : List.of(platform.getStackTrace(), virtual.getStackTrace(), Thread.getAllStackTraces().get(platform), info.getStackTrace())) {
            System.out.println("whole: " + (trace.length > 1100));
        }
        platform.interrupt();
    }

    public static void main(String[] args) throws Exception {
        waits(Thread.ofVirtual());
        try (ExecutorService pool = Executors.newSingleThreadExecutor()) {
            waits(on(pool));
        }
        carried();
        scopes();
        depths();
    }
}
