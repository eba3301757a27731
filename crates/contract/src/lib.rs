//! WSDL, XML Schema, SOAP and their JSON form.
