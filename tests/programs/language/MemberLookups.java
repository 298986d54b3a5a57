// java: -esa
// What MethodHandles.Lookup finds, how it describes it, and how it fails, with the JDK's own assertions on.
import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.*;
import java.lang.reflect.InvocationTargetException;
import java.util.*;

public class MemberLookups {
    static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
    static final MethodType TEXT = methodType(String.class);

    interface Named {
        String name();
        default String greeting() { return "hello " + name(); }
        static String kind() { return "named"; }
        private String secret() { return "secret"; }
    }

    abstract static class Base implements Named {
        static long shared = 7;
        final int fixed = Integer.parseInt("3");
        double free;
        String role() { return "base"; }
        final String sealed() { return "sealed"; }
    }

    static class Leaf extends Base {
        static final MethodHandles.Lookup OWN = MethodHandles.lookup();
        public String name() { return "leaf"; }
        @Override String role() { return "leaf"; }
    }

    record Point(int x) {}

    interface Search { MethodHandle find() throws Exception; }

    interface Action { Object run() throws Throwable; }

    public static void main(String[] args) {
        Leaf leaf = new Leaf();
        call("virtual", () -> LOOKUP.findVirtual(Base.class, "role", TEXT), leaf);
        call("final", () -> LOOKUP.findVirtual(Leaf.class, "sealed", TEXT), leaf);
        call("interface", () -> LOOKUP.findVirtual(Named.class, "name", TEXT), leaf);
        call("abstract through a class", () -> LOOKUP.findVirtual(Base.class, "name", TEXT), leaf);
        call("default through a class", () -> LOOKUP.findVirtual(Leaf.class, "greeting", TEXT), leaf);
        call("private in an interface", () -> LOOKUP.findVirtual(Named.class, "secret", TEXT), leaf);
        call("static in an interface", () -> LOOKUP.findStatic(Named.class, "kind", TEXT));
        call("Object's through an interface", () -> LOOKUP.findVirtual(Named.class, "getClass", methodType(Class.class)), leaf);
        call("toString through an interface", () -> LOOKUP.findVirtual(Comparable.class, "toString", TEXT), 12);
        call("super", () -> Leaf.OWN.findSpecial(Base.class, "role", TEXT, Leaf.class), leaf);
        call("constructor", () -> LOOKUP.findConstructor(Point.class, methodType(void.class, int.class)), 4);
        call("reflected", () -> LOOKUP.unreflect(Named.class.getMethod("greeting")), leaf);
        call("inherited field", () -> LOOKUP.findGetter(Leaf.class, "fixed", int.class), leaf);
        call("setter", () -> LOOKUP.findSetter(Leaf.class, "free", double.class), leaf, 2.5);
        call("reflected field", () -> LOOKUP.unreflectGetter(Base.class.getDeclaredField("free")), leaf);
        call("static field", () -> LOOKUP.findStaticGetter(Leaf.class, "shared", long.class));
        show("array clone", () -> Arrays.toString((int[]) LOOKUP.findVirtual(int[].class, "clone", methodType(Object.class)).invoke(new int[] {1, 2})));
        show("invoker", () -> LOOKUP.findVirtual(MethodHandle.class, "invokeExact", TEXT).invoke(MethodHandles.constant(String.class, "c")));

        call("no method", () -> LOOKUP.findVirtual(Base.class, "never" + "Heard".repeat(2), methodType(int[].class, List.class)));
        call("no field", () -> LOOKUP.findGetter(Base.class, "free", float.class));
        call("no inherited constructor", () -> LOOKUP.findConstructor(Integer.class, methodType(void.class)));
        call("no inherited static", () -> LOOKUP.findStatic(Leaf.class, "kind", TEXT));
        call("initializer", () -> LOOKUP.findStatic(Base.class, "<clinit>", methodType(void.class)));
        call("not static", () -> LOOKUP.findStatic(Base.class, "role", TEXT));
        call("not virtual", () -> LOOKUP.findVirtual(Named.class, "kind", TEXT));
        call("field not static", () -> LOOKUP.findStaticGetter(Base.class, "free", double.class));
        call("abstract super", () -> Leaf.OWN.findSpecial(Base.class, "name", TEXT, Leaf.class), leaf);
        call("private field", () -> LOOKUP.findGetter(String.class, "hash", int.class));
        call("private method", () -> LOOKUP.findVirtual(ArrayList.class, "grow", methodType(Object[].class)));
        call("record's field", () -> LOOKUP.findSetter(Point.class, "x", int.class));
        call("primitive", () -> LOOKUP.findVirtual(int.class, "toString", TEXT));
        call("null receiver", () -> LOOKUP.findVirtual(Base.class, "sealed", TEXT), (Object) null);

        MethodHandle handle = MethodHandles.zero(int.class);
        VarHandle element = MethodHandles.arrayElementVarHandle(int[].class);
        for (String name : List.of("invoke", "invokeExact")) {
            show(name, () -> MethodHandle.class.getMethod(name, Object[].class).invoke(handle, (Object) new Object[0]));
        }
        show("getAndAdd", () -> VarHandle.class.getMethod("getAndAdd", Object[].class).invoke(element, (Object) new Object[0]));
    }

    static void call(String label, Search search, Object... arguments) {
        show(label, () -> {
            MethodHandle handle = search.find();
            return LOOKUP.revealDirect(handle) + " = " + handle.invokeWithArguments(arguments);
        });
    }

    static void show(String label, Action action) {
        try {
            System.out.println(label + ": " + action.run());
        } catch (InvocationTargetException e) {
            System.out.println(label + ": " + e.getCause());
        } catch (Throwable e) {
            String cause = e.getCause() == null ? "" : ", caused by " + e.getCause().getClass().getName();
            String message = e instanceof ReflectiveOperationException ? e.getMessage().split(", from")[0] : "";
            System.out.println(label + ": " + e.getClass().getName() + " " + message + cause);
        }
    }
}
