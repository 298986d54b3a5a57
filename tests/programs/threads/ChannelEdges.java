// java: --add-opens java.base/java.lang=ALL-UNNAMED --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// javac: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// Selectors, channels and full buffers, for a virtual thread that unmounts, is pinned, or has a scheduler of its own.
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.*;
import java.util.concurrent.*;
import jdk.internal.vm.Continuation;

public class ChannelEdges {
    static final SocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    static Thread.Builder builder;
    static boolean pins;

    interface Action { void run(Thread waiter) throws Exception; }

    static void report(String name, Callable<Object> wait, Action onceWaiting) throws Exception {
        var outcome = new FutureTask<>(() -> {
            if (pins) Continuation.pin();
            try {
                return wait.call();
            } catch (Exception e) {
                return e.getClass().getSimpleName();
            } finally {
                if (pins) Continuation.unpin();
            }
        });
        Thread waiter = builder.start(outcome);
        while (waiter.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
        onceWaiting.run(waiter);
        waiter.join();
        System.out.println("  " + name + ": " + outcome.get() + ", interrupted " + waiter.isInterrupted());
    }

    static void selectors() throws Exception {
        Pipe pipe = Pipe.open();
        try (Selector selector = Selector.open(); var source = pipe.source(); var sink = pipe.sink()) {
            source.configureBlocking(false).register(selector, SelectionKey.OP_READ);
            report("select times out", () -> selector.select(2), _ -> {});
            report("select interrupted", selector::select, Thread::interrupt);
            report("early wakeup", () -> selector.wakeup().select(), _ -> {});
            for (int round = 0; round < 2; round++) {
                report("select", () -> selector.select(_ -> {}, 600_000) + " " + source.read(ByteBuffer.allocate(8)), _ -> sink.write(ByteBuffer.allocate(2)));
            }
            report("select closed", selector::select, _ -> selector.close());
        }
    }

    static Object flood(WritableByteChannel channel) throws Exception {
        ByteBuffer bytes = ByteBuffer.allocateDirect(1 << 16);
        while (true) channel.write(bytes.clear());
    }

    static void streams(ServerSocketChannel server) throws Exception {
        for (String end : "scatter timeout input output interrupt adaptor".split(" ")) {
            try (var near = SocketChannel.open(server.getLocalAddress()); var far = server.accept()) {
                near.setOption(StandardSocketOptions.SO_SNDBUF, 4096);
                ByteBuffer[] buffers = {ByteBuffer.allocate(2), ByteBuffer.allocate(2)};
                switch (end) {
                    case "scatter" -> report(end, () -> near.read(buffers), _ -> far.write(ByteBuffer.allocate(3)));
                    case "timeout" -> report(end, () -> { near.socket().setSoTimeout(2); return near.socket().getInputStream().read(); }, _ -> {});
                    case "input" -> report(end, () -> near.read(buffers), _ -> near.shutdownInput());
                    case "output" -> report(end, () -> { try { return flood(near); } catch (ClosedChannelException e) { return near.isOpen(); } }, _ -> near.shutdownOutput());
                    case "interrupt" -> report(end, () -> flood(near), Thread::interrupt);
                    default -> report(end, () -> near.socket().getInputStream().read(), Thread::interrupt);
                }
            }
        }
        report("accept interrupted", server::accept, Thread::interrupt);
    }

    static void others() throws Exception {
        Pipe pipe = Pipe.open();
        report("pipe with no reader", () -> flood(pipe.sink()), _ -> pipe.source().close());
        pipe.sink().close();
        try (var socket = new DatagramSocket(ANY_PORT)) {
            Callable<Object> receive = () -> { socket.receive(new DatagramPacket(new byte[8], 8)); return "received"; };
            socket.setSoTimeout(2);
            report("datagram times out", receive, _ -> {});
            socket.setSoTimeout(0);
            report("datagram closed", receive, _ -> socket.close());
        }
    }

    public static void main(String[] args) throws Exception {
        var custom = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
        custom.setAccessible(true);
        try (ExecutorService pool = Executors.newSingleThreadExecutor()) {
            for (String kind : List.of("virtual", "pinned virtual", "custom", "pinned custom")) {
                System.out.println(kind);
                pins = kind.startsWith("pinned");
                builder = kind.endsWith("custom") ? (Thread.Builder) custom.newInstance(pool) : Thread.ofVirtual();
                selectors();
                streams(ServerSocketChannel.open().bind(ANY_PORT));
                others();
            }
        }
    }
}
