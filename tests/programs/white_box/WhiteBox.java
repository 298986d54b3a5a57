// Directs the compiler through the natives of OpenJDK's class of this name, and prints what it reports.
// Given a class, it runs that, compiles all of it, and prints the architecture.
package jdk.test.whitebox;

import java.lang.reflect.Executable;

public class WhiteBox {
    private static native void registerNatives();
    private native boolean isMethodCompiled0(Executable method, boolean osr);
    private native boolean isMethodCompilable0(Executable method, int level, boolean osr);
    private native boolean enqueueMethodForCompilation0(Executable method, int level, int entryBci);
    private native void makeMethodNotCompilable0(Executable method, int level, boolean osr);
    private native int deoptimizeMethod0(Executable method, boolean osr);
    private native void clearMethodState0(Executable method);

    static int twice(int value) { return 2 * value; }

    public static void main(String[] args) throws Exception {
        registerNatives();
        WhiteBox box = new WhiteBox();
        if (args.length > 0) {
            box.compileAll(ClassLoader.getSystemClassLoader().loadClass(args[0]));
            return;
        }
        Executable twice = WhiteBox.class.getDeclaredMethod("twice", int.class);
        box.report("at first", twice);
        box.compile(twice);
        box.report("compiled", twice);
        box.deoptimizeMethod0(twice, false);
        box.report("discarded", twice);
        box.makeMethodNotCompilable0(twice, -1, false);
        for (int i = 0; i < 100_000; i++) twice(i);
        box.compile(twice);
        box.report("refused", twice);
        box.clearMethodState0(twice);
        box.compile(twice);
        box.report("cleared", twice);
    }

    void compile(Executable method) throws InterruptedException {
        if (!enqueueMethodForCompilation0(method, 4, -1)) return;
        while (!isMethodCompiled0(method, false)) Thread.sleep(1);
    }

    void compileAll(Class<?> program) throws Exception {
        program.getMethod("main", String[].class).invoke(null, (Object) null);
        for (Class<?> member : program.getNestMembers()) {
            for (Executable method : member.getDeclaredMethods()) compile(method);
            for (Executable constructor : member.getDeclaredConstructors()) compile(constructor);
        }
        System.out.println(System.getProperty("os.arch"));
    }

    void report(String when, Executable method) {
        System.out.println(when + ": " + isMethodCompiled0(method, false) + " " + isMethodCompilable0(method, -1, false) + " " + twice(21));
    }
}
