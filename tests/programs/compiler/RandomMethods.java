import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.*;
import java.lang.classfile.instruction.SwitchCase;
import java.lang.constant.*;
import java.lang.invoke.MethodHandles;
import java.util.*;

/**
 * Generates methods from seeds, runs each until it is compiled and then on inputs that it has not seen, and prints a
 * digest of all that it did. Any two correct JVMs print the same. Usage: RandomMethods [FIRST SEED [SEEDS [RUNS]]]
 */
public class RandomMethods {
    public interface Subject { long run(int a, long b, double c, Node d); }
    public interface Valued { int value(int input); }

    public static class Node implements Valued {
        public int i; public long l; public double d; public byte b; public volatile int v; public Node next;
        public Node(int i) { this.i = i; }
        public int value(int input) { return input + i; }
        public synchronized int locked(int input) { return b = (byte) (100 / (input & 15)); }
    }
    public static class Doubling extends Node {
        public Doubling(int i) { super(i); }
        public int value(int input) { return (i += input) * 2; }
    }
    public static class Failing extends Node {
        public Failing(int i) { super(i); }
        public int value(int input) { if ((input & 7) == 3) throw FAILURE; return i ^ input; }
    }
    public static final class Linking extends Doubling {
        public Linking(int i) { super(i); }
        public int value(int input) { next = new Node(input); return b; }
    }

    public static final RuntimeException FAILURE = new IllegalStateException();
    public static long digest;
    public static Node kept;

    public static void note(long value) { digest = digest * 31 + value; }
    public static void note(double value) { note(Double.doubleToLongBits(value)); }
    public static void note(Throwable thrown) { note(thrown.getClass().getName().length()); }
    public static void note(Node node) {
        for (int depth = 0; node != null && depth < 3; depth++, node = node.next) {
            note(node.i + node.l + node.b + node.v);
            note(node.d);
        }
    }

    public static void main(String[] args) throws Exception {
        int first = args.length > 0 ? Integer.parseInt(args[0]) : 0, seeds = args.length > 1 ? Integer.parseInt(args[1]) : 40;
        int runs = args.length > 2 ? Integer.parseInt(args[2]) : 1500;
        Subject[] subjects = new Subject[seeds];
        long[] digests = new long[seeds];
        for (int index = 0; index < seeds; index++) {
            Class<?> generated = MethodHandles.lookup().defineClass(new Generator(first + index).generate());
            subjects[index] = (Subject) generated.getConstructor().newInstance();
        }
        // Each phase widens the inputs, so that it fails the guesses that were made in the last.
        for (int mask : new int[] {1, 1, 15, 15, -1, -1}) {
            for (int index = 0; index < seeds; index++) {
                digest = digests[index];
                kept = null;
                exercise(subjects[index], new Random(mask), mask, runs);
                digests[index] = digest;
            }
        }
        for (int index = 0; index < seeds; index++) System.out.println((first + index) + " " + Long.toHexString(digests[index]));
    }

    static void exercise(Subject subject, Random random, int mask, int runs) {
        for (int run = 0; run < runs; run++) {
            int a = random.nextInt() >> random.nextInt(32) & mask;
            Node node = switch (random.nextInt() & mask & 7) {
                case 2 -> new Doubling(a);
                case 3 -> new Failing(a);
                case 4 -> new Linking(a);
                case 5 -> null;
                default -> new Node(a);
            };
            try {
                note(subject.run(a, random.nextLong() >> random.nextInt(64) & mask, 1.0 / (random.nextInt(9) - 4 & mask), node));
            } catch (RuntimeException thrown) {
                note(thrown);
            }
            if (node != null && Thread.holdsLock(node)) throw new AssertionError("a monitor was not released");
            note(node);
            note(kept);
        }
    }

