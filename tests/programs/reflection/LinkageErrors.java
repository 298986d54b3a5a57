// What a program is told when classes do not fit together, and loaders that disagree on a name.
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.*;
import java.lang.constant.*;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.function.*;

public class LinkageErrors {
    public sealed interface Sealed permits Permitted { }
    public record Permitted() implements Sealed { }
    public static class Parent {
        private static int secret;
        public final void fixed() { }
        protected static void guarded() { }
    }
    static class Unexported { }
    public static class Shared { }
    public static class Holder {
        public static Shared field;
        public static Shared get() { return new Shared(); }
        public void take(Shared shared) { }
    }
    public interface Taker { void take(Shared shared); }

    static class Definer extends ClassLoader {
        Definer() {
            super("definer", LinkageErrors.class.getClassLoader());
        }

        Class<?> define(String name, byte[] bytes) { return defineClass(name, bytes, 0, bytes.length); }
        Class<?> define(byte[] bytes, int offset, int length) { return defineClass(null, bytes, offset, length); }
        Class<?> define(ByteBuffer bytes) { return defineClass(null, bytes, null); }
        Class<?> define(String name, Consumer<ClassBuilder> parts) { return define(name, build(name, parts)); }

        Object run(Consumer<CodeBuilder> body) throws Throwable {
            Class<?> type = define("Made", it -> it.withMethodBody("run", MTD_void, ACC_PUBLIC | ACC_STATIC, body.andThen(CodeBuilder::return_)));
            return MethodHandles.lookup().findStatic(type, "run", java.lang.invoke.MethodType.methodType(void.class)).invoke();
        }

        MethodHandles.Lookup lookup() throws IllegalAccessException {
            return MethodHandles.privateLookupIn(define("Made", it -> { }), MethodHandles.lookup());
        }

        /** From now on, this loader has a Shared of its own. */
        Definer shadowing() {
            define(Shared.class.getName(), it -> { });
            return this;
        }
    }

    static byte[] build(String name, Consumer<ClassBuilder> parts) {
        return ClassFile.of().build(ClassDesc.of(name), parts);
    }

    static ClassDesc desc(Class<?> type) {
        return type.describeConstable().orElseThrow();
    }

    static void define(String label, Consumer<ClassBuilder> parts) {
        attempt(label, () -> new Definer().define("Made", parts));
    }

    static void run(String label, Definer definer, Consumer<CodeBuilder> body) {
        attempt(label, () -> { try { return definer.run(body); } catch (Error e) { throw e; } catch (Throwable e) { return e; } });
    }

    static void run(String label, Consumer<CodeBuilder> body) {
        run(label, new Definer(), body);
    }

