// `jsr` and `ret`, as compilers before Java 6 wrote `finally`. The collector runs inside the subroutine, while a
// local of its caller holds an object on one call and a number on the other.
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.instruction.DiscontinuedInstruction.JsrInstruction;
import java.lang.classfile.instruction.DiscontinuedInstruction.RetInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;

public class Subroutines {
    static void body(CodeBuilder code) {
        Label number = code.newLabel(), subroutine = code.newLabel();
        MethodTypeDesc intToString = MethodTypeDesc.of(CD_String, CD_int);
        code.iload(0).iconst_1().iand().ifeq(number);
        code.iload(0).invokestatic(CD_String, "valueOf", intToString).astore(2);
        code.with(JsrInstruction.of(subroutine)).aload(2).areturn();
        code.labelBinding(number).iload(0).istore(2);
        code.with(JsrInstruction.of(subroutine)).iload(2).invokestatic(CD_String, "valueOf", intToString).areturn();
        code.labelBinding(subroutine).astore(3);
        code.aload(1).invokeinterface(ClassDesc.of("java.lang.Runnable"), "run", MTD_void).with(RetInstruction.of(3));
    }

    public static void main(String[] args) throws Exception {
        MethodTypeDesc type = MethodTypeDesc.of(CD_String, CD_int, ClassDesc.of("java.lang.Runnable"));
        byte[] bytes = ClassFile.of().build(ClassDesc.of("Old"), old -> old.withVersion(48, 0)
                .withMethodBody("run", type, ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC, Subroutines::body));
        Method run = MethodHandles.lookup().defineClass(bytes).getMethod("run", int.class, Runnable.class);
        Runnable idle = () -> {}, collect = System::gc;
        for (int number = 0; number < 20_000; number++) {
            boolean shown = number % 5000 < 2;
            Object text = run.invoke(null, number, shown ? collect : idle);
            if (shown || !text.equals(String.valueOf(number))) System.out.println(text);
        }
    }
}