    static final class Generator {
        static final ClassDesc MAIN = ClassDesc.of("RandomMethods"), NODE = MAIN.nested("Node"), MATH = ClassDesc.of("java.lang.Math");
        static final ClassDesc[] NODES = {NODE, NODE, MAIN.nested("Doubling"), MAIN.nested("Failing"), MAIN.nested("Linking")};
        static final MethodTypeDesc TYPE = MethodTypeDesc.of(CD_long, CD_int, CD_long, CD_double, NODE);
        static final MethodTypeDesc INT_TO_INT = MethodTypeDesc.of(CD_int, CD_int);
        static final TypeKind[] NUMBERS = {TypeKind.INT, TypeKind.INT, TypeKind.LONG, TypeKind.FLOAT, TypeKind.DOUBLE};
        static final TypeKind[] ELEMENTS = {TypeKind.INT, TypeKind.BYTE, TypeKind.CHAR, TypeKind.SHORT, TypeKind.BOOLEAN};
        static final long[] EDGES = {0, 1, -1, 2, 3, 7, 31, 32, 63, 255, 65536, Integer.MAX_VALUE, Integer.MIN_VALUE, Long.MIN_VALUE, Long.MAX_VALUE};
        static final double[] REAL_EDGES = {0.0, -0.0, 0.5, -1.5, 1e10, 1e30, Double.NaN, Double.POSITIVE_INFINITY};
        static final int METHODS = 4;

        final Random random;
        final ClassDesc self;
        final Map<TypeKind, List<Integer>> locals = new EnumMap<>(TypeKind.class);
        final List<Integer> counters = new ArrayList<>();
        final Deque<Label[]> loops = new ArrayDeque<>();
        CodeBuilder code;
        TypeKind element;
        int method, numbers, nodes;

        Generator(int seed) {
            random = new Random(seed * 0x9e3779b97f4a7c15L);
            self = ClassDesc.of("Generated" + seed);
        }

        int pick(int bound) { return random.nextInt(bound); }
        <T> T pick(T[] choices) { return choices[pick(choices.length)]; }
        int local(TypeKind kind) { return locals.get(kind).get(pick(locals.get(kind).size())); }

        byte[] generate() {
            return ClassFile.of().build(self, type -> {
                type.withInterfaceSymbols(MAIN.nested("Subject"));
                type.withMethodBody(INIT_NAME, MTD_void, ClassFile.ACC_PUBLIC, c -> c.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_());
                type.withMethodBody("run", TYPE, ClassFile.ACC_PUBLIC,
                    c -> c.iload(1).lload(2).dload(4).aload(6).invokestatic(self, "m" + (METHODS - 1), TYPE).lreturn());
                for (method = 0; method < METHODS; method++)
                    type.withMethodBody("m" + method, TYPE, ClassFile.ACC_STATIC | (pick(6) == 0 ? ClassFile.ACC_SYNCHRONIZED : 0), this::body);
            });
        }

        void body(CodeBuilder builder) {
            code = builder;
            int second = code.allocateLocal(TypeKind.INT), real = code.allocateLocal(TypeKind.FLOAT), fresh = code.allocateLocal(TypeKind.REFERENCE);
            locals.putAll(Map.of(TypeKind.INT, List.of(0, second), TypeKind.LONG, List.of(1), TypeKind.DOUBLE, List.of(3),
                TypeKind.FLOAT, List.of(real), TypeKind.REFERENCE, List.of(5, fresh)));
            code.loadConstant(pick(5)).istore(second).dload(3).d2f().fstore(real);
            code.new_(NODE).dup().iload(0).invokespecial(NODE, INIT_NAME, MethodTypeDesc.of(CD_void, CD_int)).astore(fresh);
            element = pick(ELEMENTS);
            length().newarray(element).astore(numbers = code.allocateLocal(TypeKind.REFERENCE));
            length().anewarray(pick(6) == 0 ? NODES[2] : NODE).checkcast(NODE.arrayType()).astore(nodes = code.allocateLocal(TypeKind.REFERENCE));
            for (int count = 1 + method; count > 0; count--) if (pick(8) == 0) statement(2); else guarded(1 + pick(3), "RuntimeException");
            code.iload(0).iload(second).ixor().i2l().lload(1).ladd().dload(3).fload(real).f2d().dadd().d2l().lxor().lreturn();
        }

        CodeBuilder length() { return pick(2) == 0 ? code.loadConstant(4 + pick(3)) : code.iload(0).loadConstant(3).iand().loadConstant(4).iadd(); }

        void statements(int depth) { for (int count = 1 + pick(3); count > 0; count--) statement(depth); }

