// java: --add-opens java.base/java.lang=ALL-UNNAMED
// StackWalker: its options, long walks, walks inside walks, and the contents of live frames.
import static java.lang.StackWalker.Option.*;

import java.lang.StackWalker.StackFrame;
import java.lang.reflect.Method;
import java.util.*;
import java.util.function.Supplier;
import java.util.stream.Stream;

public class StackWalks {
    static final StackWalker PLAIN = StackWalker.getInstance(RETAIN_CLASS_REFERENCE);

    public static void main(String[] args) throws Exception {
        StackFrame top = PLAIN.walk(Stream::findFirst).orElseThrow();
        System.out.println(List.of(top, top.getMethodType(), top.getDescriptor(), top.getByteCodeIndex(), top.isNativeMethod()));
        System.out.println("caller: " + Callee.caller());
        System.out.println("caller by reflection: " + Callee.class.getDeclaredMethod("caller").invoke(null));
        StackWalks.class.getDeclaredMethod("options").invoke(null);

        for (int depth : new int[] {0, 5, 6, 7, 61, 62, 63, 64, 3000}) {
            System.out.println(depth + " deep: " + descend(depth, () -> PLAIN.walk(Stream::count)));
        }
        System.out.println("stack grown and collected in a walk: " + descend(100, () -> PLAIN.walk(frames -> frames
                .filter(frame -> descend(300, () -> PLAIN.walk(Stream::count)) > 400)
                .peek(frame -> { if (frame.getMethodName().equals("main")) System.gc(); })
                .count())));
        try {
            PLAIN.walk(frames -> frames).count();
        } catch (IllegalStateException e) {
            System.out.println("escaped: " + e.getMessage());
        }
        Thread.ofVirtual().start(() -> System.out.println("virtual: " + own(PLAIN))).join();
        live("argument");
    }

    static class Callee {
        static Class<?> caller() { return PLAIN.getCallerClass(); }
    }

    static void options() {
        Supplier<Object> inLambda = () -> {
            System.out.println("plain: " + PLAIN.walk(frames -> frames.map(StackFrame::getMethodName).toList()));
            System.out.println("reflective: " + StackWalker.getInstance(SHOW_REFLECT_FRAMES).walk(frames -> frames.map(StackFrame::getMethodName).toList()));
            System.out.println("classes: " + StackWalker.getInstance(DROP_METHOD_INFO).walk(frames -> frames.map(StackFrame::getClassName).toList()));
            return StackWalker.getInstance(SHOW_HIDDEN_FRAMES).walk(frames -> frames.anyMatch(frame -> frame.getClassName().contains("$$Lambda")));
        };
        System.out.println("hidden: " + inLambda.get());
    }

    static List<String> own(StackWalker walker) {
        return walker.walk(frames -> frames.filter(frame -> frame.getDeclaringClass() == StackWalks.class).map(StackFrame::getMethodName).toList());
    }

    static <T> T descend(int depth, Supplier<T> atBottom) {
        return depth == 0 ? atBottom.get() : descend(depth - 1, atBottom);
    }

    /** A compiled frame may hide its contents, but no frame may show anything else. */
    static synchronized void live(String argument) throws Exception {
        Class<?> liveFrame = Class.forName("java.lang.LiveStackFrame");
        StackWalker walker = (StackWalker) open(liveFrame, "getStackWalker").invoke(null);
        String lock = "lock";
        int number = argument.length();
        long wide = -3L << 40 | number;
        StackFrame frame;
        synchronized (lock) {
            frame = walker.walk(Stream::findFirst).orElseThrow();
        }
        Object[] locals = (Object[]) open(liveFrame, "getLocals").invoke(frame);
        Object[] monitors = (Object[]) open(liveFrame, "getMonitors").invoke(frame);
        boolean isExact = locals.length > 6 && locals[0] == argument && locals[3] == lock
                && (int) Long.parseLong(locals[4].toString()) == number && Long.parseLong(locals[6].toString()) == wide
                && new HashSet<>(List.of(monitors)).equals(Set.of(StackWalks.class, lock));
        System.out.println("live " + argument + " " + lock + " " + number + ": " + (isExact || frame.toString().contains("compiled")));
    }

    static Method open(Class<?> type, String name) throws Exception {
        Method method = type.getDeclaredMethod(name);
        method.setAccessible(true);
        return method;
    }
}
