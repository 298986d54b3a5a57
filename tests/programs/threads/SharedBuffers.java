// The JDK caches native buffers for each carrier, and assumes that nothing preempts their user. Here many virtual
// threads use those caches at once, each with bytes of its own, through files, paths, pipes, sockets and selectors.
import static java.nio.file.StandardOpenOption.*;

import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

public class SharedBuffers {
    interface Trip { byte[] carry(int thread, byte[] message) throws Exception; }

    static final int THREADS = 24, ROUNDS = 20;

    public static void main(String[] args) throws Exception {
        Path folder = Files.createTempDirectory("buffers");
        run("files", (thread, message) -> {
            try (var file = FileChannel.open(folder.resolve("f" + thread), CREATE_NEW, READ, WRITE, DELETE_ON_CLOSE)) {
                write(file, message);
                return read(file.position(0), message.length);
            }
        });
        run("paths", (thread, message) -> {
            Path link = Files.createSymbolicLink(folder.resolve("l" + thread), Path.of(HexFormat.of().formatHex(message)));
            String target = Files.readSymbolicLink(link).toString();
            Files.delete(link);
            return HexFormat.of().parseHex(target);
        });
        run("selectors", (thread, message) -> {
            Pipe pipe = Pipe.open();
            try (var selector = Selector.open(); var source = pipe.source(); var sink = pipe.sink()) {
                source.configureBlocking(false).register(selector, SelectionKey.OP_READ);
                Thread writer = Thread.startVirtualThread(new FutureTask<>(() -> write(sink, message)));
                while (selector.select() == 0) Thread.yield();
                writer.join();
                return read(source, message.length);
            }
        });
        run("sockets", (thread, message) -> {
            try (var server = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                    var client = SocketChannel.open(server.getLocalAddress());
                    var peer = server.accept()) {
                Thread.startVirtualThread(new FutureTask<>(() -> write(client, message)));
                return read(peer, message.length);
            }
        });
        Files.delete(folder);
    }

    static void run(String name, Trip trip) throws Exception {
        List<Callable<Integer>> tasks = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            int thread = i;
            tasks.add(() -> {
                var random = new Random(thread);
                int intact = 0;
                for (int round = 0; round < ROUNDS; round++) {
                    byte[] message = new byte[2 + random.nextInt(1000)];
                    random.nextBytes(message);
                    if (Arrays.equals(message, trip.carry(thread, message))) intact++;
                }
                return intact;
            });
        }
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            int intact = 0;
            for (Future<Integer> count : executor.invokeAll(tasks)) intact += count.get();
            System.out.println(name + ": " + intact + " of " + THREADS * ROUNDS + " intact");
        }
    }

    /** Heap buffers in pairs go through the temporary direct buffers and the I/O vectors. */
    static ByteBuffer[] halves(byte[] bytes) {
        int half = bytes.length / 2;
        return new ByteBuffer[] {ByteBuffer.wrap(bytes, 0, half), ByteBuffer.wrap(bytes, half, bytes.length - half)};
    }

    static Void write(GatheringByteChannel channel, byte[] message) throws Exception {
        for (ByteBuffer[] halves = halves(message); halves[1].hasRemaining(); ) channel.write(halves);
        return null;
    }

    static byte[] read(ScatteringByteChannel channel, int length) throws Exception {
        byte[] bytes = new byte[length];
        for (ByteBuffer[] halves = halves(bytes); halves[1].hasRemaining() && channel.read(halves) >= 0; ) Thread.yield();
        return bytes;
    }
}
