//! Verdicts, and how they are explained.

use crate::fixtures::*;

#[test]
fn a_problem_names_the_line_the_element_and_what_is_expected() {
    let cases = [
        ("C-07", "C7", r#"line 6: <berth> must be a string, matching [A-F]-\d{2}, found "C7""#),
        (">10.5<", ">10,5<", r#"line 11: <grain> must be a decimal, found "10,5""#),
        ("in distress", "lost", r#"line 1: the attribute type of <Arrival> must be "scheduled", "in distress" or"#),
        ("<berth>C-07</berth>", "", "line 7: <dues> is not expected at this point of <Arrival>: expected <berth> or"),
        ("<barrels>9007199254740993</barrels>", "", "line 2: <vessel> ends too soon: expected <barrels>"),
        (" xsi:type=\"Tanker\"", "", "line 4: <barrels> is not expected"),
        ("\"Tanker\"", "\"Crate\"", "line 2: <vessel>"),
        ("\"Tanker\"", "\"Nothing\"", "line 2: <vessel>"),
        ("channel=", "xsi:type='Nothing' channel=", "line 15: <radio>"),
        ("<manifest>42", "<manifest xsi:nil='true'>", "line 10: <manifest>"),
        ("<grain>3</grain>", "<cargo/>", "line 13: <cargo>"),
        ("<name>", "stray<name>", "line 2: <vessel> may not hold text"),
        ("urn:coastguard", "urn:harbour", "line 15: <radio> is not expected"),
        ("urn:harbour", "urn:port", "<Arrival> must be in the namespace urn:harbour, but is in the namespace urn:port"),
    ];
    let mut harbour = schema(HARBOUR);
    for (right, wrong, explanation) in cases {
        assert_mentions(problems(&mut harbour, &ARRIVAL.replace(right, wrong)), explanation);
    }
}

#[test]
fn a_problem_in_json_has_its_line_in_the_json() {
    assert_mentions(problems(&mut schema(HARBOUR), &ARRIVAL_JSON.replace("42", "4.2")), "line 16: <manifest> must be");
}

#[test]
fn an_extension_of_any_type_holds_anything() {
    let open = "<xs:complexType name='V'><xs:complexContent><xs:extension base='xs:anyType'/></xs:complexContent>\
                </xs:complexType>";
    let mut schema = schema(&wsdl("<xs:element name='v' type='t:V'/>", open));
    assert_eq!(problems(&mut schema, &message("<v a='1'>text<more/></v>")), "");
}

#[test]
fn keys_and_ids_are_checked() {
    let items = "<xs:element name='all'><xs:complexType><xs:sequence>
          <xs:element name='v' type='xs:int' maxOccurs='unbounded'/></xs:sequence></xs:complexType>
          <xs:unique name='once'><xs:selector xpath='t:v'/><xs:field xpath='.'/></xs:unique></xs:element>";
    let mut keyed = schema(&wsdl(items, ""));
    assert_eq!(problems(&mut keyed, &message("<all><v>1</v><v>2</v></all>")), "");
    assert_mentions(problems(&mut keyed, &message("<all><v>1</v><v>01</v></all>")), "once");

    let identified = "<xs:complexType name='V'><xs:attribute name='id' type='xs:ID'/></xs:complexType>";
    let mut ids = schema(&wsdl("<xs:element name='v' type='t:V' maxOccurs='2'/>", identified));
    assert_eq!(problems(&mut ids, &message("<v id='a'/><v id='b'/>")), "");
    assert_mentions(problems(&mut ids, &message("<v id='a'/><v id='a'/>")), "ID");
}

#[test]
fn patterns_are_read_in_the_dialect_of_xml_schema() {
    let cases = [
        (r"[a-z-[aeiou]]+", "xyz", "xaz"),
        (r"\i\c*", "a-1", "1-a"),
        (r"\p{IsGreek}\d", "Ω7", "O7"),
        (r"\w{1,255}", "Tōhoku", "a b"),
        (r"US$\d", "US$5", "US5"),
    ];
    for (pattern, good, bad) in cases {
        let mut schema = schema(&wsdl(&restricted("string", &[("pattern", pattern)]), ""));
        assert_eq!(problems(&mut schema, &message(&format!("<v>{good}</v>"))), "", "{pattern}");
        assert_mentions(problems(&mut schema, &message(&format!("<v>{bad}</v>"))), "matching");
    }
}

#[test]
fn a_sample_honours_patterns_lengths_and_ranges() {
    let cases: [(_, &[_], _); 4] = [
        ("string", &[("pattern", r"X{2}-0+"), ("length", "6")], r#""XX-000""#),
        ("int", &[("minExclusive", "1999"), ("maxExclusive", "2001")], "2000"),
        ("decimal", &[("minExclusive", "0.25"), ("maxExclusive", "0.75")], "0.5"),
        ("date", &[("minInclusive", "2100-05-06"), ("maxInclusive", "2100-05-06")], r#""2100-05-06""#),
    ];
    for (base, facets, value) in cases {
        let mut schema = schema(&wsdl(&restricted(base, facets), ""));
        let sample = schema.sample().unwrap();
        assert_eq!(schema.to_json(&sample).unwrap(), format!(r#"{{"v":{value}}}"#));
    }
}

#[test]
fn base64_may_hold_white_space() {
    let types = "<xs:simpleType name='Six'><xs:restriction base='xs:base64Binary'><xs:length value='6'/>
          </xs:restriction></xs:simpleType>
        <xs:simpleType name='Known'><xs:restriction base='xs:base64Binary'><xs:enumeration value='QUJD QUJD'/>
          </xs:restriction></xs:simpleType>
        <xs:simpleType name='Either'><xs:union memberTypes='xs:int t:Six'/></xs:simpleType>
        <xs:simpleType name='Several'><xs:list itemType='t:Six'/></xs:simpleType>";
    let wrapped = ["QUJD\nQUJD", "\r\n  QU JD\r\n\tQUJD\r\n", "QUJD&#13;\nQUJD"];
    let cases: [(_, &[_], _); 5] = [
        ("xs:base64Binary", &[wrapped[0], "QUJD\nQQ= =", " ", ""], "QUJD\nQUJ"),
        ("t:Six", &wrapped, "QUJD\nQQ=="),
        ("t:Known", &wrapped, "QUJD\nQUJE"),
        ("t:Either", &wrapped, "12 34"),
        ("t:Several", &["QUJDQUJD QUJDQUJD"], "QUJD QUJD"),
    ];
    for (ty, good, bad) in cases {
        let particles = format!(
            "<xs:element name='v' type='{ty}' minOccurs='0'/>
             <xs:element name='w' minOccurs='0'><xs:complexType><xs:simpleContent><xs:extension base='{ty}'>
               </xs:extension></xs:simpleContent></xs:complexType></xs:element>
             <xs:element name='x' minOccurs='0'><xs:complexType><xs:attribute name='a' type='{ty}'/></xs:complexType>
             </xs:element><xs:element name='id' type='xs:ID' minOccurs='0'/>"
        );
        let mut schema = schema(&wsdl(&particles, types));
        // An ID takes a message off the quick path.
        for place in ["<v>?</v>", "<w>?</w>", "<x a='?'/>"] {
            for id in ["", "<id>a</id>"] {
                let mut judge = |value| problems(&mut schema, &message(&(place.replace('?', value) + id)));
                for value in good {
                    assert_eq!(judge(value), "", "{ty} in {place}{id}");
                }
                assert_mentions(judge(bad), "must be");
            }
        }
    }
}

#[test]
fn a_fixed_base64_value_may_hold_white_space() {
    let fixed = "type='xs:base64Binary' fixed='QUJD QUJD'";
    let particles = format!(
        "<xs:element name='v' {fixed}/>
         <xs:element name='w'><xs:complexType><xs:attribute name='a' {fixed}/></xs:complexType></xs:element>"
    );
    let mut schema = schema(&wsdl(&particles, ""));
    assert_eq!(problems(&mut schema, &message("<v>QU JDQUJD</v><w a='QUJDQU JD'/>")), "");
    assert_eq!(problems(&mut schema, &message("<v/><w/>")), "");
    assert_mentions(problems(&mut schema, &message("<v>QUJD QUJE</v><w/>")), "<v>");
}
