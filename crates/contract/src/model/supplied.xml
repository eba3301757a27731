<!-- Definitions that SOAP stacks know by heart, so that contracts use them without saying where they are. -->
<types xmlns="http://www.w3.org/2001/XMLSchema">
  <schema targetNamespace="http://www.w3.org/XML/1998/namespace">
    <attribute name="lang" type="token"/>
    <attribute name="space" type="NCName"/>
    <attribute name="base" type="anyURI"/>
    <attribute name="id" type="ID"/>
    <attributeGroup name="specialAttrs">
      <attribute ref="xml:lang"/>
      <attribute ref="xml:space"/>
      <attribute ref="xml:base"/>
      <attribute ref="xml:id"/>
    </attributeGroup>
  </schema>
  <schema targetNamespace="http://xml.apache.org/xml-soap" xmlns:apache="http://xml.apache.org/xml-soap">
    <complexType name="mapItem">
      <sequence>
        <element name="key" nillable="true"/>
        <element name="value" nillable="true"/>
      </sequence>
    </complexType>
    <complexType name="Map">
      <sequence><element name="item" type="apache:mapItem" minOccurs="0" maxOccurs="unbounded"/></sequence>
    </complexType>
    <complexType name="Vector">
      <sequence><element name="item" minOccurs="0" maxOccurs="unbounded"/></sequence>
    </complexType>
    <complexType name="Element"><sequence><any processContents="skip" minOccurs="0"/></sequence></complexType>
    <complexType name="Document"><sequence><any processContents="skip" minOccurs="0"/></sequence></complexType>
    <simpleType name="DataHandler"><restriction base="base64Binary"/></simpleType>
  </schema>
  <schema targetNamespace="http://www.w3.org/2005/05/xmlmime" xmlns:mime="http://www.w3.org/2005/05/xmlmime">
    <attribute name="contentType" type="string"/>
    <complexType name="base64Binary">
      <simpleContent><extension base="base64Binary"><attribute ref="mime:contentType"/></extension></simpleContent>
    </complexType>
  </schema>
  <schema targetNamespace="http://ws-i.org/profiles/basic/1.1/xsd">
    <simpleType name="swaRef"><restriction base="anyURI"/></simpleType>
  </schema>
  <schema targetNamespace="http://microsoft.com/wsdl/types/">
    <simpleType name="guid">
      <restriction base="string"><pattern value="[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"/></restriction>
    </simpleType>
    <simpleType name="char"><restriction base="unsignedShort"/></simpleType>
  </schema>
</types>
