{% from "parts.xml" import parties -%}
<ChangeOfSupplierRequestEnvelope xmlns="urn:nedu:edsn:data:changeofsupplierrequest:1:standard">
  <Portaal_Content>
    <Portaal_MeteringPoint>
      <EANID>{{ input.ean }}</EANID>
      <GridOperator_Company><ID>{{ input.grid_operator }}</ID></GridOperator_Company>
      {{ parties(input.surname) }}
      <Portaal_Mutation>
        <ExternalReference>{{ input.order }}</ExternalReference>
        <MutationDate>{{ today | add_months(1) | workday }}</MutationDate>
      </Portaal_Mutation>
    </Portaal_MeteringPoint>
  </Portaal_Content>
</ChangeOfSupplierRequestEnvelope>
