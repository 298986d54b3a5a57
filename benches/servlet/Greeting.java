import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.*;
import java.io.IOException;

/** The servlet that `benches/tomcat` loads. */
@WebServlet("/greeting")
public class Greeting extends HttpServlet {
    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        if (!Thread.currentThread().isVirtual()) throw new IllegalStateException("not on a virtual thread");
        response.setContentType("text/plain;charset=UTF-8");
        response.getWriter().println("Hello, " + request.getParameter("name"));
    }
}
