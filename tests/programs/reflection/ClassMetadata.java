// javac: -parameters
// java: -ea:ClassMetadata$Checked
// What classes and members say of themselves: nesting, flags, parameters, type annotations, packages and names.
import java.lang.annotation.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.Callable;

public class ClassMetadata {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.TYPE_PARAMETER})
    @Repeatable(Tags.class)
    @interface Tag {
        long number() default 1L << 40;
        double share() default 0.5;
        float ratio() default 0.25f;
        String text() default "\u00e9\0\ud83d\ude00";
    }

    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.TYPE_PARAMETER})
    @interface Tags {
        Tag[] value();
    }

    protected static final class Member<@Tag(number = 1) T> extends @Tag(number = 2) ArrayList<T> {
        List<@Tag(number = 3) @Tag(number = 4) String> names;
        @Tag(number = 5) int size(final int @Tag(number = 6) [] sizes, String... rest) throws @Tag(number = 7) Exception { return 0; }
    }

    private enum Level { LOW, HIGH { } }
    sealed interface Shape { }
    record Square(@Tag(number = 8) int side) implements Shape { }
    record Nothing() implements Shape { }
    class Inner { Inner(int size) { } }

    static class Checked {
        static boolean isOn() { try { assert false; return false; } catch (AssertionError e) { return true; } }
    }

    static final Object IN_INITIALISER = new Object() { };
    final Object inConstructor;

    ClassMetadata() {
        class InConstructor { }
        inConstructor = new InConstructor();
    }

    public static void main(String[] args) throws Exception {
        Runnable lambda = () -> { };
        for (Class<?> type : List.of(ClassMetadata.class, Member.class, Member[][].class, Level.class, Level.HIGH.getClass(), Shape.class, Nothing.class,
                Tag.class, Inner.class, IN_INITIALISER.getClass(), new ClassMetadata().inConstructor.getClass(), int.class, long[].class)) {
            System.out.println(type.toGenericString() + " " + type.accessFlags() + " " + type.descriptorString() + " [" + type.getPackageName() + "]");
            System.out.println("  declared by " + type.getDeclaringClass() + " in " + type.getEnclosingClass() + " " + type.getEnclosingConstructor()
                    + " host " + type.getNestHost() + " " + Arrays.toString(type.getInterfaces()) + " " + sorted(type.getPermittedSubclasses())
                    + " " + sorted(type.getRecordComponents()) + " " + sorted(type.getDeclaredConstructors()) + " " + sorted(type.getDeclaredFields()));
        }
        System.out.println(sorted(ClassMetadata.class.getDeclaredClasses()));
        System.out.println(Inner.class.getNestMembers()[0] + " " + sorted(Inner.class.getNestMembers()));
        Class<?> hidden = lambda.getClass();
        System.out.println(hidden.isHidden() + " " + hidden.isSynthetic() + " " + hidden.getCanonicalName() + " " + hidden.getNestHost() + " "
                + hidden.arrayType().getName().replaceAll("0x\\p{XDigit}+", "ADDRESS") + " " + hidden.arrayType().isHidden());

        Method size = Member.class.getDeclaredMethod("size", int[].class, String[].class);
        System.out.println(Arrays.toString(size.getParameters()) + " " + Arrays.toString(Inner.class.getDeclaredConstructors()[0].getParameters()));
        for (AnnotatedElement element : List.of(Member.class.getTypeParameters()[0], Member.class.getAnnotatedSuperclass(), size.getAnnotatedReturnType(),
                size.getAnnotatedParameterTypes()[0], size.getAnnotatedExceptionTypes()[0], Square.class.getRecordComponents()[0].getAnnotatedType(),
                ((AnnotatedParameterizedType) Member.class.getDeclaredField("names").getAnnotatedType()).getAnnotatedActualTypeArguments()[0])) {
            for (Tag tag : element.getAnnotationsByType(Tag.class)) {
                System.out.println(tag.number() + " " + tag.share() + " " + tag.ratio() + " " + tag.text().chars().boxed().toList());
            }
        }
        attempt("record field", () -> { Field side = Square.class.getDeclaredField("side"); side.setAccessible(true); side.set(new Square(1), 2); return null; });
        attempt("assignable from null", () -> Object.class.isAssignableFrom(null));

        for (String name : Arrays.asList("[I", "[[Ljava.lang.String;", "[LClassMetadata;", "[V", "[", "[L;", "[Lno.Such;", "[Ljava.lang.String", "[II",
                "int", "", "java/lang/String", "java..lang.String", "Ljava.lang.String;", "no.Such", "java.sql.Date", null)) {
            attempt("name " + name, () -> Class.forName(name));
            attempt("  in the boot loader", () -> Class.forName(name, false, null));
        }
        attempt("255 dimensions", () -> Class.forName("[".repeat(255) + "I").getName().length());
        attempt("256 dimensions", () -> Class.forName("[".repeat(256) + "I"));

        // The boot loader defines this class in a module that has no location.
        java.lang.reflect.Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (proxy, method, values) -> null);
        System.out.println(String.class.getPackage() + " " + String.class.getPackage().isSealed() + " "
                + Arrays.stream(Package.getPackages()).map(Package::getName).toList().contains("java.util"));
        System.out.println("assertions " + Checked.isOn() + " " + Inner.class.desiredAssertionStatus() + " " + String.class.desiredAssertionStatus());
        ClassMetadata.class.getClassLoader().setClassAssertionStatus(Inner.class.getName(), true);
        System.out.println("switched " + Checked.class.desiredAssertionStatus() + " " + Inner.class.desiredAssertionStatus() + " "
                + Level.class.desiredAssertionStatus());
    }

    static List<String> sorted(Object[] items) {
        return items == null ? null : Arrays.stream(items).map(Object::toString).sorted().toList();
    }

    static void attempt(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Throwable e) {
            System.out.println(label + ": " + e + (e.getCause() == null ? "" : " from " + e.getCause()));
        }
    }
}
