// java: --enable-native-access=ALL-UNNAMED -Xmx64m
// A JNI library of the program's own, built with `cc`: calls both ways, references, arrays, strings, and threads.
import java.lang.reflect.*;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

public class Jni {
    static final String LIBRARY = """
        #include <jni.h>
        #include <pthread.h>
        #include <string.h>
        #define J(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
        #define NATIVE(type, name, ...) JNIEXPORT type Java_Jni_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)

        static JavaVM *vm;
        static jclass main_class;

        static void collect(JNIEnv *env) {
            jclass system = J(FindClass, "java/lang/System");
            J(CallStaticVoidMethod, system, J(GetStaticMethodID, system, "gc", "()V"));
        }

        static jint answer(JNIEnv *env, jclass self) { return 42; }

        JNIEXPORT jint JNI_OnLoad(JavaVM *loaded_into, void *reserved) {
            JNIEnv *env;
            vm = loaded_into;
            (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_21);
            main_class = J(NewGlobalRef, J(FindClass, "Jni"));
            JNINativeMethod method = {"registered", "()I", answer};
            return J(RegisterNatives, main_class, &method, 1) == 0 ? JNI_VERSION_21 : JNI_ERR;
        }

        NATIVE(jbyte, narrow__B, jbyte value) { return value + 1; }
        NATIVE(jchar, narrow__C, jchar value) { return value + 1; }
        NATIVE(jshort, narrow__S, jshort value) { return value + 1; }
        NATIVE(jfloat, narrow__F, jfloat value) { return value + 1; }

        #define MANY z, b, c, s, i, j, f, d, o, d2, f2, d3, d4, d5, d6, f3, i2, d7
        NATIVE(jobject, many, jboolean z, jbyte b, jchar c, jshort s, jint i, jlong j, jfloat f, jdouble d, jobject o,
               jdouble d2, jfloat f2, jdouble d3, jdouble d4, jdouble d5, jdouble d6, jfloat f3, jint i2, jdouble d7) {
            jmethodID list = J(GetStaticMethodID, self, "list", "(ZBCSIJFDLjava/lang/Object;DFDDDDFID)Ljava/util/List;");
            collect(env);
            return J(CallStaticObjectMethod, self, list, MANY);
        }

        static jdouble through_list(JNIEnv *env, jobject shape, jmethodID method, ...) {
            va_list arguments;
            va_start(arguments, method);
            jdouble result = J(CallDoubleMethodV, shape, method, arguments);
            va_end(arguments);
            return result;
        }

        NATIVE(jdoubleArray, dispatch) {
            jclass base = J(FindClass, "Jni$Base"), derived = J(FindClass, "Jni$Derived");
            jobject object = J(NewObject, derived, J(GetMethodID, derived, "<init>", "(J)V"), (jlong) 1 << 40);
            jmethodID scale = J(GetMethodID, base, "scale", "(FB)D");
            jvalue values[2] = {{.f = 0.5}, {.b = -3}};
            J(SetStaticShortField, derived, J(GetStaticFieldID, derived, "shared", "S"), -7);
            jdouble results[] = {
                J(CallDoubleMethod, object, scale, 0.5f, -3),
                J(CallDoubleMethodA, object, scale, values),
                through_list(env, object, scale, 0.5f, -3),
                J(CallNonvirtualDoubleMethod, object, base, scale, 0.5f, -3),
                J(CallNonvirtualDoubleMethodA, object, base, scale, values),
                J(GetLongField, object, J(GetFieldID, derived, "size", "J")),
                J(GetStaticShortField, base, J(GetStaticFieldID, base, "shared", "S")),
                J(IsSameObject, J(GetSuperclass, derived), base) + 2 * J(IsAssignableFrom, base, derived),
            };
            jdoubleArray array = J(NewDoubleArray, 8);
            J(SetDoubleArrayRegion, array, 0, 8, results);
            return array;
        }

        NATIVE(void, fail, jint how) {
            jint buffer[4];
            switch (how) {
            case 0: J(FindClass, "no/Such"); break;
            case 1: J(GetMethodID, self, "absent", "()V"); break;
            case 2: J(GetStaticFieldID, self, "absent", "I"); break;
            case 3: J(GetIntArrayRegion, J(NewIntArray, 3), 1, 4, buffer); break;
            case 4: J(SetObjectArrayElement, J(NewObjectArray, 1, J(FindClass, "java/lang/String"), NULL), 0, self); break;
            case 5: J(MonitorExit, self); break;
            case 6: J(AllocObject, J(FindClass, "java/util/List")); break;
            case 7: J(NewLongArray, 1 << 28); break;
            case 8: J(GetStringRegion, J(NewStringUTF, "ab"), 1, 2, (jchar *) buffer); break;
            default: {
                jstring text = J(NewStringUTF, "still pending");
                const char *chars = J(GetStringUTFChars, text, NULL);
                J(ThrowNew, J(FindClass, "java/lang/IllegalStateException"), chars);
                jthrowable thrown = J(ExceptionOccurred);
                J(ExceptionClear);
                collect(env);
                J(Throw, thrown);
                J(ReleaseStringUTFChars, text, chars);
                J(DeleteLocalRef, thrown);
            }
            }
        }

        NATIVE(jintArray, references) {
            jobject kept = J(AllocObject, self), dropped = J(AllocObject, self);
            jweak to_kept = J(NewWeakGlobalRef, kept), to_dropped = J(NewWeakGlobalRef, dropped);
            J(DeleteLocalRef, dropped);
            J(PushLocalFrame, 4);
            jobject previous = J(NewLocalRef, kept);
            for (int turn = 0; turn < 2200000; turn++) {
                jobject next = J(NewLocalRef, previous);
                J(DeleteLocalRef, previous);
                previous = next;
            }
            previous = J(PopLocalFrame, previous);
            collect(env);
            jint results[] = {J(IsSameObject, to_kept, previous), J(IsSameObject, to_dropped, NULL),
                J(GetObjectRefType, kept), J(GetObjectRefType, main_class), J(GetObjectRefType, to_kept)};
            J(DeleteWeakGlobalRef, to_kept);
            J(DeleteWeakGlobalRef, to_dropped);
            jintArray array = J(NewIntArray, 5);
            J(SetIntArrayRegion, array, 0, 5, results);
            return array;
        }

        NATIVE(jstring, strings, jstring text) {
            char bytes[64];
            jchar units[16];
            const jchar *chars = J(GetStringChars, text, NULL);
            jsize length = J(GetStringLength, text);
            for (int index = 0; index < length; index++) units[index] = chars[length - 1 - index];
            J(ReleaseStringChars, text, chars);
            jstring reversed = J(NewString, units, length);
            J(GetStringUTFRegion, reversed, 1, length - 1, bytes);
            sprintf(bytes + strlen(bytes), "%d", J(GetStringUTFLength, text));
            return J(NewStringUTF, bytes);
        }

        NATIVE(void, release, jshortArray array, jint mode) {
            jshort *elements = J(GetShortArrayElements, array, NULL);
            collect(env);
            elements[mode] = 1;
            J(ReleaseShortArrayElements, array, elements, mode);
            if (mode == JNI_COMMIT) J(ReleaseShortArrayElements, array, elements, JNI_ABORT);
        }

        NATIVE(void, add, jintArray to, jintArray from) {
            jsize length = J(GetArrayLength, from);
            jint *sums = J(GetPrimitiveArrayCritical, to, NULL), *terms = J(GetPrimitiveArrayCritical, from, NULL);
            for (int index = 0; index < length; index++) sums[index] += terms[index];
            J(ReleasePrimitiveArrayCritical, from, terms, JNI_ABORT);
            J(ReleasePrimitiveArrayCritical, to, sums, 0);
        }

        NATIVE(jobject, tail, jobject buffer) {
            return J(NewDirectByteBuffer, (char *) J(GetDirectBufferAddress, buffer) + 1, J(GetDirectBufferCapacity, buffer) - 1);
        }

        NATIVE(jobject, reflect, jobject method) {
            return J(ToReflectedMethod, self, J(FromReflectedMethod, method), JNI_TRUE);
        }

        NATIVE(void, callLocked, jobject lock, jobject task) {
            J(MonitorEnter, lock);
            J(CallVoidMethod, task, J(GetMethodID, J(FindClass, "java/lang/Runnable"), "run", "()V"));
            J(MonitorExit, lock);
        }

        static void *visit(void *task) {
            JNIEnv *env;
            JavaVMAttachArgs options = {JNI_VERSION_21, "visitor", NULL};
            for (int turn = 0; turn < 2; turn++) {
                if ((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_21) != JNI_EDETACHED) break;
                (*vm)->AttachCurrentThreadAsDaemon(vm, (void **) &env, &options);
                Java_Jni_callLocked(env, NULL, J(FindClass, "Jni"), task);
                (*vm)->DetachCurrentThread(vm);
            }
            return NULL;
        }

        NATIVE(void, runAttached, jobject task) {
            pthread_t thread;
            jobject shared = J(NewGlobalRef, task);
            pthread_create(&thread, NULL, visit, shared);
            pthread_join(thread, NULL);
            J(DeleteGlobalRef, shared);
        }
        """;

