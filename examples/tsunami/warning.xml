<Warning xmlns="urn:soapbox:example:tsunami">
  <bulletin>41</bulletin>
  <coast>Andaman</coast>
  <magnitude>8.6</magnitude>
  <waveHeight>3.5</waveHeight>
  <advice>Move to high ground now.</advice>
  <advice>Stay there until the all-clear.</advice>
</Warning>
