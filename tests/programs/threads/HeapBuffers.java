// A virtual thread's socket channel on heap buffers: slices, empty and read-only ones, and each way for a stream to end.
import java.io.IOException;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.Arrays;
import java.util.concurrent.*;

public class HeapBuffers {
    static void show(String what, Callable<Object> attempt) {
        try {
            System.out.println(what + ": " + attempt.call());
        } catch (Exception e) {
            System.out.println(what + ": " + e);
        }
    }

    static void transfers(SocketChannel near, SocketChannel far) throws IOException {
        byte[] sent = "0123456789".getBytes(), received = new byte[10];
        ByteBuffer from = ByteBuffer.wrap(sent).slice(2, 7).position(1).limit(5);
        ByteBuffer to = ByteBuffer.wrap(received).slice(3, 6).position(2).limit(5);
        show("slice out", () -> near.write(from) + " " + from);
        show("slice in", () -> far.read(to) + " " + to + " " + Arrays.toString(received));
        show("empty", () -> near.write(from) + " " + far.read(to));
        show("into read-only", () -> far.read(to.clear().asReadOnlyBuffer()));
        show("rest", () -> far.read(to) + " " + to.get(0));
        show("nothing yet", () -> ((SocketChannel) far.configureBlocking(false)).read(to));
        far.configureBlocking(true);
        show("from read-only", () -> near.write(from.position(4).asReadOnlyBuffer()) + " " + far.read(to));
        show("end", () -> near.shutdownOutput() == near ? far.read(to) : null);
    }

    static void failures(SocketChannel near, SocketChannel far) throws IOException {
        near.setOption(StandardSocketOptions.SO_LINGER, 0).close();
        show("reset", () -> far.read(ByteBuffer.allocate(1)));
        show("broken", () -> far.write(ByteBuffer.allocate(1)));
    }

    static Void run() throws IOException {
        try (var server = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            transfers(SocketChannel.open(server.getLocalAddress()), server.accept());
            failures(SocketChannel.open(server.getLocalAddress()), server.accept());
        }
        return null;
    }

    public static void main(String[] args) throws Exception {
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            executor.submit(HeapBuffers::run).get();
        }
    }
}
