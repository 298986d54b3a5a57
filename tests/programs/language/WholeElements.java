// A thread that races with a bulk copy or fill sees each element as it was or as it will be, never a mixture.
// java: --add-exports java.base/jdk.internal.misc=ALL-UNNAMED
// javac: --add-exports java.base/jdk.internal.misc=ALL-UNNAMED
import java.util.Arrays;
import jdk.internal.misc.Unsafe;

public class WholeElements {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    /** String instructions are at their slowest when the target lies just after the source, in another page. */
    static final int LENGTH = 1501, ZEROS = 0, ONES = 2048, TARGET = 4097;
    static final int[] ALL = new int[8192];

    interface Writer { void write(int source); }

    static long offset(int index) {
        return Unsafe.ARRAY_INT_BASE_OFFSET + 4L * index;
    }

    static void race(String label, Writer writer) {
        Thread thread = Thread.ofPlatform().start(() -> {
            for (int round = 0; round < 100_000; round++) writer.write(round % 2 == 0 ? ONES : ZEROS);
        });
        int torn = 0;
        while (thread.isAlive()) {
            for (int index = TARGET; index < TARGET + LENGTH; index++) {
                int value = ALL[index];
                if (value != 0 && value != -1) torn++;
            }
        }
        System.out.println(label + ": " + torn);
    }

    public static void main(String[] arguments) {
        Arrays.fill(ALL, ONES, ONES + LENGTH, -1);
        race("arraycopy", source -> System.arraycopy(ALL, source, ALL, TARGET, LENGTH));
        race("copyMemory", source -> UNSAFE.copyMemory(ALL, offset(source), ALL, offset(TARGET), 4L * LENGTH));
        race("setMemory", source -> UNSAFE.setMemory(ALL, offset(TARGET), 4L * LENGTH, (byte) ALL[source]));

        for (int shift : new int[] {-3000, -497, -1, 0, 1, 496, 3000}) {
            Arrays.setAll(ALL, index -> index);
            System.arraycopy(ALL, 3000, ALL, 3000 + shift, 2100);
            System.out.println(shift + ": " + Arrays.hashCode(ALL.clone()));
        }
    }
}
