<MoveInRequestEnvelope xmlns="urn:nedu:edsn:data:moveinrequest:1:standard">
  <Portaal_Content>
    <Portaal_MeteringPoint>
      <EANID>{{ input.ean }}</EANID>
      <GridOperator_Company><ID>{{ input.grid_operator }}</ID></GridOperator_Company>
      <MPCommercialCharacteristics>
        <GridContractParty>
          <Surname>{{ input.surname }}</Surname>
        </GridContractParty>
        <BalanceSupplier_Company><ID>{{ party.id }}</ID></BalanceSupplier_Company>
        <BalanceResponsibleParty_Company><ID>{{ input.balance_responsible }}</ID></BalanceResponsibleParty_Company>
      </MPCommercialCharacteristics>
      <Portaal_Mutation>
        <ExternalReference>{{ input.order }}</ExternalReference>
        <MutationDate>{{ input.date }}</MutationDate>
      </Portaal_Mutation>
    </Portaal_MeteringPoint>
  </Portaal_Content>
</MoveInRequestEnvelope>
