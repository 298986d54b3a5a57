import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.LongUnaryOperator;

/** Parts of real services on virtual threads: `Services CASE` runs one case and checks its result. */
public class Services {
    public static void main(String[] args) throws Exception {
        Threads.haltOnFailure();
        String name = args[0];
        switch (name) {
            case "pool" -> Rounds.report(name, "ns/query", Services::pool);
            case "rpc" -> Rounds.report(name, "ns/call", Services::rpc);
            case "scatter" -> Rounds.report(name, "ns/request", Services::scatter);
            case "broadcast" -> Rounds.report(name, "ns/delivery", Services::broadcast);
            case "sessions" -> Rounds.report(name, "ns/message", Services::sessions);
            default -> throw new IllegalArgumentException("no such case: " + name);
        }
    }

    /** 2,000 requests share 20 connections. Each waits with a timeout, and gives way while it holds one. */
    static double pool() throws Exception {
        int requests = 2_000, queries = Rounds.scaled(200);
        var idle = new LinkedBlockingQueue<long[]>();
        for (int i = 0; i < 20; i++) idle.add(new long[16]);
        double nanos = Rounds.nanosEach((long) requests * queries, () -> Threads.runAll(requests, request -> {
            for (int i = 0; i < queries; i++) {
                long[] connection = idle.poll(60, TimeUnit.SECONDS);
                Thread.yield();
                connection[0]++;
                idle.put(connection);
            }
        }));
        Rounds.check(idle.stream().mapToLong(connection -> connection[0]).sum(), (long) requests * queries);
        return nanos;
    }

    record Call(int question, CompletableFuture<Integer> answer) {}

    /** 500 callers share four channels, and wait with a timeout for futures that each channel's reader completes. */
    static double rpc() throws Exception {
        int readers = 4, callers = 500, calls = Rounds.scaled(1_000);
        var channels = new ArrayList<BlockingQueue<Call>>();
        for (int i = 0; i < readers; i++) channels.add(new LinkedBlockingQueue<>());
        return Rounds.nanosEach((long) callers * calls, () -> Threads.runAll(readers + callers, thread -> {
            var channel = channels.get(thread % readers);
            if (thread < readers) {
                for (int i = 0; i < callers / readers * calls; i++) {
                    Call call = channel.take();
                    call.answer.complete(call.question + 1);
                }
                return;
            }
            for (int i = 0; i < calls; i++) {
                var call = new Call(i, new CompletableFuture<>());
                channel.put(call);
                Rounds.check(call.answer.get(60, TimeUnit.SECONDS), i + 1);
            }
        }));
    }

    static final ThreadLocal<String> TRACE = new ThreadLocal<>();

    /** 100 clients send requests. Each asks five back ends through an executor of its own, and passes a trace id on. */
    static double scatter() throws Exception {
        int clients = 100, requests = Rounds.scaled(600), backEnds = 5;
        return Rounds.nanosEach((long) clients * requests, () -> Threads.runAll(clients, client -> {
            String trace = "trace-" + client;
            for (int i = 0; i < requests; i++) {
                try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
                    var answers = new ArrayList<Future<Integer>>();
                    for (int b = 0; b < backEnds; b++) {
                        answers.add(executor.submit(() -> {
                            TRACE.set(trace);
                            Thread.yield();
                            return TRACE.get().length();
                        }));
                    }
                    for (var answer : answers) Rounds.check(answer.get(), trace.length());
                }
            }
        }));
    }

    static final class Topic {
        private int published;

        synchronized void publish() {
            published++;
            notifyAll();
        }

        synchronized void awaitMessage(int number) throws InterruptedException {
            while (published < number) wait();
        }
    }

    /** A publisher wakes 1,000 long polls through one monitor, and waits until all have taken the message. */
    static double broadcast() throws Exception {
        int subscribers = 1_000, messages = Rounds.scaled(300);
        var topic = new Topic();
        var taken = new Semaphore(0);
        return Rounds.nanosEach((long) subscribers * messages, () -> Threads.runAll(1 + subscribers, thread -> {
            for (int number = 1; number <= messages; number++) {
                if (thread == 0) {
                    topic.publish();
                    taken.acquire(subscribers);
                } else {
                    topic.awaitMessage(number);
                    taken.release();
                }
            }
        }));
    }

    static long throughFilters(int filters, long request, LongUnaryOperator handler) {
        return filters == 0 ? handler.applyAsLong(request) : throughFilters(filters - 1, request + 1, handler) - 1;
    }

    /** 50,000 sessions wait for mail 30 frames down. 500 gateways each pass messages to theirs, and await the replies. */
    static double sessions() throws Exception {
        int gateways = 500, each = Rounds.scaled(100), sessions = gateways * each, messages = 10;
        var signals = new Semaphore[sessions + gateways];
        Arrays.setAll(signals, thread -> new Semaphore(0));
        return Rounds.nanosEach((long) sessions * messages, () -> Threads.runAll(sessions + gateways, thread -> {
            for (int i = 0; thread >= sessions && i < each * messages; i++) {
                signals[i % each * gateways + thread - sessions].release();
                signals[thread].acquire();
            }
            for (int i = 0; thread < sessions && i < messages; i++) {
                Rounds.check(throughFilters(30, i, request -> {
                    signals[thread].acquireUninterruptibly();
                    return request;
                }), i);
                signals[sessions + thread % gateways].release();
            }
        }));
    }
}
