// java: --enable-native-access=ALL-UNNAMED
// java: -Djava.library.path=/usr/lib/x86_64-linux-gnu/jni:/usr/lib/aarch64-linux-gnu/jni
// jars: /usr/share/java/jna.jar /usr/share/java/sqlite-jdbc.jar /usr/share/java/snappy-java.jar /usr/share/java/lz4-java.jar
// apt: libjna-java libxerial-sqlite-jdbc-java libsnappy-java liblz4-java liblz4-jni
// Libraries that come with JNI code, on a virtual thread: JNA with callbacks from C's own threads, SQLite, Snappy and LZ4.
import com.sun.jna.*;
import com.sun.jna.ptr.*;
import java.io.*;
import java.sql.*;
import java.util.*;
import java.util.concurrent.*;
import net.jpountz.lz4.*;
import org.xerial.snappy.*;

public class NativeLibraries {
    public interface Compare extends Callback { int invoke(Pointer one, Pointer other); }
    public interface Body extends Callback { Pointer invoke(Pointer argument); }

    public interface Libc extends Library {
        int snprintf(byte[] buffer, long size, String format, Object... arguments);
        void qsort(int[] numbers, long count, long size, Compare compare);
        int close(int descriptor) throws LastErrorException;
        int pthread_create(LongByReference thread, Pointer attributes, Body body, Pointer argument);
        int pthread_join(long thread, Pointer result);
    }

    static class Direct {
        static { Native.register("m"); }
        static native double ldexp(double value, int exponent);
    }

    static void jna() {
        Libc libc = Native.load("c", Libc.class);
        byte[] text = new byte[32];
        libc.snprintf(text, text.length, "%s %d", "naive", 7);
        int[] numbers = {3, -1, 2};
        libc.qsort(numbers, 3, 4, (one, other) -> Integer.compare(one.getInt(0), other.getInt(0)));
        System.out.println(Native.toString(text) + " " + Arrays.toString(numbers) + " " + Direct.ldexp(1.5, 3));
        try {
            libc.close(-1);
        } catch (LastErrorException error) {
            System.out.println("errno " + error.getErrorCode());
        }
        // A thread that stays attached is detached by a destructor as it ends.
        for (boolean detaches : new boolean[] {true, false}) {
            Thread[] seen = new Thread[1];
            Body body = argument -> {
                seen[0] = Thread.currentThread();
                return null;
            };
            Native.setCallbackThreadInitializer(body, new CallbackThreadInitializer(true, detaches, "from C"));
            LongByReference thread = new LongByReference();
            libc.pthread_create(thread, null, body, null);
            libc.pthread_join(thread.getValue(), null);
            java.lang.ref.Reference.reachabilityFence(body);
            System.out.println(seen[0].getName() + " " + seen[0].getState());
        }
    }

    static void sqlite() throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:sqlite::memory:"); Statement statement = connection.createStatement()) {
            org.sqlite.Function.create(connection, "twice", new org.sqlite.Function() {
                @Override protected void xFunc() throws SQLException { result(value_text(0).repeat(2)); }
            });
            statement.execute("create table words (word text primary key)");
            statement.execute("insert into words values ('déjà'), ('vu😀')");
            System.out.println(statement.executeQuery("select group_concat(twice(word)) from words").getString(1));
            statement.execute("insert into words values ('déjà')");
        } catch (org.sqlite.SQLiteException error) {
            System.out.println(error.getResultCode().name());
        }
    }

    static void compression() throws IOException {
        for (int repeats : new int[] {100, 100_000}) {
            byte[] plain = "warp and weft ".repeat(repeats).getBytes();
            LZ4Factory lz4 = LZ4Factory.nativeInstance();
            byte[] snapped = Snappy.compress(plain), packed = lz4.fastCompressor().compress(plain);
            System.out.println(snapped.length + " " + Arrays.equals(plain, Snappy.uncompress(snapped)) + " " + packed.length + " "
                    + Arrays.equals(plain, lz4.fastDecompressor().decompress(packed, plain.length)));
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            executor.submit(() -> {
                jna();
                sqlite();
                compression();
                return null;
            }).get();
        }
    }
}
