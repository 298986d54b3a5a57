// java: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED -Djdk.virtualThreadScheduler.parallelism=32
// javac: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// Every way of waiting at once. No wait that matters has a timeout, so one lost wake-up stops its activity for good.
// `Soak SECONDS` runs for that long, and reports resident memory on stderr.
import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import jdk.internal.vm.Continuation;

public class Soak {
    interface Body { void run() throws Exception; }

    static final int COPIES = 8;
    static final long PATIENCE_SECONDS = 60;

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Map<String, Body> activities = new LinkedHashMap<>();
        activities.put("parks", () -> passTurns(false));
        activities.put("pinned parks", () -> passTurns(true));
        activities.put("timeouts", Soak::timeouts);
        activities.put("interrupts", Soak::interrupts);
        activities.put("monitors", Soak::monitors);
        activities.put("sockets", Soak::sockets);
        activities.put("deep stacks", () -> check(descend(300, new int[] {0}) == 300, "a deep stack lost a frame"));

        long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(args.length > 0 ? Long.parseLong(args[0]) : 1);
        Map<Thread, AtomicLong> roundEnded = new LinkedHashMap<>();
        var rounds = new LongAdder();
        activities.forEach((name, activity) -> {
            for (int copy = 0; copy < COPIES; copy++) {
                var ended = new AtomicLong(System.nanoTime());
                Thread thread = start(copy == 0 ? Thread.ofPlatform() : Thread.ofVirtual(), () -> {
                    do {
                        activity.run();
                        rounds.increment();
                        ended.set(System.nanoTime());
                    } while (System.nanoTime() < end);
                });
                thread.setName(name + " " + copy);
                roundEnded.put(thread, ended);
            }
        });

        for (int tick = 1; roundEnded.keySet().stream().anyMatch(Thread::isAlive); tick++) {
            Thread.sleep(100);
            if (tick % 5 == 0) System.gc();
            if (args.length > 0 && tick % 200 == 0) System.err.println(rounds + " rounds, " + resident());
            roundEnded.forEach((thread, ended) -> check(
                !thread.isAlive() || System.nanoTime() - ended.get() < TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS),
                thread.getName() + " has stopped"));
        }
        System.out.println("every activity ran to its end: " + activities.keySet());
    }

    static String resident() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmRSS")).findAny().get();
    }

    static void check(boolean condition, String otherwise) {
        if (!condition) throw new AssertionError(otherwise);
    }

    static Thread start(Thread.Builder builder, Body body) {
        return builder.start(() -> {
            try { body.run(); } catch (Exception e) { throw new RuntimeException(e); }
        });
    }

    static Thread start(Body body) {
        return start(Thread.ofVirtual(), body);
    }

    static void passTurns(boolean pinned) throws Exception {
        var turn = new AtomicInteger();
        Thread self = Thread.currentThread();
        Thread partner = start(() -> {
            if (pinned) Continuation.pin();
            for (int mine = 1; mine < 100; mine += 2) takeTurn(turn, mine, self);
            if (pinned) Continuation.unpin();
        });
        for (int mine = 0; mine < 100; mine += 2) takeTurn(turn, mine, partner);
        partner.join();
    }

    static void takeTurn(AtomicInteger turn, int mine, Thread other) {
        while (turn.get() != mine) LockSupport.park();
        turn.set(mine + 1);
        LockSupport.unpark(other);
    }

    /** The taker's timeouts race with the items, and each item must arrive once. */
    static void timeouts() throws Exception {
        var queue = new SynchronousQueue<Integer>();
        Thread giver = start(() -> {
            for (int item = 0; item < 20; item++) {
                LockSupport.parkNanos(ThreadLocalRandom.current().nextInt(200_000));
                queue.put(item);
            }
        });
        for (int expected = 0; expected < 20; ) {
            Integer item = queue.poll(100, TimeUnit.MICROSECONDS);
            if (item != null) check(item == expected++, "an item was lost");
        }
        giver.join();
    }

    /** Each interrupt races with the start of a wait that nothing else ends. */
    static void interrupts() throws Exception {
        Object lock = new Object();
        Body[] waits = {
            () -> Thread.sleep(Long.MAX_VALUE),
            () -> { synchronized (lock) { while (true) lock.wait(); } },
            () -> new CountDownLatch(1).await(),
            Thread.currentThread()::join,
        };
        for (Body wait : waits) {
            Thread victim = start(() -> {
                try {
                    wait.run();
                    check(false, "an endless wait ended");
                } catch (InterruptedException expected) {
                    check(!Thread.interrupted(), "an interrupt was delivered twice");
                }
            });
            if (ThreadLocalRandom.current().nextBoolean()) Thread.yield();
            victim.interrupt();
            victim.join();
        }
    }

    static void monitors() throws Exception {
        int players = 4, turns = 100;
        int[] table = {0};
        List<Thread> threads = new ArrayList<>();
        for (int player = 0; player < players; player++) {
            int first = player;
            threads.add(start(() -> {
                for (int mine = first; mine < turns; mine += players) {
                    synchronized (table) {
                        while (table[0] != mine) table.wait();
                        if (mine % 7 == 0) Thread.yield();
                        table[0]++;
                        table.notifyAll();
                    }
                }
            }));
        }
        for (Thread thread : threads) thread.join();
        check(table[0] == turns, "a turn was lost");
    }

    /** Descriptors are opened and closed all the time, so their numbers are reused while events are in flight. */
    static void sockets() throws Exception {
        try (var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Thread echo = start(() -> {
                try (Socket peer = server.accept()) {
                    peer.setTcpNoDelay(true);
                    peer.getInputStream().transferTo(peer.getOutputStream());
                } catch (SocketException reset) {
                    // The client ends with a reset, which leaves no port in TIME_WAIT.
                }
            });
            try (var socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
                socket.setTcpNoDelay(true);
                socket.setSoLinger(true, 0);
                for (int size = 1; size < 20_000; size *= 2) {
                    byte[] message = new byte[size];
                    ThreadLocalRandom.current().nextBytes(message);
                    socket.getOutputStream().write(message);
                    check(Arrays.equals(message, socket.getInputStream().readNBytes(size)), "an echo differs");
                }
            }
            echo.join();
        }
    }

    static int descend(int depth, int[] above) throws InterruptedException {
        if (depth == 0) {
            Thread.sleep(1);
            return 0;
        }
        int[] own = {above[0] + 1};
        return descend(depth - 1, own) + own[0] - above[0];
    }
}
