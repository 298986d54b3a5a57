// java: --enable-native-access=ALL-UNNAMED
// A virtual thread stays on its OS thread from one native call to the next, however long it computes between them.
import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.util.*;
import java.util.concurrent.*;

public class NativeState {
    static final Linker LINKER = Linker.nativeLinker();
    static final MethodHandle GETTID = LINKER.downcallHandle(
            LINKER.defaultLookup().findOrThrow("gettid"), FunctionDescriptor.of(ValueLayout.JAVA_INT));

    static int osThread() {
        try {
            return (int) GETTID.invokeExact();
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static boolean moves() {
        int first = osThread();
        for (long end = System.nanoTime() + 20_000_000; System.nanoTime() < end; ) Thread.onSpinWait();
        return osThread() != first;
    }

    public static void main(String[] args) throws Exception {
        osThread();
        int moved = 0;
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<Boolean> result : executor.invokeAll(Collections.<Callable<Boolean>>nCopies(16, NativeState::moves))) {
                moved += result.get() ? 1 : 0;
            }
        }
        System.out.println("moved: " + moved);
    }
}
