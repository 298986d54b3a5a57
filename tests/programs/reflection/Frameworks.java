// Parts of the JDK that are built on reflection and on classes made at run time: beans, XSLT, MBeans and interface adapters.
import java.beans.*;
import java.io.*;
import java.lang.invoke.*;
import java.util.*;
import java.util.function.IntBinaryOperator;
import javax.management.*;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.stream.*;

public class Frameworks {
    public interface CounterMBean {
        int getCount();
        void setCount(int count);
        String describe(String prefix);
    }

    public static class Counter implements CounterMBean {
        private int count;
        public int getCount() { return count; }
        public void setCount(int count) { this.count = count; }
        public String describe(String prefix) { return prefix + count; }
    }

    public static void main(String[] args) throws Exception {
        for (PropertyDescriptor property : Introspector.getBeanInfo(Counter.class).getPropertyDescriptors()) {
            System.out.println(property.getName() + " " + property.getPropertyType() + " " + property.getWriteMethod());
        }
        Counter counter = new Counter();
        counter.setCount(5);
        ByteArrayOutputStream xml = new ByteArrayOutputStream();
        try (XMLEncoder encoder = new XMLEncoder(xml)) {
            encoder.writeObject(new ArrayList<>(List.of(counter)));
        }
        System.out.println(((Counter) ((List<?>) new XMLDecoder(new ByteArrayInputStream(xml.toByteArray())).readObject()).getFirst()).getCount());

        String style = """
                <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"><xsl:output method="text"/>
                <xsl:template match="/"><xsl:for-each select="//n"><xsl:sort select="." data-type="number"/><xsl:value-of select=". * 2"/>;</xsl:for-each>
                </xsl:template></xsl:stylesheet>""";
        StringWriter text = new StringWriter();
        TransformerFactory.newInstance().newTransformer(new StreamSource(new StringReader(style)))
                .transform(new StreamSource(new StringReader("<all><n>10</n><n>9</n></all>")), new StreamResult(text));
        System.out.println(text);

        MBeanServer server = MBeanServerFactory.newMBeanServer();
        ObjectName name = new ObjectName("test:type=Counter");
        server.registerMBean(counter, name);
        server.setAttribute(name, new Attribute("Count", 6));
        System.out.println(JMX.newMBeanProxy(server, name, CounterMBean.class).describe("count "));

        MethodHandle max = MethodHandles.lookup().findStatic(Math.class, "max", MethodType.methodType(int.class, int.class, int.class));
        System.out.println(MethodHandleProxies.asInterfaceInstance(IntBinaryOperator.class, max).applyAsInt(3, 4));
    }
}
