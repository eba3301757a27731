<Warning xmlns="urn:soapbox:example:tsunami">
  <bulletin>42</bulletin>
  <coast>Andaman</coast>
  <magnitude>very strong</magnitude>
</Warning>
