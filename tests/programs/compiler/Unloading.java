// java: --add-opens java.base/java.lang.ref=ALL-UNNAMED --enable-native-access=ALL-UNNAMED
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;

/** What keeps a class loaded, what does not, and that code which has inlined an unloaded class stays right. */
public class Unloading {
    static byte[] bytesOf(String name) {
        try (InputStream in = Unloading.class.getResourceAsStream(name + ".class")) {
            return in.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Has its own copy of each class whose name starts with Plugin, or else gets it from a peer that it forgets. */
    static class PluginLoader extends ClassLoader {
        ClassLoader peer;

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.contains("$Plugin")) return super.loadClass(name, resolve);
            if (name.endsWith("Missing")) throw new ClassNotFoundException(name);
            if (peer != null && name.endsWith("Base")) return peer.loadClass(name);
            Class<?> loaded = findLoadedClass(name);
            byte[] bytes = bytesOf(name);
            return loaded != null ? loaded : defineClass(name, bytes, 0, bytes.length);
        }

        Class<?> plugin(String suffix) throws ClassNotFoundException {
            return Class.forName("Unloading$Plugin" + suffix, false, this);
        }

        Object instance(String suffix) throws ReflectiveOperationException {
            return plugin(suffix).getConstructor().newInstance();
        }
    }

    public interface Shared {
        Shared self();
    }

    public static class PluginBase {}

    public static class PluginMissing {}

    public static class PluginHeir extends PluginBase {}

    public static class PluginBroken {
        static final int VALUE = Integer.parseInt("none");
    }

    public static class Plugin implements IntUnaryOperator, Shared, Supplier<Object> {
        static final int[] STEP = {generation};
        static final byte[] BALLAST = new byte[1000];

        @Override
        public int applyAsInt(int value) {
            return value * 31 + STEP[0];
        }

        @Override
        public Shared self() {
            return this;
        }

        /** Leaves its loader every kind of thing that the VM remembers. */
        @Override
        public Object get() {
            record Pair(int left, String right) {}
            Supplier<String> lambda = () -> "step " + STEP[0] + " of " + BALLAST.length;
            for (Runnable failing : List.<Runnable>of(() -> new PluginMissing(), () -> new PluginBroken())) {
                try {
                    failing.run();
                } catch (LinkageError expected) {
                    continue;
                }
                throw new AssertionError();
            }
            return new Pair(1, lambda.get()).toString();
        }

        public static Supplier<String> lambda() {
            return () -> "from a lambda";
        }

        public static Throwable failure() {
            return new IllegalStateException();
        }

        public static Object frame() {
            return StackWalker.getInstance().walk(frames -> frames.findFirst().orElseThrow());
        }

        public static boolean loadLibrary() {
            try {
                System.load(System.getProperty("java.home") + "/lib/libprefs.so");
                return true;
            } catch (UnsatisfiedLinkError heldByAnotherLoader) {
                return false;
            }
        }

        public static void waitInside(CountDownLatch entered) {
            for (entered.countDown(); !isReleased; ) LockSupport.park();
            if (BALLAST.length != 1000) throw new AssertionError();
        }
    }

    public static class Hidden implements IntUnaryOperator {
        @Override
        public int applyAsInt(int value) {
            return value + 1;
        }
    }

    public static volatile boolean isReleased;
    public static int generation;
    static Object kept;

    static boolean dies(Reference<?> watched, int collections) throws InterruptedException {
        for (int i = 0; i < collections && !watched.refersTo(null); i++) {
            if (i > 0) Thread.sleep(10);
            System.gc();
        }
        return watched.refersTo(null);
    }

    /** A compilation in progress may keep a class for a while. */
    static boolean diesSoon(Reference<?> watched) throws InterruptedException {
        return dies(watched, 1000);
    }

    interface Keeper {
        Object of(PluginLoader loader) throws Throwable;
    }

    interface User {
        Object use(Object kept) throws Throwable;
    }

    static Reference<ClassLoader> keep(Keeper keeper) throws Throwable {
        PluginLoader loader = new PluginLoader();
        kept = keeper.of(loader);
        return new WeakReference<>(loader);
    }

    static void check(String what, Keeper keeper, User user) throws Throwable {
        Reference<ClassLoader> loader = keep(keeper);
        boolean stays = !dies(loader, 1);
        String use = String.valueOf(user.use(kept));
        kept = null;
        System.out.println(what + ": keeps " + stays + ", " + use + ", lets go " + diesSoon(loader));
    }

    static MethodHandle handleOf(PluginLoader loader, String name, MethodType type) throws Throwable {
        return MethodHandles.lookup().findStatic(loader.plugin(""), name, type);
    }

    /** Once they wait, the threads have nothing of the plug-in but a frame. */
    static List<Thread> waitInside(PluginLoader loader, Thread.Builder builder, int count) throws Throwable {
        MethodHandle[] entry = {handleOf(loader, "waitInside", MethodType.methodType(void.class, CountDownLatch.class))};
        CountDownLatch entered = new CountDownLatch(count);
        List<Thread> threads = new ArrayList<>();
        isReleased = false;
        Runnable body = () -> {
            try {
                entry[0].invokeExact(entered);
            } catch (Throwable e) {
                System.out.println(e);
            }
        };
        for (int i = 0; i < count; i++) threads.add(builder.start(body));
        entered.await();
        entry[0] = null;
        return threads;
    }

