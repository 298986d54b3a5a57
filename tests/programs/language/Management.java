// What `java.lang.management` tells about the VM, as far as that is the same for any VM.
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import javax.management.ObjectName;

public class Management {
    static class Late {}

    static volatile Object kept;

    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    public static void main(String[] arguments) throws Exception {
        RuntimeMXBean runtime = ManagementFactory.getRuntimeMXBean();
        System.out.println(runtime.getPid() == ProcessHandle.current().pid());
        System.out.println(runtime.getInputArguments().stream().allMatch(argument -> argument.startsWith("-")));
        System.out.println(runtime.getUptime() > 0 && runtime.getStartTime() <= System.currentTimeMillis());
        System.out.println(ManagementFactory.getOperatingSystemMXBean().getAvailableProcessors() == Runtime.getRuntime().availableProcessors());

        ClassLoadingMXBean classes = ManagementFactory.getClassLoadingMXBean();
        long loaded = classes.getTotalLoadedClassCount();
        new Late();
        System.out.println(classes.getTotalLoadedClassCount() > loaded);

        MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
        byte[] held = new byte[20 << 20];
        long before = collections();
        memory.gc();
        System.out.println(collections() > before);
        System.out.println(memory.getHeapMemoryUsage().getUsed() > held.length && memory.getNonHeapMemoryUsage().getUsed() > 0);
        System.out.println(ManagementFactory.getMemoryPoolMXBeans().stream().anyMatch(pool -> pool.getType() == MemoryType.HEAP
                && pool.getPeakUsage().getUsed() > held.length && pool.getMemoryManagerNames().length > 0));

        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long started = threads.getTotalStartedThreadCount();
        CountDownLatch release = new CountDownLatch(1);
        Thread parked = Thread.ofPlatform().name("parked").daemon().start(() -> {
            for (int count = 0; count < 1000; count++) kept = new byte[count % 100 == 0 ? 100_000 : 1000];
            while (release.getCount() > 0) LockSupport.park(release);
        });
        while (parked.getState() != Thread.State.WAITING) Thread.yield();
        ThreadInfo info = threads.getThreadInfo(parked.threadId(), 100);
        System.out.println(info.getThreadName() + " " + info.getThreadState() + " " + info.getLockInfo().getClassName());
        System.out.println(Arrays.stream(info.getStackTrace()).anyMatch(frame -> frame.getClassName().equals("Management")));
        System.out.println(threads.getTotalStartedThreadCount() > started && threads.getPeakThreadCount() > threads.getDaemonThreadCount());
        System.out.println(Arrays.stream(threads.dumpAllThreads(false, false)).anyMatch(each -> each.getThreadName().equals("main")));
        System.out.println(threads.getCurrentThreadCpuTime() > 0);
        var meters = (com.sun.management.ThreadMXBean) threads;
        long[] ids = {parked.threadId(), Long.MAX_VALUE};
        System.out.println(Math.round(meters.getThreadAllocatedBytes(ids[0]) / 1e6) + " MB, " + meters.getThreadAllocatedBytes(ids)[1]);
        System.out.println(meters.getThreadCpuTime(ids)[0] > 0 && meters.getThreadUserTime(ids[0]) >= 0 && meters.getThreadUserTime(ids)[1] == -1);
        long allocated = meters.getCurrentThreadAllocatedBytes();
        kept = new byte[5000];
        System.out.println(meters.getCurrentThreadAllocatedBytes() - allocated >= 5016 && meters.getTotalThreadAllocatedBytes() > held.length);
        memory.setVerbose(false);
        release.countDown();
        LockSupport.unpark(parked);
        parked.join();
        System.out.println(threads.getThreadInfo(parked.threadId()));

        var server = ManagementFactory.getPlatformMBeanServer();
        System.out.println(server.getAttribute(new ObjectName(ManagementFactory.RUNTIME_MXBEAN_NAME), "SpecVersion"));
        System.out.println((Long) server.getAttribute(new ObjectName(ManagementFactory.OPERATING_SYSTEM_MXBEAN_NAME), "TotalMemorySize") > 0);
    }
}