    static class Base {
        static short shared;
        long size;
        double scale(float factor, byte offset) { return size * factor + offset; }
    }

    static class Derived extends Base {
        Derived(long size) { this.size = size; }
        @Override double scale(float factor, byte offset) { return factor * offset; }
    }

    static native int registered();
    static native void unbound(int[] values);
    static native byte narrow(byte value);
    static native char narrow(char value);
    static native short narrow(short value);
    static native float narrow(float value);
    static native Object many(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object o,
            double d2, float f2, double d3, double d4, double d5, double d6, float f3, int i2, double d7);
    static native double[] dispatch();
    static native void fail(int how);
    static native int[] references();
    static native String strings(String text);
    static native void release(short[] array, int mode);
    static native void add(int[] to, int[] from);
    static native ByteBuffer tail(ByteBuffer buffer);
    static native Method reflect(Method method);
    static native void callLocked(Object lock, Runnable task);
    static native void runAttached(Runnable task);

    static List<Object> list(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object o,
            double d2, float f2, double d3, double d4, double d5, double d6, float f3, int i2, double d7) {
        return List.of(z, b, (int) c, s, i, j, f, d, o, d2, f2, d3, d4, d5, d6, f3, i2, d7);
    }

    static void load() throws Exception {
        Path folder = Files.createTempDirectory("jni");
        Path source = Files.writeString(folder.resolve("jni.c"), LIBRARY), library = folder.resolve("libjni.so");
        Path include = Path.of(System.getProperty("java.home"), "include");
        Process compiler = new ProcessBuilder("cc", "-shared", "-fPIC", "-pthread", "-I" + include,
                "-I" + include.resolve("linux"), "-o", library.toString(), source.toString()).inheritIO().start();
        if (compiler.waitFor() != 0) throw new AssertionError("cc failed");
        try {
            System.load(source.toString());
        } catch (UnsatisfiedLinkError refused) {
            System.out.println("not a library: " + refused.getMessage().contains("invalid ELF header"));
        }
        System.load(library.toString());
        for (Path path : List.of(source, library, folder)) Files.delete(path);
    }

