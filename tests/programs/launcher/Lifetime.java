import java.io.FileInputStream;
import java.io.IOException;
import java.lang.foreign.*;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.concurrent.*;

/** Things that happen to a process: `Lifetime CASE`. */
public class Lifetime {
    static int depth;

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "signal" -> {
                addHook();
                new ProcessBuilder("sh", "-c", "kill -" + args[1] + " " + ProcessHandle.current().pid()).start();
                Thread.currentThread().join();
            }
            case "exit" -> {
                addHook();
                Thread.startVirtualThread(() -> System.exit(7)).join();
            }
            case "child" -> {
                Process child = new ProcessBuilder("sh", "-c", "read word; echo echoed $word; kill -PIPE $$").start();
                try (var input = child.outputWriter()) {
                    input.write("é\n");
                }
                child.getInputStream().transferTo(System.out);
                System.out.println("status " + child.waitFor());
            }
            case "streams" -> {
                String line = IO.readln();
                while (!System.out.checkError()) System.out.println(line);
                System.err.println("stdout is closed");
            }
            case "descriptors" -> {
                connect();
                System.out.println(useUpDescriptors());
                connect();
            }
            case "heap" -> {
                for (int size : new int[] {1, 1_000, 1_000_000}) System.out.println(fillHeap(size));
            }
            case "stack" -> {
                try {
                    recurse();
                } catch (StackOverflowError e) {
                    System.out.println(depth);
                }
            }
            case "mappings" -> {
                try (var mappings = new FileInputStream("/proc/self/maps")) {
                    mappings.transferTo(System.out);
                }
            }
            case "threads" -> {
                connect();
                System.out.println(withNoThreadToSpare(Lifetime::sleepAndCollect));
                connect();
                Thread.ofPlatform().start(() -> System.out.println("started")).join();
            }
            case "carriers" -> {
                withNoThreadToSpare(Lifetime::startFirstThreads);
                Thread.startVirtualThread(() -> System.out.println("started")).join();
                withNoThreadToSpare(Lifetime::shareOneCarrier);
            }
            case "crash" -> Thread.ofVirtual().name("reckless").start(() -> crash(args[1], Long.parseLong(args[2]))).join();
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    static void addHook() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook ran")));
    }

    static void connect() throws Exception {
        try (var listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            var accepted = new FutureTask<>(listener::accept);
            Thread.startVirtualThread(accepted);
            new Socket(listener.getInetAddress(), listener.getLocalPort()).close();
            accepted.get().close();
            System.out.println("connected");
        }
    }

    static String useUpDescriptors() throws IOException {
        var open = new ArrayList<SocketChannel>();
        try {
            while (true) open.add(SocketChannel.open());
        } catch (IOException e) {
            for (var channel : open) channel.close();
            return e.getMessage();
        }
    }

    interface Work { void run() throws Exception; }

    static String withNoThreadToSpare(Work work) throws Exception {
        var release = new CountDownLatch(1);
        var started = new ArrayList<Thread>();
        try {
            while (started.size() < 1000) started.add(Thread.ofPlatform().start(new FutureTask<>(() -> release.await(1, TimeUnit.DAYS))));
            return "no limit";
        } catch (OutOfMemoryError e) {
            work.run();
            return e.getMessage().split(":")[0];
        } finally {
            release.countDown();
            for (Thread thread : started) thread.join();
        }
    }

    /** With a carrier running, virtual threads, their timers and the collector need no new OS thread. */
    static void sleepAndCollect() throws Exception {
        var sleeper = new FutureTask<>(() -> new CountDownLatch(1).await(1, TimeUnit.MILLISECONDS));
        Thread.startVirtualThread(sleeper);
        sleeper.get();
        System.gc();
    }

    static void startFirstThreads() throws Exception {
        Thread thread = Thread.ofVirtual().unstarted(() -> {});
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Work start : new Work[] {thread::start, () -> executor.execute(() -> {})}) {
                try {
                    start.run();
                } catch (OutOfMemoryError e) {
                    System.out.println(e.getMessage().split(":")[0]);
                }
            }
        }
        System.out.println(thread.getState());
    }

    /** Each burst asks for the carriers that have yet to be started. */
    static void shareOneCarrier() throws Exception {
        for (int burst = 0; burst < 20; burst++) {
            try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
                for (int i = 0; i < 50; i++) executor.submit(() -> new CountDownLatch(1).await(1, TimeUnit.MILLISECONDS));
            }
            Thread.sleep(2);
        }
        System.out.println("shared");
    }

    /** Calls a function of libc with a bad pointer. */
    static synchronized void crash(String function, long pointer) {
        Linker linker = Linker.nativeLinker();
        var type = FunctionDescriptor.ofVoid(ValueLayout.JAVA_LONG);
        try {
            linker.downcallHandle(linker.defaultLookup().findOrThrow(function), type).invokeExact(pointer);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static String fillHeap(int size) {
        Object[] newest = null;
        try {
            while (true) {
                var next = new Object[size];
                next[0] = newest;
                newest = next;
            }
        } catch (OutOfMemoryError e) {
            newest = null;
            return e.getMessage();
        }
    }

    static void recurse() {
        depth++;
        recurse();
    }
}