    static Object release(Object threads) throws InterruptedException {
        isReleased = true;
        for (Object thread : (List<?>) threads) {
            LockSupport.unpark((Thread) thread);
            ((Thread) thread).join();
        }
        return "ended";
    }

    static void keepers() throws Throwable {
        check("loader", loader -> loader.instance("") != null ? loader : null, it -> ((PluginLoader) it).plugin(""));
        check("class", loader -> loader.plugin(""), it -> ((Class<?>) it).getMethod("get"));
        check("instance", loader -> loader.instance(""), it -> ((Supplier<?>) it).get());
        check("empty array", loader -> Array.newInstance(loader.plugin(""), 0, 0), it -> it.getClass());
        check("lambda", loader -> loader.plugin("").getMethod("lambda").invoke(null), it -> ((Supplier<?>) it).get());
        check(
                "handle",
                loader -> handleOf(loader, "failure", MethodType.methodType(Throwable.class)),
                it -> ((MethodHandle) it).invoke());
        check(
                "throwable",
                loader -> loader.plugin("").getMethod("failure").invoke(null),
                it -> ((Throwable) it).getStackTrace()[0].getMethodName());
        check(
                "stack frame",
                loader -> loader.plugin("").getMethod("frame").invoke(null),
                it -> ((StackWalker.StackFrame) it).getMethodName());
        check(
                "proxy",
                loader -> Proxy.newProxyInstance(loader, new Class<?>[] {Supplier.class}, (_, _, _) -> "proxied"),
                it -> ((Supplier<?>) it).get());
        check(
                "subclass of another loader",
                loader -> {
                    PluginLoader other = new PluginLoader();
                    other.peer = loader;
                    Object heir = other.instance("Heir");
                    other.peer = null;
                    return heir;
                },
                it -> it.getClass().getSuperclass());
        check("platform thread", loader -> waitInside(loader, Thread.ofPlatform(), 1), Unloading::release);
        check("virtual threads", loader -> waitInside(loader, Thread.ofVirtual(), 3000), Unloading::release);
    }

    static int drive(Object plugin) {
        int value = 0;
        for (int i = 0; i < 200; i++) value = ((IntUnaryOperator) ((Shared) plugin).self()).applyAsInt(value);
        return value;
    }

    static Reference<ClassLoader> deploy(int[] checksum) throws Throwable {
        PluginLoader loader = new PluginLoader();
        Object plugin = loader.instance("");
        for (int i = 0; i < 300; i++) checksum[0] += drive(plugin);
        checksum[0] += ((Supplier<?>) plugin).get().hashCode();
        return new WeakReference<>(loader);
    }

    /** Each generation's classes may get the addresses of the one before, which {@code drive} has inlined. */
    static void redeployments() throws Throwable {
        int[] checksum = {0};
        int unloaded = 0;
        for (generation = 0; generation < 12; generation++) unloaded += diesSoon(deploy(checksum)) ? 1 : 0;
        System.out.println("redeployed: checksum " + checksum[0] + ", unloaded " + unloaded);
    }

    static Object newHidden(ClassOption... options) throws Throwable {
        Class<?> hidden =
                MethodHandles.lookup().defineHiddenClass(bytesOf("Unloading$Hidden"), true, options).lookupClass();
        return hidden.getConstructor().newInstance();
    }

    /** Between the two looks at its class, nothing else needs the object. */
    static Class<?> classAfter(Object[] box, Runnable between) {
        Object object = box[0];
        box[0] = null;
        if (object.getClass() == String.class) return null;
        between.run();
        return object.getClass();
    }

    static void hiddenClasses() throws Throwable {
        System.out.println("weak hidden class dies: " + diesSoon(new WeakReference<>(newHidden().getClass())));
        Reference<?> strong = new WeakReference<>(newHidden(ClassOption.STRONG).getClass());
        System.out.println("strong hidden class dies: " + dies(strong, 2));
        Runnable[] others = {() -> {}, () -> {}, () -> {}, () -> {}};
        for (int i = 0; i < 50_000; i++) classAfter(new Object[] {i}, others[i % 4]);
        System.out.println("class of a dead object: " + classAfter(new Object[] {newHidden()}, System::gc).isHidden());
    }

    static Object loadLibrary(PluginLoader loader) throws Throwable {
        return loader.plugin("").getMethod("loadLibrary").invoke(null);
    }

    static void nativeLibrary() throws Throwable {
        check("native library", loader -> List.of(loadLibrary(loader), loader), _ -> loadLibrary(new PluginLoader()));
        // A cleaner unloads it.
        while (loadLibrary(new PluginLoader()).equals(false)) Thread.sleep(10);
    }

    static void softReference() throws Throwable {
        Reference<ClassLoader> loader = keep(it -> new SoftReference<>(it.instance("")));
        System.out.println("fresh soft reference keeps " + !dies(loader, 2));
        Field lastUse = SoftReference.class.getDeclaredField("timestamp");
        lastUse.setAccessible(true);
        lastUse.setLong(kept, lastUse.getLong(kept) - 365L * 24 * 3600 * 1000);
        System.out.println("stale one lets go " + diesSoon(loader));
    }

    public static void main(String[] args) throws Throwable {
        keepers();
        redeployments();
        hiddenClasses();
        nativeLibrary();
        softReference();
        System.out.println("counted: " + (ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > 50));
    }
}