    public static void main(String[] args) {
        byte[] plain = build("Made", it -> { });
        ClassDesc parent = desc(Parent.class), holder = desc(Holder.class), shared = desc(Shared.class);
        attempt("twice", () -> { Definer definer = new Definer(); definer.define("Made", plain); return definer.define("Made", plain); });
        attempt("wrong name", () -> new Definer().define("a.Other", plain));
        attempt("reserved package", () -> new Definer().define(null, build("java.mine.Made", it -> { })));
        attempt("outside the array", () -> new Definer().define(plain, 1, plain.length));
        attempt("negative length", () -> new Definer().define(plain, 0, -1));
        attempt("no bytes", () -> new Definer().define(null, 0, 0));
        attempt("direct buffer", () -> new Definer().define(ByteBuffer.allocateDirect(plain.length + 1).put((byte) 0).put(plain).position(1)));
        attempt("loader answers null", () -> Class.forName("a.B", false, new ClassLoader() { public Class<?> loadClass(String name) { return null; } }));
        attempt("loader answers another", () -> Class.forName("a.B", false, new ClassLoader() { public Class<?> loadClass(String name) { return String.class; } }));

        define("missing superclass", it -> it.withSuperclass(ClassDesc.of("no.Such")));
        define("own superclass", it -> it.withSuperclass(ClassDesc.of("Made")));
        define("final superclass", it -> it.withSuperclass(CD_String));
        define("interface as superclass", it -> it.withSuperclass(CD_List));
        define("class as interface", it -> it.withInterfaceSymbols(parent));
        define("sealed", it -> it.withInterfaceSymbols(desc(Sealed.class)));
        define("hidden superclass", it -> it.withSuperclass(desc(Unexported.class)));
        define("unexported superclass", it -> it.withSuperclass(ClassDesc.of("jdk.internal.misc.VM")));
        define("unexported interface", it -> it.withInterfaceSymbols(ClassDesc.of("sun.nio.ch.Interruptible")));
        define("final method", it -> it.withSuperclass(parent).withMethodBody("fixed", MTD_void, ACC_PUBLIC, CodeBuilder::return_));

        Consumer<ClassBuilder> constructible = it -> it.withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                code -> code.aload(0).invokespecial(desc(Number.class), INIT_NAME, MTD_void).return_())
                .withSuperclass(desc(Number.class)).withInterfaceSymbols(desc(IntFunction.class));
        Callable<Object> incomplete = () -> new Definer().define("Made", constructible).getConstructor().newInstance();
        attempt("abstract in an interface", () -> ((IntFunction<?>) incomplete.call()).apply(1));
        attempt("abstract in a class", () -> ((Number) incomplete.call()).longValue());

        run("missing method", code -> code.invokestatic(parent, "absent", MTD_void));
        run("missing field", code -> code.getstatic(parent, "absent", CD_String.arrayType()));
        run("private field", code -> code.getstatic(parent, "secret", CD_int));
        run("protected method", code -> code.invokestatic(parent, "guarded", MTD_void));
        run("package class", code -> code.ldc(desc(Unexported.class)));
        run("not static", code -> code.invokestatic(parent, "fixed", MTD_void));
        run("static field", code -> code.aconst_null().getfield(holder, "field", shared));
        run("final field", code -> code.aconst_null().putstatic(desc(System.class), "out", desc(java.io.PrintStream.class)));
        run("interface as class", code -> code.aconst_null().invokevirtual(CD_List, "clear", MTD_void));
        run("new interface", code -> code.new_(CD_List));

        Consumer<CodeBuilder> get = code -> code.invokestatic(holder, "get", MethodTypeDesc.of(shared));
        System.out.println(Holder.get().getClass());
        run("loaders agree", get);
        run("loaders disagree on a method", new Definer().shadowing(), get);
        run("loaders disagree on a field", new Definer().shadowing(), code -> code.getstatic(holder, "field", shared));
        var getter = java.lang.invoke.MethodType.methodType(Shared.class);
        attempt("loaders disagree on a method's handle", () -> new Definer().shadowing().lookup().findStatic(Holder.class, "get", getter));
        attempt("loaders disagree on a field's handle", () -> new Definer().shadowing().lookup().findStaticGetter(Holder.class, "field", Shared.class));
        Definer looking = new Definer();
        attempt("a handle makes a promise", () -> looking.lookup().findStatic(Holder.class, "get", getter));
        attempt("which is broken", looking::shadowing);
        Definer bound = new Definer();
        run("a promise is made", bound, get);
        attempt("and then broken", bound::shadowing);
        Consumer<ClassBuilder> take = it -> it.withMethodBody("take", MethodTypeDesc.of(CD_void, shared), ACC_PUBLIC, CodeBuilder::return_);
        attempt("loaders disagree on an override", () -> new Definer().shadowing().define("Made", take.andThen(it -> it.withSuperclass(holder))).getFields());
        attempt("loaders disagree on an implementation",
                () -> new Definer().shadowing().define("Made", take.andThen(it -> it.withInterfaceSymbols(desc(Taker.class)))).getFields());
    }

    static void attempt(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Throwable e) {
            System.out.println(label + ": " + e.toString().replaceAll(" @(0x)?\\p{XDigit}+", " @ID"));
        }
    }
}
