/** Calls and casts whose types are known. With an argument it also breaks a guess of compiled code, and then waits. */
public class Shapes {
    interface Shape { int corners(); }
    record Dot() implements Shape { public int corners() { return 0; } }
    record Line() implements Shape { public int corners() { return 2; } }
    record Wedge() implements Shape { public int corners() { return 3; } }
    record Box() implements Shape { public int corners() { return 4; } }

    static int one(Shape shape) { return shape.corners(); }
    static int two(Shape shape) { return shape == null ? -1 : shape.corners(); }
    static int four(Shape shape) { return shape.corners(); }
    static int never(Shape shape) { return shape == null ? -1 : shape.corners(); }
    static Shape cast(Object object) { return (Shape) object; }
    static int guessed(Shape shape) { return shape.corners(); }

    public static void main(String[] args) throws Exception {
        Shape[] shapes = {new Dot(), new Line(), new Wedge(), new Box()};
        for (int i = 0; i < 600; i++) {
            one(shapes[3]);
            two(shapes[i % 3 == 0 ? 0 : 1]);
            four(shapes[i % 4]);
            never(null);
            cast(i < 100 ? null : shapes[0]);
        }
        if (args.length == 0) System.exit(3);
        for (int i = 0; i < 2000; i++) guessed(shapes[0]);
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 5; i++) guessed(shapes[1]);
        System.out.println("surprised");
        System.in.read();
    }
}
