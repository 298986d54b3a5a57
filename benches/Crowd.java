import java.util.concurrent.locks.LockSupport;

/** `Crowd COUNT` parks that many virtual threads, prints `ready`, and ends when its input does. */
public class Crowd {
    public static void main(String[] args) throws Exception {
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = Thread.startVirtualThread(() -> { while (true) LockSupport.park(); });
        }
        for (Thread thread : threads) {
            while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
        }
        System.gc();
        System.out.println("ready");
        System.in.read();
    }
}
