import java.nio.charset.StandardCharsets;
import java.util.Collections;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.MapMessage;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Sends each line of its input to the queue "orders", as text and as bytes in turn, and the line "map" as a map. Then
 * prints the depth of a queue.
 */
public class Client {
    /** The arguments are the broker's URL, the user, the password and that queue. */
    public static void main(String[] arguments) throws Exception {
        Connection connection = new ActiveMQConnectionFactory(arguments[0]).createConnection(arguments[1], arguments[2]);
        connection.start();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        Queue queue = session.createQueue("orders");
        MessageProducer producer = session.createProducer(queue);
        int count = 0;
        for (String line : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).lines().toList()) {
            if (line.equals("map")) {
                MapMessage message = session.createMapMessage();
                message.setString("name", "in a map");
                producer.send(message);
            } else if (count++ % 2 == 0) {
                producer.send(session.createTextMessage(line));
            } else {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(line.getBytes(StandardCharsets.UTF_8));
                producer.send(message);
            }
        }
        session.commit();
        System.out.println(Collections.list((java.util.Enumeration<?>) session.createBrowser(session.createQueue(arguments[3])).getEnumeration()).size());
        connection.close();
    }
}
