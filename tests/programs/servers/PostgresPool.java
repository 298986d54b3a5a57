// jars: /usr/share/java/postgresql.jar /usr/share/java/HikariCP.jar /usr/share/java/slf4j-api.jar /usr/share/java/slf4j-nop.jar
// apt: postgresql libpostgresql-jdbc-java libhikaricp-java libslf4j-java
// Virtual threads share a HikariCP pool of connections to a PostgreSQL of the program's own, on loopback.
import com.zaxxer.hikari.*;
import java.io.StringReader;
import java.net.*;
import java.nio.file.*;
import java.sql.*;
import java.util.*;
import java.util.concurrent.*;
import org.postgresql.PGConnection;

public class PostgresPool {
    static final int ACCOUNTS = 10, CLIENTS = 200;

    static void postgres(Path folder, String tool, String... arguments) throws Exception {
        // PostgreSQL refuses to run as root.
        List<String> command = new ArrayList<>(isRoot() ? List.of("setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups") : List.of());
        try (var versions = Files.list(Path.of("/usr/lib/postgresql"))) {
            command.add(versions.sorted().toList().getLast().resolve("bin").resolve(tool).toString());
        }
        command.addAll(List.of("-D", "data"));
        command.addAll(List.of(arguments));
        Process process = new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes());
        if (process.waitFor() != 0) throw new AssertionError(output);
    }

    static boolean isRoot() {
        return System.getProperty("user.name").equals("root");
    }

    static int freePort() throws Exception {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    static Void transfer(HikariDataSource pool, int client) throws SQLException {
        try (Connection connection = pool.getConnection();
                PreparedStatement update = connection.prepareStatement("update accounts set balance = balance + ? where id = ?")) {
            connection.setAutoCommit(false);
            for (int[] change : new int[][] {{-client, client % (ACCOUNTS - 1)}, {client, ACCOUNTS - 1}}) {
                update.setInt(1, change[0]);
                update.setInt(2, change[1]);
                update.addBatch();
            }
            update.executeBatch();
            if (client % 7 == 0) connection.rollback();
            else connection.commit();
            return null;
        }
    }

    static String query(HikariDataSource pool, String sql, int seconds) {
        try (Connection connection = pool.getConnection(); Statement statement = connection.createStatement()) {
            statement.setQueryTimeout(seconds);
            ResultSet rows = statement.executeQuery(sql);
            return rows.next() ? rows.getString(1) : "no rows";
        } catch (SQLException error) {
            return "state " + error.getSQLState();
        }
    }

    static void use(int port) throws Exception {
        HikariConfig config = new HikariConfig();
        config.setJdbcUrl("jdbc:postgresql://127.0.0.1:" + port + "/postgres?user=test");
        config.setMaximumPoolSize(5);
        config.setConnectionTimeout(200_000);
        try (var pool = new HikariDataSource(config); var clients = Executors.newVirtualThreadPerTaskExecutor()) {
            try (Connection connection = pool.getConnection()) {
                connection.createStatement().execute("create table accounts as select generate_series(0, %d) id, 0 balance; create table notes (text text)".formatted(ACCOUNTS - 1));
                System.out.println(connection.unwrap(PGConnection.class).getCopyAPI().copyIn("copy notes from stdin", new StringReader("déjà vu\n".repeat(5000))));
            }
            List<Future<Void>> transfers = new ArrayList<>();
            for (int client = 0; client < CLIENTS; client++) {
                int number = client;
                transfers.add(clients.submit(() -> transfer(pool, number)));
            }
            for (var transfer : transfers) transfer.get();
            System.out.println(clients.submit(() -> query(pool, "select string_agg(balance::text, ' ' order by id) from accounts", 0)).get());
            System.out.println(clients.submit(() -> query(pool, "select string_agg(text, '') from notes", 0).length()).get());
            System.out.println(clients.submit(() -> query(pool, "select pg_sleep(100)", 1)).get());
            System.out.println(clients.submit(() -> query(pool, "select pg_terminate_backend(pg_backend_pid())", 0)).get());
            System.out.println(clients.submit(() -> query(pool, "select 'the pool goes on'", 0)).get());
        }
    }

    public static void main(String[] arguments) throws Exception {
        Path folder = Files.createTempDirectory("postgres");
        if (isRoot()) Files.setOwner(folder, folder.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName("postgres"));
        int port = freePort();
        postgres(folder, "initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync");
        postgres(folder, "pg_ctl", "start", "-l", "log", "-o", "-h 127.0.0.1 -k '' -F -p " + port);
        try {
            use(port);
        } finally {
            postgres(folder, "pg_ctl", "stop", "-m", "immediate");
            try (var paths = Files.walk(folder)) {
                paths.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
            }
        }
    }
}
