import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;

/**
 * A small HTTP service on loopback, with a virtual thread for each connection and for each call to a back end. It is
 * its own client, and it has two faults to find: `Ledger` waits inside a monitor, which pins under `--monitors=pin`,
 * and `crunchReports` hogs the carriers. `Demo [SECONDS]` stops after ten minutes by default.
 */
public class Demo {
    interface Task { void run() throws Exception; }

    static final int CLIENTS = 200;
    static final int SUPPLIERS = 5;
    static final int ORDERS_IN_100_REQUESTS = 5;
    static final int REPORT_SECONDS = 5;

    static final LongAdder answered = new LongAdder();
    static final Ledger ledger = new Ledger();
    static volatile long checksum;

    public static void main(String[] args) throws Exception {
        int seconds = args.length > 0 ? Integer.parseInt(args[0]) : 600;
        var listener = new ServerSocket(0, CLIENTS, InetAddress.getLoopbackAddress());
        start(() -> {
            while (true) {
                Socket socket = listener.accept();
                start(() -> serve(socket));
            }
        });
        for (int i = 0; i < CLIENTS; i++) start(() -> shop(listener.getLocalPort()));
        for (int i = 0; i < Runtime.getRuntime().availableProcessors(); i++) start(Demo::crunchReports);
        System.out.println("Serving http://127.0.0.1:" + listener.getLocalPort() + "/ to " + CLIENTS
            + " clients for " + seconds + " seconds. Ctrl-C stops it.");

        for (int left = seconds; left > 0; left -= REPORT_SECONDS) {
            int interval = Math.min(left, REPORT_SECONDS);
            long before = answered.sum();
            Thread.sleep(1000L * interval);
            System.out.println((answered.sum() - before) / interval + " requests a second");
        }
        System.out.println(answered.sum() + " requests answered in all");
    }

    static void serve(Socket socket) throws Exception {
        try (socket) {
            var in = new Lines(socket.getInputStream());
            while (skipHead(in)) {
                int price = bestPrice();
                if (between(0, 100) < ORDERS_IN_100_REQUESTS) ledger.record(price);
                String body = "best price: " + price + "\n";
                send(socket, "HTTP/1.1 200 OK\r\nContent-Length: " + body.length() + "\r\n\r\n" + body);
            }
        } catch (IOException clientLeft) {
            // Nobody is left to tell.
        }
    }

    /** Asks every supplier at once. Each takes a few milliseconds. */
    static int bestPrice() throws Exception {
        Callable<Integer> quote = () -> {
            Thread.sleep(between(1, 10));
            return between(100, 200);
        };
        try (var calls = Executors.newVirtualThreadPerTaskExecutor()) {
            int best = Integer.MAX_VALUE;
            for (var price : calls.invokeAll(Collections.nCopies(SUPPLIERS, quote))) best = Math.min(best, price.get());
            return best;
        }
    }

    static class Ledger {
        long takings;

        /** Holds the monitor while it waits for a slow disk. */
        synchronized void record(int price) throws InterruptedException {
            Thread.sleep(between(2, 6));
            takings += price;
        }
    }

    /** Computes for three seconds in every ten, and never yields. */
    static void crunchReports() throws InterruptedException {
        while (true) {
            Thread.sleep(7000);
            long end = System.nanoTime() + 3_000_000_000L, sum = 0;
            while (System.nanoTime() < end) {
                for (int row = 0; row < 100_000; row++) sum = 31 * sum + row;
            }
            checksum = sum;
        }
    }

    /** One client: it asks, reads the answer and thinks. */
    static void shop(int port) throws Exception {
        try (var socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            var in = new Lines(socket.getInputStream());
            while (true) {
                send(socket, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
                if (!skipHead(in) || in.readLine() == null) throw new IOException("the server hung up");
                answered.increment();
                Thread.sleep(between(50, 150));
            }
        }
    }

    /** Reads up to the empty line that ends a message's head. Returns false at the end of the stream. */
    static boolean skipHead(Lines in) throws IOException {
        String line;
        do line = in.readLine(); while (line != null && !line.isEmpty());
        return line != null;
    }

    /** `BufferedReader` waits inside a monitor, so under `--monitors=pin` every idle connection would be a pin. */
    static class Lines {
        final InputStream in;
        final byte[] buffer = new byte[512];
        int next, end;

        Lines(InputStream in) {
            this.in = in;
        }

        /** Returns null at the end of the stream. */
        String readLine() throws IOException {
            var line = new StringBuilder();
            while (true) {
                if (next == end) {
                    next = 0;
                    end = Math.max(0, in.read(buffer));
                    if (end == 0) return null;
                }
                char character = (char) buffer[next++];
                if (character == '\n') return line.toString();
                if (character != '\r') line.append(character);
            }
        }
    }

    static void send(Socket socket, String message) throws IOException {
        socket.getOutputStream().write(message.getBytes(US_ASCII));
    }

    static int between(int low, int high) {
        return ThreadLocalRandom.current().nextInt(low, high);
    }

    static void start(Task task) {
        Thread.startVirtualThread(() -> {
            try {
                task.run();
            } catch (Exception failure) {
                failure.printStackTrace();
                System.exit(1);
            }
        });
    }
}
