{% from "parts.xml" import parties -%}
<MoveInRequestEnvelope xmlns="urn:nedu:edsn:data:moveinrequest:1:standard">
  <Portaal_Content>
    <Portaal_MeteringPoint>
      <EANID>{{ item.ean }}</EANID>
      <GridOperator_Company><ID>{{ (tables.grid | lookup(zip=input.zip[:4], product=item.product)).operator }}</ID></GridOperator_Company>
      {{ parties(input.surname) }}
      <Portaal_Mutation>
        <ExternalReference>{{ input.order }}</ExternalReference>
        <MutationDate>{{ day }}</MutationDate>
      </Portaal_Mutation>
    </Portaal_MeteringPoint>
  </Portaal_Content>
</MoveInRequestEnvelope>
