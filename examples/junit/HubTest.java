import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.UUID;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Gives each test a hub of its own. It needs JUnit 5, and edsn-simulator on the PATH. */
class HubTest {
    static final HttpClient HTTP = HttpClient.newHttpClient();
    static Process simulator;
    static String simulatorUrl;
    String session;
    String hub;

    @BeforeAll
    static void startSimulator() throws Exception {
        var command = new ProcessBuilder("edsn-simulator", "serve", "--listen", "127.0.0.1:0");
        simulator = command.redirectError(ProcessBuilder.Redirect.DISCARD).start();
        simulatorUrl = simulator.inputReader().readLine();
    }

    @BeforeEach
    void startSession() throws Exception {
        String answer = call("POST", simulatorUrl + "/_sim/sessions", "").body();
        session = answer.replaceAll("(?s).*\"id\":\"([^\"]+)\".*", "$1");
        hub = answer.replaceAll("(?s).*\"url\":\"([^\"]+)\".*", "$1");
    }

    @AfterEach
    void endSession() throws Exception {
        call("DELETE", simulatorUrl + "/_sim/sessions/" + session, "");
    }

    @AfterAll
    static void stopSimulator() {
        simulator.destroy();
    }

    @Test
    void aLostReplyIsReplayed() throws Exception {
        call("POST", hub + "/_sim/script", "{\"script\": \"fault:6\"}");
        var messageId = UUID.randomUUID();

        assertEquals(500, pollGains(messageId));
        assertEquals(200, pollGains(messageId));

        assertTrue(call("GET", hub + "/_sim/ledger", "").body().contains("\"effects\":1,\"replays\":1"));
    }

    /** Your own client goes here. */
    int pollGains(UUID messageId) throws Exception {
        String envelope = """
            <Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>
              <GainResultRequestEnvelope xmlns="urn:nedu:edsn:data:gainresultrequest:1:standard">
                <EDSNBusinessDocumentHeader>
                  <CreationTimestamp>2027-03-01T09:00:00Z</CreationTimestamp><MessageID>%s</MessageID>
                  <Destination><Receiver><ReceiverID>8712423010208</ReceiverID></Receiver></Destination>
                  <Source><SenderID>8719999000015</SenderID></Source>
                </EDSNBusinessDocumentHeader>
                <Portaal_Content/>
              </GainResultRequestEnvelope>
            </Body></Envelope>""";
        return call("POST", hub, envelope.formatted(messageId)).statusCode();
    }

    static HttpResponse<String> call(String method, String url, String body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url)).method(method, HttpRequest.BodyPublishers.ofString(body));
        return HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
    }
}
