// The JDK's JMX agent, on loopback, and what a monitoring client reads through it.
// java: -Dcom.sun.management.jmxremote.port=0 -Dcom.sun.management.jmxremote.host=127.0.0.1 -Djava.rmi.server.hostname=127.0.0.1
// java: -Dcom.sun.management.jmxremote.authenticate=false -Dcom.sun.management.jmxremote.ssl=false
// java: --add-opens jdk.management.agent/jdk.internal.agent=ALL-UNNAMED --add-opens java.rmi/sun.rmi.transport=ALL-UNNAMED
// java: -XX:+UseG1GC -XX:-UseCompressedOops -XX:ActiveProcessorCount=3 -XX:MaxRAM=200m
import com.sun.management.*;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;
import javax.management.remote.*;
import jdk.management.VirtualThreadSchedulerMXBean;

public class RemoteManagement {
    public static void main(String[] arguments) throws Exception {
        var server = Class.forName("jdk.internal.agent.Agent").getDeclaredField("jmxServer");
        server.setAccessible(true);
        try (JMXConnector connector = JMXConnectorFactory.connect(((JMXConnectorServer) server.get(null)).getAddress())) {
            sizes(connector.getMBeanServerConnection());
            collections(connector.getMBeanServerConnection());
        }
        var age = Class.forName("sun.rmi.transport.GC").getMethod("maxObjectInspectionAge");
        age.setAccessible(true);
        System.out.println((long) age.invoke(null) < ManagementFactory.getRuntimeMXBean().getUptime());
    }

    static void sizes(MBeanServerConnection remote) throws Exception {
        System.out.println(Runtime.getRuntime().availableProcessors() + " " + Runtime.getRuntime().maxMemory());
        System.out.println(ManagementFactory.getPlatformMXBean(remote, OperatingSystemMXBean.class).getAvailableProcessors());
        System.out.println(ManagementFactory.getPlatformMXBean(remote, VirtualThreadSchedulerMXBean.class).getParallelism());
        System.out.println(ManagementFactory.getPlatformMXBean(remote, CompilationMXBean.class).getName().isEmpty());
        var diagnostics = ManagementFactory.getPlatformMXBean(remote, HotSpotDiagnosticMXBean.class);
        for (String name : new String[] {"MaxHeapSize", "MaxDirectMemorySize", "UseCompressedOops", "ObjectAlignmentInBytes"}) {
            System.out.println(name + " " + diagnostics.getVMOption(name).getValue());
        }
    }

    static void collections(MBeanServerConnection remote) throws Exception {
        var heard = new LinkedBlockingQueue<GarbageCollectionNotificationInfo>();
        var collectors = ManagementFactory.getPlatformMXBeans(remote, GarbageCollectorMXBean.class);
        for (var collector : collectors) {
            NotificationListener listener = (it, _) -> heard.add(GarbageCollectionNotificationInfo.from((CompositeData) it.getUserData()));
            remote.addNotificationListener(collector.getObjectName(), listener, null, null);
        }
        System.gc();
        var full = heard.take();
        while (!full.getGcAction().equals("end of major GC")) full = heard.take();
        GcInfo info = full.getGcInfo();
        System.out.println(info.getDuration() >= 0 && info.getEndTime() <= ManagementFactory.getRuntimeMXBean().getUptime());
        System.out.println(info.getMemoryUsageAfterGc().values().stream().anyMatch(usage -> usage.getUsed() > 0));
        for (var collector : collectors) {
            if (collector.getName().equals(full.getGcName())) System.out.println(collector.getLastGcInfo().getId() >= info.getId());
        }
    }
}