        void statement(int depth) {
            switch (pick(depth > 0 ? 20 : 10)) {
                case 0, 1, 2 -> { TypeKind kind = pick(NUMBERS); number(kind, 3); code.storeLocal(kind, local(kind)); }
                case 3 -> { node(2); code.astore(local(TypeKind.REFERENCE)); }
                case 4 -> { node(1); if (pick(4) == 0) code.iconst_0(); else number(TypeKind.INT, 2); field(Opcode.PUTFIELD, TypeKind.INT); }
                case 5 -> { TypeKind kind = pick(2) == 0 ? TypeKind.LONG : TypeKind.DOUBLE; node(1); number(kind, 2); field(Opcode.PUTFIELD, kind); }
                case 6 -> { code.aload(numbers); index(); number(TypeKind.INT, 2); code.arrayStore(element); }
                case 7 -> {
                    switch (pick(4)) {
                        case 0 -> { code.aload(nodes); index(); node(2); code.aastore(); }
                        case 1 -> { node(1); code.putstatic(MAIN, "kept", NODE); }
                        default -> { node(1); node(2); code.putfield(NODE, "next", NODE); }
                    }
                }
                case 8 -> { TypeKind kind = pick(2) == 0 ? TypeKind.LONG : TypeKind.DOUBLE; number(kind, 3); note(kind.upperBound()); }
                case 9 -> {
                    Label past = code.newLabel();
                    unless(past);
                    if (!loops.isEmpty() && pick(4) > 0) code.goto_((pick(2) == 0 ? loops.peekFirst() : loops.peekLast())[pick(2)]);
                    else if (pick(3) == 0) code.getstatic(MAIN, "FAILURE", ClassDesc.of("java.lang.RuntimeException")).athrow();
                    else { node(1); note(NODE); }
                    code.labelBinding(past);
                }
                case 10, 11, 12 -> either(() -> statements(depth - 1), () -> { if (pick(2) == 0) statements(depth - 1); });
                case 13, 14, 15 -> loop(depth);
                case 16 -> choose(depth);
                case 17, 18 -> guarded(depth, pick(new String[] {"RuntimeException", "NullPointerException", "IllegalStateException"}));
                default -> locked(depth);
            }
        }

        void note(ClassDesc type) { code.invokestatic(MAIN, "note", MethodTypeDesc.of(CD_void, type)); }

        void either(Runnable first, Runnable second) {
            Label otherwise = code.newLabel(), done = code.newLabel();
            unless(otherwise);
            first.run();
            code.goto_(done).labelBinding(otherwise);
            second.run();
            code.labelBinding(done);
        }

        void loop(int depth) {
            Label head = code.newLabel(), next = code.newLabel(), done = code.newLabel();
            int counter = code.allocateLocal(TypeKind.INT);
            if (pick(3) == 0) {
                code.aload(numbers).arraylength().loadConstant(pick(8) == 0 ? 0 : 1).isub().istore(counter).labelBinding(head).iload(counter).iflt(done);
                body(counter, next, done, depth).iinc(counter, -1 - pick(2));
            } else {
                code.loadConstant(pick(8) == 0 ? -1 : 0).istore(counter).labelBinding(head).iload(counter);
                (pick(2) == 0 ? code.aload(numbers).arraylength() : code.iload(0).loadConstant(3).iand()).branch(pick(8) == 0 ? Opcode.IF_ICMPGT : Opcode.IF_ICMPGE, done);
                body(counter, next, done, depth).iinc(counter, 1 + pick(2));
            }
            code.goto_(head).labelBinding(done);
        }

        CodeBuilder body(int counter, Label next, Label done, int depth) {
            counters.add(counter);
            loops.push(new Label[] {next, done});
            statements(depth - 1);
            loops.pop();
            counters.removeLast();
            return code.labelBinding(next);
        }

        void choose(int depth) {
            Label done = code.newLabel();
            int low = pick(4) - 2, step = pick(2) == 0 ? 1 : 5;
            List<SwitchCase> cases = new ArrayList<>();
            for (int index = 0, count = 2 + pick(3); index < count; index++) cases.add(SwitchCase.of(low + index * step, code.newLabel()));
            number(TypeKind.INT, 1);
            if (pick(2) == 0) code.loadConstant(7).irem();
            if (step == 1) code.tableswitch(done, cases); else code.lookupswitch(done, cases);
            for (SwitchCase each : cases) {
                code.labelBinding(each.target());
                statement(depth - 1);
                if (pick(3) > 0) code.goto_(done);
            }
            code.labelBinding(done);
        }

