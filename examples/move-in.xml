<?xml version="1.0" encoding="UTF-8"?>
<!-- A made-up customer moves in. The gateway adds the business header and the SOAP envelope. -->
<MoveInRequestEnvelope xmlns="urn:nedu:edsn:data:moveinrequest:1:standard">
  <Portaal_Content>
    <Portaal_MeteringPoint>
      <EANID>871999900000000011</EANID>
      <GridOperator_Company><ID>8719999000039</ID></GridOperator_Company>
      <MPCommercialCharacteristics>
        <GridContractParty>
          <Initials>A.B.</Initials>
          <Surname>Voorbeeld</Surname>
        </GridContractParty>
        <BalanceSupplier_Company><ID>8719999000015</ID></BalanceSupplier_Company>
        <BalanceResponsibleParty_Company><ID>8719999000046</ID></BalanceResponsibleParty_Company>
      </MPCommercialCharacteristics>
      <Portaal_Mutation>
        <ExternalReference>order-1001</ExternalReference>
        <MutationDate>2027-03-01</MutationDate>
      </Portaal_Mutation>
    </Portaal_MeteringPoint>
  </Portaal_Content>
</MoveInRequestEnvelope>
