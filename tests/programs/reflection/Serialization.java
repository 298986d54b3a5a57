// Object streams: default identifiers, cycles, records, enums, lambdas, proxies, and the hooks that a class may have.
import java.io.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.function.IntUnaryOperator;

public class Serialization {
    static class Plain {
        String madeBy = "the constructor";
    }

    static class Node extends Plain implements Serializable {
        static { System.out.println("Node starts"); }
        final long id;
        transient String note = "note";
        Node next;

        Node(long id) { this.id = id; madeBy = "a caller"; }
        private void writeObject(ObjectOutputStream out) throws IOException { out.defaultWriteObject(); out.writeUTF(note); }
        private void readObject(ObjectInputStream in) throws Exception { in.defaultReadObject(); note = in.readUTF() + " again"; }
    }

    static class Leaf extends Node { Leaf() { super(0); } }
    record Range(int from, double to, List<Thread.State> states) implements Serializable { }

    static class Handler implements InvocationHandler, Serializable {
        public Object invoke(Object proxy, Method method, Object[] arguments) { return "handled " + method.getName(); }
    }

    static class Only implements Serializable {
        static final Only INSTANCE = new Only();
        Object readResolve() { return INSTANCE; }
    }

    public static void main(String[] args) throws Exception {
        for (Class<?> type : List.of(Node.class, Leaf.class, Handler.class, Range.class, int[][].class)) {
            System.out.println(ObjectStreamClass.lookup(type));
        }
        Node first = new Node(1);
        first.next = new Node(2);
        first.next.next = first;
        System.out.println(HexFormat.of().formatHex(write(first)));
        Node node = copy(first);
        System.out.println(node.next.id + " " + (node.next.next == node) + " " + node.note + ", made by " + node.madeBy);
        System.out.println(copy(new Range(1, 2.5, List.of(Thread.State.NEW))) + " " + copy(new TreeMap<>(Map.of("day", java.time.LocalDate.of(2020, 2, 29)))));
        int step = 3;
        System.out.println(copy((IntUnaryOperator & Serializable) value -> value + step).applyAsInt(4) + " " + (copy(new Only()) == Only.INSTANCE));
        System.out.println(copy(Proxy.newProxyInstance(Serialization.class.getClassLoader(), new Class<?>[] {Runnable.class}, new Handler())));
        Throwable thrown = copy(new IOException("outer", new Error("inner")));
        System.out.println(thrown + " " + thrown.getCause() + " " + thrown.getStackTrace()[0]);
        attempt("not serializable", () -> copy(new Plain()));
    }

    static byte[] write(Object value) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(value);
        }
        return bytes.toByteArray();
    }

    @SuppressWarnings("unchecked")
    static <T> T copy(T value) throws Exception {
        return (T) new ObjectInputStream(new ByteArrayInputStream(write(value))).readObject();
    }

    static void attempt(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Throwable e) {
            System.out.println(label + ": " + e + (e.getCause() == null ? "" : " from " + e.getCause()));
        }
    }
}
