{% macro parties(surname) -%}
<MPCommercialCharacteristics>
        <GridContractParty><Surname>{{ surname }}</Surname></GridContractParty>
        <BalanceSupplier_Company><ID>{{ party.id }}</ID></BalanceSupplier_Company>
        <BalanceResponsibleParty_Company><ID>8719999000046</ID></BalanceResponsibleParty_Company>
      </MPCommercialCharacteristics>
{%- endmacro %}
