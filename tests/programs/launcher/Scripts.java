import static java.lang.constant.ConstantDescs.CD_String;

import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.nio.file.Files;
import java.nio.file.Path;

/** Runs this many generated classes, each with a long literal of its own, and prints the peak of resident KiB. */
public class Scripts extends ClassLoader {
    static byte[] compile(int number, String literal) {
        return ClassFile.of().build(ClassDesc.of("Script" + number), script -> script.withMethodBody(
                "run",
                MethodTypeDesc.of(CD_String),
                ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC,
                code -> code.ldc(literal).areturn()));
    }

    public static void main(String[] args) throws Exception {
        for (int number = 0; number < Integer.parseInt(args[0]); number++) {
            String literal = number + "-".repeat(20_000);
            byte[] bytes = compile(number, literal);
            Object result = new Scripts().defineClass(null, bytes, 0, bytes.length).getMethod("run").invoke(null);
            if (!literal.equals(result)) throw new AssertionError(number);
        }
        for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
            if (line.startsWith("VmHWM")) System.out.print(line.replaceAll("\\D", ""));
        }
    }
}
