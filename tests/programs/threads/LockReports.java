// What `ThreadMXBean` tells of locks, their owners and deadlocks.
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.*;

public class LockReports {
    static class Left {}
    static class Right {}

    static final ThreadMXBean BEAN = ManagementFactory.getThreadMXBean();

    static Thread start(String name, Runnable task) {
        return Thread.ofPlatform().name(name).daemon().start(task);
    }

    static void await(Thread thread, Thread.State state, String lockClass) throws InterruptedException {
        while (true) {
            ThreadInfo info = BEAN.getThreadInfo(thread.threadId());
            if (info.getThreadState() == state && String.valueOf(info.getLockName()).contains(lockClass)) return;
            Thread.sleep(5);
        }
    }

    static void meet(CountDownLatch meeting) {
        meeting.countDown();
        while (meeting.getCount() > 0) Thread.yield();
    }

    static void lockBoth(Object first, Object second, CountDownLatch meeting) {
        synchronized (first) {
            meet(meeting);
            synchronized (second) {
                throw new AssertionError();
            }
        }
    }

    static synchronized void lockClassThen(Lock lock, CountDownLatch meeting) {
        meet(meeting);
        lock.lock();
    }

    static void report(String title, long[] ids) {
        System.out.println(title + (ids == null ? ": none" : ":"));
        if (ids == null) return;
        ThreadInfo[] infos = BEAN.getThreadInfo(ids, true, true);
        Arrays.sort(infos, Comparator.comparing(ThreadInfo::getThreadName));
        for (ThreadInfo info : infos) {
            System.out.println(info.getThreadName() + " " + info.getThreadState() + " on "
                + info.getLockInfo().getClassName() + " of " + info.getLockOwnerName());
            for (MonitorInfo monitor : info.getLockedMonitors()) {
                System.out.println("  locked " + monitor.getClassName()
                    + " in " + monitor.getLockedStackFrame().getMethodName());
            }
            for (LockInfo lock : info.getLockedSynchronizers()) System.out.println("  owns " + lock.getClassName());
        }
    }

    public static void main(String[] args) throws Exception {
        report("at first", BEAN.findDeadlockedThreads());

        Object left = new Left(), right = new Right();
        CountDownLatch first = new CountDownLatch(2), second = new CountDownLatch(2);
        Thread a = start("a", () -> lockBoth(left, right, first)), b = start("b", () -> lockBoth(right, left, first));
        await(a, Thread.State.BLOCKED, "Right");
        await(b, Thread.State.BLOCKED, "Left");

        Lock lock = new ReentrantLock();
        Thread c = start("c", () -> lockClassThen(lock, second));
        Thread d = start("d", () -> { lock.lock(); meet(second); lockClassThen(lock, second); });
        await(c, Thread.State.WAITING, "ReentrantLock");
        await(d, Thread.State.BLOCKED, "java.lang.Class");

        Object signal = new Left();
        Thread e = start("e", () -> {
            synchronized (signal) {
                try { while (true) signal.wait(); } catch (InterruptedException never) { System.exit(1); }
            }
        });
        await(e, Thread.State.WAITING, "Left");

        report("monitors", BEAN.findMonitorDeadlockedThreads());
        report("all", BEAN.findDeadlockedThreads());
        report("waiting", new long[] {e.threadId()});
        LockInfo awaited = BEAN.getThreadInfo(a.threadId()).getLockInfo();
        System.out.println(awaited.getIdentityHashCode() == System.identityHashCode(right));
    }
}