    static volatile Object garbage;

    static int addWhileCollecting(int length) throws Exception {
        Thread collector = Thread.ofPlatform().start(() -> {
            for (int turn = 0; turn < 20_000; turn++) garbage = new byte[8000];
        });
        int wrong = 0;
        do {
            int[] sums = new int[length], terms = new int[1000];
            terms[999] = 3;
            add(sums, terms);
            add(sums, terms);
            if (sums[999] != 6) wrong++;
        } while (collector.isAlive());
        return wrong;
    }

    static void recurse() { callLocked(Jni.class, Jni::recurse); }

    public static void main(String[] arguments) throws Exception {
        load();
        System.out.println(registered());
        try {
            unbound(null);
        } catch (UnsatisfiedLinkError error) {
            System.out.println(error);
        }
        System.out.println(narrow((byte) 127) + " " + (int) narrow('\ufffe') + " " + narrow((short) -5) + " " + narrow(1.5f));
        System.out.println(many(true, (byte) -1, '\uffff', (short) -2, -3, -1L << 40, 0.5f, 1.5, new StringBuilder("moved"),
                2.5, 3.5f, 4.5, 5.5, 6.5, 7.5, 8.5f, 9, 10.5));
        System.out.println(Arrays.toString(dispatch()));
        for (int how = 0; how <= 9; how++) {
            try {
                fail(how);
                System.out.println("nothing thrown");
            } catch (Throwable thrown) {
                System.out.println(how == 4 || how == 5 ? thrown.getClass() : thrown);
            }
        }
        System.out.println(Arrays.toString(references()));
        System.out.println(strings("a\0\u00e9\u20ac\ud800z").chars().boxed().toList());

        short[] released = new short[3];
        for (int mode = 0; mode < 3; mode++) release(released, mode);
        System.out.println(Arrays.toString(released));
        System.out.println(addWhileCollecting(1000) + " " + addWhileCollecting(100_000));

        ByteBuffer tail = tail(ByteBuffer.allocateDirect(8).putLong(0, 0x0102030405060708L));
        System.out.println(tail.capacity() + " " + tail.get(0));
        System.out.println(reflect(Jni.class.getDeclaredMethod("narrow", char.class)));

        Runnable introduce = () -> {
            Thread thread = Thread.currentThread();
            System.gc();
            System.out.println(thread.getName() + " " + thread.isDaemon() + " " + Thread.holdsLock(Jni.class));
        };
        runAttached(introduce);
        Thread.ofVirtual().name("pinned").start(() -> callLocked(Jni.class, () -> {
            java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
            introduce.run();
        })).join();
        try {
            recurse();
        } catch (StackOverflowError overflow) {
            System.out.println("overflow through C, still locked: " + Thread.holdsLock(Jni.class));
        }
    }
}
