import java.util.concurrent.locks.ReentrantLock;

/** A stack that overflows inside a lock's own code never leaves the lock half taken. */
public class ReservedStack {
    static boolean isTorn;

    /** Tries a fresh lock at each of the depths just short of the stack's end. */
    static int tryOnTheWayBack(ReentrantLock[] locks) {
        int tried = 0;
        try {
            tried = tryOnTheWayBack(locks);
        } catch (StackOverflowError deepest) {
            // The attempts begin here.
        }
        try {
            if (tried < locks.length) locks[tried].lock();
        } catch (StackOverflowError beforeOrAfter) {
            // Either is allowed.
        }
        return tried + 1;
    }

    public static void main(String[] args) {
        for (int round = 0; round < 20; round++) {
            var locks = new ReentrantLock[100];
            for (int i = 0; i < locks.length; i++) locks[i] = new ReentrantLock();
            new ReentrantLock().lock();
            tryOnTheWayBack(locks);
            for (var lock : locks) isTorn |= lock.isLocked() != lock.isHeldByCurrentThread();
        }
        System.out.println("torn: " + isTorn);
    }
}