        void guarded(int depth, String caught) {
            Label start = code.newBoundLabel(), handler = code.newLabel(), done = code.newLabel();
            statements(depth - 1);
            code.goto_(done).labelBinding(handler);
            code.exceptionCatch(start, handler, handler, ClassDesc.of("java.lang." + caught));
            note(CD_Throwable);
            statement(0);
            code.labelBinding(done);
        }

        void locked(int depth) {
            int lock = code.allocateLocal(TypeKind.REFERENCE);
            List<Label[]> outer = List.copyOf(loops);
            node(1);
            Label start = code.dup().astore(lock).monitorenter().newBoundLabel(), handler = code.newLabel(), done = code.newLabel();
            loops.clear();
            statements(depth - 1);
            loops.addAll(outer);
            Label end = code.aload(lock).monitorexit().newBoundLabel();
            code.goto_(done).labelBinding(handler).aload(lock).monitorexit().athrow().exceptionCatchAll(start, end, handler).labelBinding(done);
        }

        /** Jumps to {@code target} on a random condition. */
        void unless(Label target) {
            Opcode[] withZero = {Opcode.IFEQ, Opcode.IFNE, Opcode.IFLT, Opcode.IFGE, Opcode.IFGT, Opcode.IFLE};
            Opcode[] ofTwo = {Opcode.IF_ICMPEQ, Opcode.IF_ICMPNE, Opcode.IF_ICMPLT, Opcode.IF_ICMPGE, Opcode.IF_ICMPGT, Opcode.IF_ICMPLE};
            switch (pick(7)) {
                case 0 -> { number(TypeKind.INT, 1); code.branch(pick(withZero), target); }
                case 1 -> { compare(1); code.branch(pick(withZero), target); }
                case 2 -> { node(1); code.branch(pick(2) == 0 ? Opcode.IFNULL : Opcode.IFNONNULL, target); }
                case 3 -> { node(1); node(1); code.branch(pick(2) == 0 ? Opcode.IF_ACMPEQ : Opcode.IF_ACMPNE, target); }
                case 4 -> { node(1); code.instanceOf(pick(NODES)).branch(withZero[pick(2)], target); }
                default -> { number(TypeKind.INT, 1); number(TypeKind.INT, 1); code.branch(pick(ofTwo), target); }
            }
        }

        void compare(int depth) {
            Opcode opcode = pick(new Opcode[] {Opcode.LCMP, Opcode.FCMPL, Opcode.FCMPG, Opcode.DCMPL, Opcode.DCMPG});
            TypeKind kind = opcode == Opcode.LCMP ? TypeKind.LONG : opcode.name().startsWith("F") ? TypeKind.FLOAT : TypeKind.DOUBLE;
            number(kind, depth);
            number(kind, depth);
            operator(opcode.name());
        }

        void operator(String name) { code.with(java.lang.classfile.instruction.OperatorInstruction.of(Opcode.valueOf(name))); }

        void field(Opcode opcode, TypeKind kind) {
            String name = kind == TypeKind.LONG ? "l" : kind == TypeKind.DOUBLE ? "d" : pick(new String[] {"i", "i", "i", "b", "v"});
            code.fieldAccess(opcode, NODE, name, name.equals("b") ? CD_byte : kind.upperBound());
        }

        void index() {
            if (!counters.isEmpty() && pick(3) > 0) code.iload(counters.get(pick(counters.size())));
            else if (pick(2) == 0) code.loadConstant(pick(4));
            else { number(TypeKind.INT, 1); code.loadConstant(pick(6) == 0 ? 7 : 3).iand(); }
        }

