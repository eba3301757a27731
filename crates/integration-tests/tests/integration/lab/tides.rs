//! A second contract, for what the tsunami's does not have: two operations, and an output.

/// `Report` takes a `Reading` and answers a `Receipt`. `Withdraw` is one-way.
pub(crate) const TIDES: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:xs="http://www.w3.org/2001/XMLSchema"
             xmlns:tns="urn:tides" targetNamespace="urn:tides">
  <types>
    <xs:schema targetNamespace="urn:tides" elementFormDefault="qualified">
      <xs:element name="Reading">
        <xs:complexType><xs:sequence><xs:element name="metres" type="xs:decimal"/></xs:sequence></xs:complexType>
      </xs:element>
      <xs:element name="Receipt">
        <xs:complexType><xs:sequence><xs:element name="taken" type="xs:boolean"/></xs:sequence></xs:complexType>
      </xs:element>
      <xs:element name="Withdrawal" type="xs:string"/>
    </xs:schema>
  </types>
  <message name="Reading"><part name="body" element="tns:Reading"/></message>
  <message name="Receipt"><part name="body" element="tns:Receipt"/></message>
  <message name="Withdrawal"><part name="body" element="tns:Withdrawal"/></message>
  <portType name="Tides">
    <operation name="Report">
      <documentation>Höhe über Normalnull</documentation>
      <input message="tns:Reading"/><output message="tns:Receipt"/>
    </operation>
    <operation name="Withdraw"><input message="tns:Withdrawal"/></operation>
  </portType>
</definitions>
"#;

/// A valid input of `Report`.
pub(crate) const READING: &str = r#"<Reading xmlns="urn:tides"><metres>4.2</metres></Reading>"#;
