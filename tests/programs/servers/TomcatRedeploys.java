// jars: /usr/share/java/tomcat10-embed-core.jar /usr/share/java/jakarta-annotation-api.jar
// apt: libtomcat10-embed-java libjakarta-annotation-api-java
// A web application that is deployed again and again while Tomcat runs leaves no class loader behind, though its servlet was hot.
import jakarta.servlet.http.*;
import java.io.*;
import java.lang.ref.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.logging.LogManager;
import org.apache.catalina.Context;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;

public class TomcatRedeploys {
    public static class Counter extends HttpServlet {
        static int requests;

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            response.getWriter().print("request " + ++requests);
        }
    }

    static String get(int port) throws IOException {
        try (InputStream in = URI.create("http://127.0.0.1:" + port + "/").toURL().openStream()) {
            return new String(in.readAllBytes());
        }
    }

    public static void main(String[] args) throws Exception {
        LogManager.getLogManager().reset();
        Path folder = Files.createTempDirectory("tomcat");
        String file = Counter.class.getName() + ".class";
        Path classes = Files.createDirectories(folder.resolve("WEB-INF/classes"));
        Files.copy(TomcatRedeploys.class.getResourceAsStream(file), classes.resolve(file));
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(folder.toString());
        Connector connector = new Connector();
        connector.setPort(0);
        connector.setProperty("address", "127.0.0.1");
        connector.setProperty("useVirtualThreads", "true");
        tomcat.setConnector(connector);
        tomcat.start();

        List<Reference<ClassLoader>> loaders = new ArrayList<>();
        for (int deployment = 0; deployment < 4; deployment++) {
            Context context = tomcat.addContext("", folder.toString());
            Tomcat.addServlet(context, "counter", Counter.class.getName());
            context.addServletMappingDecoded("/*", "counter");
            for (int i = 0; i < 1200; i++) get(connector.getLocalPort());
            System.out.println(get(connector.getLocalPort()));
            loaders.add(new WeakReference<>(context.getLoader().getClassLoader()));
            tomcat.getHost().removeChild(context);
        }
        for (int i = 0; i < 300 && !loaders.isEmpty(); i++) {
            System.gc();
            loaders.removeIf(loader -> loader.refersTo(null));
            Thread.sleep(10);
        }
        System.out.println("left behind: " + loaders.size());
        tomcat.stop();
        tomcat.destroy();
        try (var paths = Files.walk(folder)) {
            paths.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
        }
    }
}
