import java.io.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.concurrent.*;

/** A virtual thread that waits for a descriptor, and each way in which that wait can end. */
public class SocketEdges {
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    interface Action { void run(Thread waiter) throws Exception; }

    /** Prints what `wait` gives once `action` has been done to it. */
    static void whileWaiting(String name, Callable<Object> wait, Action action) throws Exception {
        var outcome = new FutureTask<>(wait);
        Thread waiter = Thread.startVirtualThread(outcome);
        while (waiter.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
        action.run(waiter);
        try {
            System.out.println(name + ": " + outcome.get());
        } catch (ExecutionException e) {
            System.out.println(name + ": " + e.getCause());
        }
    }

    static void streams(ServerSocket server) throws Exception {
        for (String end : "data close shutdown interrupt reset urgent timeout full".split(" ")) {
            try (Socket near = new Socket(LOOPBACK, server.getLocalPort()); Socket far = server.accept()) {
                InputStream in = near.getInputStream();
                OutputStream out = far.getOutputStream();
                switch (end) {
                    case "data" -> whileWaiting(end, () -> new String(in.readAllBytes()), t -> { out.write("last words".getBytes()); far.close(); });
                    case "close" -> whileWaiting(end, in::read, t -> near.close());
                    case "shutdown" -> whileWaiting(end, in::read, t -> near.shutdownInput());
                    case "interrupt" -> whileWaiting(end, in::read, Thread::interrupt);
                    case "reset" -> whileWaiting(end, in::read, t -> { far.setSoLinger(true, 0); far.close(); });
                    case "urgent" -> whileWaiting(end, () -> new String(in.readNBytes(4)), t -> {
                        far.setTcpNoDelay(true);
                        out.write("ab".getBytes());
                        far.sendUrgentData('!');
                        out.write("cd".getBytes());
                    });
                    case "timeout" -> whileWaiting(end, () -> { near.setSoTimeout(20); return in.read(); }, t -> {});
                    default -> whileWaiting(end, () -> { out.write(new byte[32 << 20]); return "written"; }, t -> in.skipNBytes(32 << 20));
                }
            }
        }
    }

    static void channels() throws Exception {
        // Each round gets the descriptor numbers of the one before.
        for (int round = 0; round < 2; round++) {
            Pipe pipe = Pipe.open();
            whileWaiting("pipe", () -> pipe.source().read(ByteBuffer.allocate(8)), t -> pipe.sink().write(ByteBuffer.allocate(3)));
            whileWaiting("pipe close", () -> pipe.source().read(ByteBuffer.allocate(8)), t -> pipe.source().close());
            pipe.sink().close();

            try (Selector selector = Selector.open()) {
                whileWaiting("wakeup", selector::select, t -> selector.wakeup());
            }
            try (var near = DatagramChannel.open().bind(new InetSocketAddress(LOOPBACK, 0)); var far = DatagramChannel.open()) {
                Callable<Object> receive = () -> near.receive(ByteBuffer.allocate(8)) != null;
                Action send = t -> far.send(ByteBuffer.allocate(1), near.getLocalAddress());
                whileWaiting("datagram", receive, send);
                near.connect(new InetSocketAddress(LOOPBACK, ((InetSocketAddress) far.getLocalAddress()).getPort())).disconnect();
                whileWaiting("disconnected", receive, send);
                whileWaiting("datagram interrupt", receive, Thread::interrupt);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        try (var server = new ServerSocket(0, 16, LOOPBACK)) {
            streams(server);
            whileWaiting("accept", server::accept, t -> server.close());
        }
        channels();
    }
}
