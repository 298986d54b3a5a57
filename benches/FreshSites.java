import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.*;
import java.lang.constant.*;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;

/**
 * The first and the later executions of 10,000 call sites, in nanoseconds for each site. The callers are loaded and
 * verified beforehand, and no two sites share a constant. Nothing runs often enough to be compiled.
 */
public class FreshSites {
    static final int CALLERS = 100, CALLEES = 100, LATER_ROUNDS = 5;
    static final MethodTypeDesc STEP = MethodTypeDesc.of(CD_int, CD_int);

    public static void main(String[] args) throws Exception {
        for (Opcode call : new Opcode[] {Opcode.INVOKESTATIC, Opcode.INVOKEVIRTUAL, Opcode.INVOKEINTERFACE}) measure(call);
    }

    static void measure(Opcode call) throws Exception {
        ClassDesc steps = ClassDesc.of("Steps" + call), callee = ClassDesc.of("Callee" + call);
        int flags = ClassFile.ACC_PUBLIC | (call == Opcode.INVOKESTATIC ? ClassFile.ACC_STATIC : 0);
        MethodHandles.lookup().defineClass(ClassFile.of().build(steps, type -> {
            type.withFlags(ClassFile.ACC_INTERFACE | ClassFile.ACC_ABSTRACT);
            for (int i = 0; i < CALLEES; i++) type.withMethod("step" + i, STEP, ClassFile.ACC_PUBLIC | ClassFile.ACC_ABSTRACT, _ -> {});
        }));
        Object receiver = instantiate(callee, steps, type -> {
            for (int i = 0; i < CALLEES; i++) {
                type.withMethodBody("step" + i, STEP, flags, code -> code.iload(code.parameterSlot(0)).iconst_1().iadd().ireturn());
            }
        });
        ClassDesc named = call == Opcode.INVOKEINTERFACE ? steps : callee;
        var callers = new Object[CALLERS];
        for (int index = 0; index < CALLERS; index++) {
            callers[index] = instantiate(ClassDesc.of("Caller" + call + index), ClassDesc.of(ToIntFunction.class.getName()), type ->
                type.withMethodBody("applyAsInt", MethodTypeDesc.of(CD_int, CD_Object), ClassFile.ACC_PUBLIC, code -> {
                    code.aload(1).checkcast(named).astore(1).iconst_0();
                    for (int i = 0; i < CALLEES; i++) {
                        if (call != Opcode.INVOKESTATIC) code.aload(1).swap();
                        code.invoke(call, named, "step" + i, STEP, call == Opcode.INVOKEINTERFACE);
                    }
                    code.ireturn();
                }));
        }
        double first = round(callers, receiver);
        double[] later = new double[LATER_ROUNDS];
        for (int i = 0; i < LATER_ROUNDS; i++) later[i] = round(callers, receiver);
        Arrays.sort(later);
        Rounds.print(call.name().toLowerCase() + "-first", first, "ns");
        Rounds.print(call.name().toLowerCase() + "-later", later[LATER_ROUNDS / 2], "ns");
    }

    @SuppressWarnings("unchecked")
    static double round(Object[] callers, Object receiver) {
        long start = System.nanoTime();
        for (Object caller : callers) Rounds.check(((ToIntFunction<Object>) caller).applyAsInt(receiver), CALLEES);
        return (System.nanoTime() - start) / (double) (CALLERS * CALLEES);
    }

    static Object instantiate(ClassDesc name, ClassDesc implemented, Consumer<ClassBuilder> members) throws Exception {
        byte[] bytes = ClassFile.of().build(name, type -> members.accept(type
            .withInterfaceSymbols(implemented)
            .withMethodBody(INIT_NAME, MTD_void, ClassFile.ACC_PUBLIC, code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())));
        return MethodHandles.lookup().defineClass(bytes).getConstructor().newInstance();
    }
}
