import java.io.File;
import java.net.URL;
import java.util.UUID;
import javax.xml.bind.JAXB;
import nedu.edsn.data.moveinrequest._1.standard.MoveInRequestEnvelope;
import nedu.edsn.service.movein._1.standard.Fault;
import nedu.edsn.service.movein._1.standard.MoveIn;

/** Sends move-ins with the classes that wsimport has generated. Arguments: the service's URL, and the references. */
public class Mover {
    public static void main(String[] arguments) throws Exception {
        var port = new MoveIn(new URL(arguments[0] + "?wsdl")).getMoveInPort();
        for (String reference : arguments[1].split(",")) {
            var request = JAXB.unmarshal(new File("request.xml"), MoveInRequestEnvelope.class);
            request.getEDSNBusinessDocumentHeader().setMessageID(UUID.randomUUID().toString());
            request.getPortaalContent().getPortaalMeteringPoint().getPortaalMutation().setExternalReference(reference);
            try {
                var reply = port.moveIn(request);
                System.out.println(reference + ": reply from " + reply.getEDSNBusinessDocumentHeader().getSource().getSenderID());
            } catch (Fault fault) {
                System.out.println(reference + ": fault " + fault.getFaultInfo().getErrorCode());
            }
        }
    }
}