        void node(int depth) {
            switch (depth <= 0 ? 20 : pick(depth == 1 ? 40 : 12)) {
                case 0, 1, 2 -> {
                    ClassDesc type = pick(NODES);
                    code.new_(type).dup();
                    number(TypeKind.INT, depth - 1);
                    code.invokespecial(type, INIT_NAME, MethodTypeDesc.of(CD_void, CD_int)).checkcast(NODE);
                }
                case 3 -> { node(depth - 1); code.getfield(NODE, "next", NODE); }
                case 4 -> { code.aload(nodes); index(); code.aaload(); }
                case 5 -> { node(depth - 1); code.checkcast(pick(NODES)).checkcast(NODE); }
                case 6 -> code.getstatic(MAIN, "kept", NODE);
                case 7 -> either(() -> node(depth - 1), () -> node(depth - 1));
                default -> code.aload(local(TypeKind.REFERENCE));
            }
        }

        void number(TypeKind kind, int depth) {
            boolean isWhole = kind == TypeKind.INT || kind == TypeKind.LONG;
            String prefix = kind.name().substring(0, 1);
            switch (depth <= 0 ? pick(3) : pick(kind == TypeKind.INT ? 19 : 13)) {
                case 0 -> {
                    long whole = pick(2) == 0 ? pick(9) : EDGES[pick(EDGES.length)];
                    double real = REAL_EDGES[pick(REAL_EDGES.length)];
                    switch (kind) {
                        case INT -> code.loadConstant((int) whole);
                        case LONG -> code.loadConstant(whole);
                        case FLOAT -> code.loadConstant((float) real);
                        default -> code.loadConstant(real);
                    }
                }
                case 1, 2 -> code.loadLocal(kind, kind == TypeKind.INT && !counters.isEmpty() && pick(2) == 0 ? counters.getLast() : local(kind));
                case 3, 4, 5, 6 -> {
                    String[] names = {"ADD", "SUB", "MUL", "DIV", "REM", "ADD", "AND", "OR", "XOR", "SHL", "SHR", "USHR"};
                    String name = names[pick(isWhole ? names.length : 5)];
                    number(kind, depth - 1);
                    number(name.contains("SH") ? TypeKind.INT : kind, depth - 1);
                    if (isWhole && (name.equals("DIV") || name.equals("REM")) && pick(4) > 0) {
                        code.loadConstant(1).conversion(TypeKind.INT, kind);
                        operator(prefix + "OR");
                    }
                    operator(prefix + name);
                }
                case 7 -> { number(kind, depth - 1); operator(prefix + "NEG"); }
                case 8 -> { TypeKind from = pick(NUMBERS); number(from, depth - 1); code.conversion(from, kind); }
                case 9 -> either(() -> number(kind, depth - 1), () -> number(kind, depth - 1));
                case 10 -> {
                    String name = pick(new String[] {"min", "max", "abs"});
                    ClassDesc[] parameters = new ClassDesc[name.equals("abs") ? 1 : 2];
                    for (int index = 0; index < parameters.length; index++) { parameters[index] = kind.upperBound(); number(kind, depth - 1); }
                    code.invokestatic(MATH, name, MethodTypeDesc.of(kind.upperBound(), parameters));
                }
                case 11 -> { TypeKind stored = kind == TypeKind.FLOAT ? TypeKind.DOUBLE : kind; node(1); field(Opcode.GETFIELD, stored); code.conversion(stored, kind); }
                case 12 -> {
                    if (method == 0 || counters.size() > 1) { number(kind, depth - 1); return; }
                    number(TypeKind.INT, 1); number(TypeKind.LONG, 0); number(TypeKind.DOUBLE, 0); node(2);
                    code.invokestatic(self, "m" + pick(method), TYPE).conversion(TypeKind.LONG, kind);
                }
                case 13, 14 -> { code.aload(numbers); index(); code.arrayLoad(element); }
                case 15 -> { number(kind, depth - 1); code.conversion(kind, ELEMENTS[1 + pick(3)]); }
                case 16 -> compare(depth - 1);
                default -> {
                    node(1);
                    number(kind, depth - 1);
                    switch (pick(5)) {
                        case 0 -> code.invokevirtual(NODE, "locked", INT_TO_INT);
                        case 1, 2 -> code.invokeinterface(MAIN.nested("Valued"), "value", INT_TO_INT);
                        default -> code.invokevirtual(NODE, "value", INT_TO_INT);
                    }
                }
            }
        }
    }
}
