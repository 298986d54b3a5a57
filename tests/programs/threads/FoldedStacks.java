import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** So many threads wait that their stacks are folded. Each must keep its own values, and show its own trace. */
public class FoldedStacks {
    static final int THREADS = 12_000, SHAPES = 5;

    static long descend(int depth, long seed, CountDownLatch arrived, CountDownLatch release) throws Exception {
        long whole = seed * 31 + depth;
        double half = seed / 2.0;
        String text = depth % 2 == 0 ? Long.toString(seed) : null;
        if (depth == 0) {
            arrived.countDown();
            if (seed % 2 == 0) release.await(); else release.await(1, TimeUnit.DAYS);
        }
        long below = depth == 0 ? 0 : descend(depth - 1, seed, arrived, release);
        return below + whole + (long) (half * 2) + (text == null ? 0 : Long.parseLong(text));
    }

    public static void main(String[] args) throws Exception {
        var arrived = new CountDownLatch(THREADS);
        var release = new CountDownLatch(1);
        var tasks = new ArrayList<FutureTask<Long>>();
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < THREADS; i++) {
            int seed = i;
            tasks.add(new FutureTask<>(() -> descend(seed % SHAPES, seed, arrived, release)));
            threads.add(Thread.startVirtualThread(tasks.getLast()));
        }
        arrived.await();
        for (int round = 0; round < 2; round++) {
            System.gc();
            for (Thread thread : threads.subList(THREADS - SHAPES, THREADS)) {
                var frames = Arrays.stream(thread.getStackTrace());
                System.out.print(frames.filter(frame -> frame.getMethodName().equals("descend")).count() + " ");
                LockSupport.unpark(thread);
            }
        }
        release.countDown();
        long digest = 0;
        for (var task : tasks) digest = digest * 1_000_003 + task.get();
        System.out.println(digest);
    }
}
