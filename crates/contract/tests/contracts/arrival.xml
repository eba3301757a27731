<Arrival xmlns="urn:harbour" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" type="in distress" cleared="0">
  <vessel xsi:type="Tanker">
    <name>São Tomé</name>
    <barrels>9007199254740993</barrels>
  </vessel>
  <berth>C-07</berth>
  <dues currency="EUR">1234567890.1234567891</dues>
  <pilot xsi:nil="true"/>
  <draught>INF</draught>
  <manifest>42</manifest>
  <grain>10.5</grain>
  <crate><label>tea</label><holds><label>007</label></holds></crate>
  <grain>3</grain>
  <remark>Needs <em>two</em> tugs</remark>
  <radio xmlns="urn:coastguard" channel="16">open</radio>
</Arrival>
