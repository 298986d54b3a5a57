// java: -Djdk.reflect.useNativeAccessorOnly=true
// Reflective calls made by the VM itself, and not through method handles.
import java.lang.invoke.MethodHandles;
import java.lang.reflect.*;
import java.util.concurrent.Callable;

public class NativeAccessors {
    interface Greeter {
        String name();
        default String greet() { return "hello " + name(); }
    }

    static class Base implements Greeter {
        Base() { }
        Base(long count, double share) {
            if (count < 0) {
                throw new IllegalStateException("count " + count + " share " + share);
            }
        }
        public String name() { return "base"; }
        private String own() { return "base's own"; }
        static String all(boolean z, byte b, char c, short s, int i, long j, float f, double d, CharSequence text) {
            return z + " " + b + " " + c + " " + s + " " + i + " " + j + " " + f + " " + d + " " + text;
        }
        static byte small() { return -1; }
        static double wide(double value) { return value; }
        static void nap() throws InterruptedException { Thread.sleep(1); System.gc(); }
    }

    static class Derived extends Base {
        public String name() { return "derived"; }
        String own() { return "derived's own"; }
    }

    abstract static class Abstract { }

    static class Lazy {
        static { System.out.println("Lazy starts"); }
        static int get() { return 1; }
    }

    static class Broken {
        static int value = Integer.parseInt("x");
        static int get() { return value; }
    }

    public static void main(String[] args) throws Exception {
        Method all = Base.class.getDeclaredMethod("all", boolean.class, byte.class, char.class, short.class, int.class, long.class, float.class,
                double.class, CharSequence.class);
        Method wide = Base.class.getDeclaredMethod("wide", double.class);
        Method name = Base.class.getMethod("name");
        attempt("all kinds", () -> all.invoke(null, true, (byte) -1, 'c', (byte) -2, 'd', -3, 4L, 5f, "text"));
        attempt("wrong reference", () -> all.invoke(null, true, (byte) -1, 'c', (byte) -2, 'd', -3, 4L, 5f, 6));
        attempt("too few", () -> wide.invoke(null));
        attempt("null for all", () -> wide.invoke(null, (Object[]) null));
        attempt("null for a primitive", () -> wide.invoke(null, (Object) null));
        attempt("no box", () -> wide.invoke(null, "1"));
        attempt("results", () -> wide.invoke("ignored", 7) + " " + Base.class.getDeclaredMethod("small").invoke(null));
        attempt("virtual", () -> name.invoke(new Derived()));
        attempt("default", () -> Greeter.class.getMethod("greet").invoke(new Derived()));
        attempt("private", () -> Base.class.getDeclaredMethod("own").invoke(new Derived()));
        attempt("array receiver", () -> Object.class.getMethod("getClass").invoke(new int[0]));
        attempt("no receiver", () -> { try { return name.invoke(null); } catch (NullPointerException e) { return "refused"; } });
        attempt("wrong receiver", () -> name.invoke("text"));
        attempt("caller", () -> ((MethodHandles.Lookup) MethodHandles.class.getMethod("lookup").invoke(null)).lookupClass());
        Method lazy = Lazy.class.getDeclaredMethod("get");
        System.out.println("Lazy is reflected");
        attempt("initialises", () -> lazy.invoke(null));
        attempt("initialiser fails", () -> Broken.class.getDeclaredMethod("get").invoke(null));

        Constructor<Base> constructor = Base.class.getDeclaredConstructor(long.class, double.class);
        attempt("constructs", () -> constructor.newInstance(1, 2).greet());
        attempt("constructor throws", () -> constructor.newInstance(-1, 2));
        attempt("abstract", () -> Abstract.class.getDeclaredConstructor().newInstance());
        Thread.startVirtualThread(() -> attempt("sleeps", () -> Base.class.getDeclaredMethod("nap").invoke(null))).join();
    }

    static void attempt(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Throwable e) {
            System.out.println(label + ": " + e + (e.getCause() == null ? "" : " from " + e.getCause()));
        }
    }
}
