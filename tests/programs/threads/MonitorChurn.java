import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** Monitors that inflate, deflate, hash and recurse while both kinds of thread contend for them. */
public class MonitorChurn {
    interface Body { void run(int index) throws Exception; }

    static void runAll(int count, Body body) throws Exception {
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < count; i++) {
            int index = i;
            threads.add((i % 4 == 0 ? Thread.ofPlatform() : Thread.ofVirtual()).start(() -> {
                try { body.run(index); } catch (Exception e) { System.out.println(e); }
            }));
        }
        for (Thread thread : threads) thread.join();
    }

    static boolean nest(Object lock, int depth) throws InterruptedException {
        synchronized (lock) {
            if (depth > 0) return nest(lock, depth - 1) && Thread.holdsLock(lock);
            lock.wait(1);
            return true;
        }
    }

    static void hashesSurviveLocking() throws Exception {
        Object before = new Object(), during = new Object();
        int first = before.hashCode(), second;
        synchronized (before) {
            synchronized (during) {
                second = during.hashCode();
                System.gc();
            }
        }
        System.gc();
        System.out.println("hashes " + (first == before.hashCode()) + " " + (second == during.hashCode()));
        for (int depth : new int[] {0, 14, 15, 16, 100}) {
            Object lock = new Object();
            System.out.println("depth " + depth + " " + nest(lock, depth) + " " + Thread.holdsLock(lock));
        }
    }

    static void counters() throws Exception {
        long[][] cells = new long[8][1];
        var hashes = new AtomicIntegerArray(cells.length);
        runAll(16, t -> {
            var random = new Random(t);
            for (int i = 0; i < 3000; i++) {
                int which = random.nextInt(cells.length);
                synchronized (cells[which]) {
                    long seen = cells[which][0];
                    if (random.nextInt(50) == 0) Thread.yield();
                    cells[which][0] = seen + 1;
                }
                if (which < 4 && random.nextInt(100) == 0) {
                    int hash = cells[which].hashCode(), known = hashes.compareAndExchange(which, 0, hash);
                    if (known != 0 && known != hash) System.out.println("a hash changed");
                }
                if (t == 1 && i % 1000 == 0) System.gc();
            }
        });
        System.out.println("total " + Arrays.stream(cells).mapToLong(cell -> cell[0]).sum());
    }

    /** Each notification must reach a waiter, though others time out and are interrupted around it. */
    static void noNotificationIsLost() throws Exception {
        Object lock = new Object();
        int[] tokens = {0}, taken = {0};
        var consumers = new CopyOnWriteArrayList<Thread>();
        runAll(12, t -> {
            var random = new Random(t);
            if (t >= 4) consumers.add(Thread.currentThread());
            for (int i = 0; i < (t < 4 ? 1000 : 500); i++) {
                synchronized (lock) {
                    if (t < 4) {
                        tokens[0]++;
                        lock.notify();
                    } else {
                        while (tokens[0] == 0) {
                            try { lock.wait(t % 2); } catch (InterruptedException e) { continue; }
                        }
                        tokens[0]--;
                        taken[0]++;
                    }
                }
                if (t < 4 && random.nextInt(10) == 0) Thread.yield();
                if (t < 4 && !consumers.isEmpty() && random.nextInt(20) == 0) consumers.get(random.nextInt(consumers.size())).interrupt();
            }
        });
        System.out.println("taken " + taken[0] + ", left " + tokens[0]);
    }

    static void aNotifiedWaiterIsBlocked(Thread.Builder builder) throws Exception {
        Object lock = new Object();
        Thread waiter = builder.start(() -> {
            synchronized (lock) {
                try { lock.wait(); } catch (InterruptedException e) { System.out.println(e); }
            }
        });
        while (waiter.getState() != Thread.State.WAITING) Thread.sleep(1);
        synchronized (lock) {
            lock.notifyAll();
            while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            System.gc();
            System.out.println(waiter.getState());
        }
        waiter.join();
    }

    public static void main(String[] args) throws Exception {
        hashesSurviveLocking();
        counters();
        noNotificationIsLost();
        aNotifiedWaiterIsBlocked(Thread.ofPlatform());
        aNotifiedWaiterIsBlocked(Thread.ofVirtual());
    }
}
