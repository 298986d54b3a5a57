// Threads that ask one loader for one class at once. A loader that is not parallel capable counts on the VM to lock it.
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;

public class LoaderRaces {
    /** Takes no lock of its own. Each name is a class, and "Ring0" and "Ring1" extend each other. */
    static class Careless extends ClassLoader {
        final AtomicInteger definitions = new AtomicInteger();

        public Class<?> loadClass(String name) throws ClassNotFoundException {
            if (name.startsWith("java.") || name.equals("Absent")) {
                return Class.forName(name, false, null);
            }
            if (!Thread.holdsLock(this)) {
                throw new IllegalStateException("not locked");
            }
            java.util.concurrent.locks.LockSupport.parkNanos(2_000_000);
            String parent = switch (name) {
                case "Ring0" -> "Ring1";
                case "Ring1" -> "Ring0";
                case "Root" -> "java.lang.Object";
                default -> "Root";
            };
            byte[] bytes = ClassFile.of().build(ClassDesc.of(name), type -> type.withSuperclass(ClassDesc.of(parent)));
            definitions.incrementAndGet();
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        for (ThreadFactory factory : List.of(Thread.ofPlatform().factory(), Thread.ofVirtual().factory())) {
            Careless loader = new Careless();
            List<Callable<Class<?>>> tasks = new ArrayList<>();
            for (int i = 0; i < 16; i++) {
                String name = List.of("Left", "Right", "Root", "[LLeft;").get(i % 4);
                tasks.add(() -> Class.forName(name, true, loader));
            }
            Set<Class<?>> classes = new HashSet<>();
            try (ExecutorService executor = Executors.newThreadPerTaskExecutor(factory)) {
                for (Future<Class<?>> future : executor.invokeAll(tasks)) {
                    classes.add(future.get());
                }
            }
            System.out.println(classes.size() + " classes from " + loader.definitions + " definitions");
            for (String name : List.of("Absent", "Ring0")) {
                try {
                    System.out.println(Class.forName(name, true, loader));
                } catch (ClassNotFoundException | LinkageError e) {
                    System.out.println(e.getClass() + ", still locked " + Thread.holdsLock(loader));
                }
            }
        }
    }
}
