// Modules defined at run time: readability and exports as linking sees them, services, and layers that are refused.
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.constant.*;
import java.lang.module.*;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.function.*;

public class Layers {
    /** Makes up each class that it is asked for: a Supplier of the class that its own name ends with. */
    static class Maker extends ClassLoader {
        Maker() {
            super("maker", null);
        }

        protected Class<?> findClass(String name) {
            String[] parts = name.split("\\.Uses");
            ClassDesc used = ClassDesc.of(parts.length > 1 ? parts[1].replace('_', '.').substring(1) : name);
            byte[] bytes = ClassFile.of().build(ClassDesc.of(name), type -> type.withFlags(ACC_PUBLIC)
                    .withInterfaceSymbols(ClassDesc.of("java.util.function.Supplier"))
                    .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC, code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())
                    .withMethodBody("get", MethodTypeDesc.of(CD_Object), ACC_PUBLIC, code -> code.ldc(used).areturn()));
            return defineClass(name, bytes, 0, bytes.length);
        }

        protected Class<?> findClass(String module, String name) {
            return findClass(name);
        }

        Object run(String name) throws Exception {
            return ((Supplier<?>) loadClass(name).getConstructor().newInstance()).get();
        }
    }

    static ModuleLayer.Controller define(ClassLoader loader, ModuleDescriptor... descriptors) {
        Map<String, ModuleReference> references = new TreeMap<>();
        for (ModuleDescriptor descriptor : descriptors) {
            references.put(descriptor.name(), new ModuleReference(descriptor, null) {
                public ModuleReader open() { throw new UnsupportedOperationException(); }
            });
        }
        ModuleFinder finder = new ModuleFinder() {
            public Optional<ModuleReference> find(String name) { return Optional.ofNullable(references.get(name)); }
            public Set<ModuleReference> findAll() { return Set.copyOf(references.values()); }
        };
        Configuration configuration = ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), references.keySet());
        return ModuleLayer.defineModules(configuration, List.of(ModuleLayer.boot()), name -> loader);
    }

    public static void main(String[] args) throws Exception {
        Maker maker = new Maker();
        ModuleLayer.Controller controller = define(maker,
                ModuleDescriptor.newModule("app").version("1.2").requires("lib").exports("app").build(),
                ModuleDescriptor.newModule("lib").exports("lib.api").exports("lib.friends", Set.of("app")).exports("lib.others", Set.of("stranger"))
                        .packages(Set.of("lib.inside")).provides("java.util.function.Supplier", List.of("lib.inside.Provider")).build(),
                ModuleDescriptor.newModule("stranger").exports("stranger").build());
        Function<String, Module> module = name -> controller.layer().findModule(name).orElseThrow();
        for (String used : List.of("lib_api", "lib_friends", "lib_others", "lib_inside", "stranger", "loose")) {
            attempt(used, () -> maker.run("app.Uses_" + used + "_A"));
        }
        attempt("from no module", () -> maker.run("loose.Uses_lib_api_A"));
        attempt("from no module, inside", () -> maker.run("loose.Uses_lib_inside_A"));
        attempt("inside the JDK", () -> maker.run("loose.Uses_jdk_internal_misc_VM"));
        controller.addExports(module.apply("lib"), "lib.inside", module.apply("app"));
        controller.addReads(module.apply("app"), module.apply("stranger")).addReads(module.apply("app"), maker.getUnnamedModule());
        for (String used : List.of("lib_inside", "stranger", "loose")) {
            attempt(used + " once allowed", () -> maker.run("app.Uses_" + used + "_B"));
        }
        attempt("a failure sticks", () -> maker.run("app.Uses_stranger_A"));
        attempt("cast", () -> (String) maker.loadClass("app.A").getConstructor().newInstance());
        attempt("modules", () -> maker.loadClass("app.A").arrayType().getModule() + " " + maker.loadClass("loose.A").getModule().isNamed());
        attempt("service", () -> ServiceLoader.load(controller.layer(), Supplier.class).findFirst().orElseThrow().get());
        attempt("JDK service", () -> java.util.spi.ToolProvider.findFirst("jar").orElseThrow().getClass().getModule());

        attempt("same module", () -> define(maker, ModuleDescriptor.newModule("app").build()));
        attempt("same package", () -> define(maker, ModuleDescriptor.newModule("other").exports("lib.api").build()));
        attempt("package in use", () -> define(maker, ModuleDescriptor.newModule("other").exports("loose").build()));
        attempt("reserved package", () -> define(maker, ModuleDescriptor.newModule("other").exports("java.mine").build()));
    }

    static void attempt(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Throwable e) {
            System.out.println(label + ": " + e.toString().replaceAll(" @(0x)?\\p{XDigit}+", " @ID"));
        }
    }
}
