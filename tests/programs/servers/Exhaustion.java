// java: -Xmx48m
// A server on virtual threads whose requests run out of heap and of stack, while it has other requests in progress.
import java.io.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;

public class Exhaustion {
    static final CountDownLatch RELEASE = new CountDownLatch(1), ARRIVED = new CountDownLatch(20);

    static int recurse(int depth) {
        synchronized (Exhaustion.class) {
            return recurse(depth + 1) + 1;
        }
    }

    static String answer(String request) throws InterruptedException {
        try {
            switch (request) {
                case "heap" -> { for (var hoard = new LinkedList<long[]>(); ; ) hoard.add(new long[20]); }
                case "array" -> { return "got " + new long[1 << 28].length; }
                case "stack" -> { return "got " + recurse(0); }
                default -> {
                    ARRIVED.countDown();
                    RELEASE.await();
                    return "served";
                }
            }
        } catch (OutOfMemoryError | StackOverflowError error) {
            return error.getClass().getName();
        }
    }

    static Void serve(Socket socket) throws Exception {
        try (socket) {
            socket.getOutputStream().write(answer(new DataInputStream(socket.getInputStream()).readUTF()).getBytes());
            return null;
        }
    }

    static String ask(ServerSocket server, String request) throws IOException {
        try (Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
            new DataOutputStream(socket.getOutputStream()).writeUTF(request);
            return new String(socket.getInputStream().readAllBytes());
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (var threads = Executors.newVirtualThreadPerTaskExecutor(); var server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            threads.submit(() -> {
                while (true) {
                    Socket socket = server.accept();
                    threads.submit(() -> serve(socket));
                }
            });
            List<Future<String>> waiting = new ArrayList<>();
            for (int client = 0; client < 20; client++) waiting.add(threads.submit(() -> ask(server, "wait")));
            ARRIVED.await();
            for (String request : List.of("stack", "heap", "array", "heap", "stack")) System.out.println(request + ": " + ask(server, request));
            RELEASE.countDown();
            for (var reply : waiting) System.out.print(reply.get() + " ");
            System.out.println(ask(server, "wait"));
        }
    }
}
