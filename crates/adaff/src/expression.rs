//! JMESPath, within bounds, and which names an expression reads.

use crate::limits::{EXPRESSION_COPIES, EXPRESSION_DEPTH, RESULT_BYTES, SLICE_STEP};
use crate::source::quoted;
use jmespath::ast::{Ast, Comparator};
use jmespath::functions::{Function, SumFn};
use jmespath::{Context, ErrorReason, Rcvar, Runtime, RuntimeError, SearchResult, Variable};
use serde_json::{Number, Value};
use std::{collections::BTreeSet, fmt, sync::LazyLock};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut runtime = Runtime::new();
    runtime.register_builtin_functions();
    runtime.register_function("sum", Box::new(decimal_sum));
    runtime
});

/// A JMESPath expression that is safe to evaluate.
#[derive(Debug, Clone)]
pub struct Expression {
    text: String,
    ast: Ast,
    reads: Reads,
}

/// What an expression takes from the object that it is evaluated on.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reads {
    pub names: BTreeSet<String>,
    /// It uses the object whole, as `@` and `*` do.
    pub everything: bool,
}

/// JSON in the form that expressions work on. Cheap to clone.
#[derive(Debug, Clone)]
pub(crate) struct Data(Rcvar);

impl Expression {
    /// Parses it, or says what is wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        if nesting(text) > EXPRESSION_DEPTH {
            return Err(too_deep());
        }
        let ast = jmespath::parse(text).map_err(|error| {
            let rest = text.get(error.offset..).filter(|rest| !rest.trim().is_empty());
            let advice = match rest.unwrap_or_default().as_bytes() {
                [b'0'..=b'9', ..] => {
                    ". A number goes in backticks, as `900`, and a name that begins with one in \"double quotes\""
                }
                [b'-', ..] => ". A name with a hyphen goes in \"double quotes\", and a number in backticks",
                _ => "",
            };
            format!("is not JMESPath at {} ({}){advice}", rest.map_or("its end".to_owned(), quoted), error.reason)
        })?;
        let mut reads = Reads::default();
        if survey(&ast, 0, Some(&mut reads))? > EXPRESSION_COPIES {
            return Err(format!("could make more than {EXPRESSION_COPIES} copies of its data"));
        }
        Ok(Self { text: text.to_owned(), ast, reads })
    }

    pub(crate) fn reads(&self) -> &Reads {
        &self.reads
    }

    pub(crate) fn value(&self, data: &Data) -> Result<Value, String> {
        Data(self.evaluate(&self.ast, data)?).to_json()
    }

    /// Whether the result is true, as JMESPath sees it: not `false`, null or empty.
    pub(crate) fn holds(&self, data: &Data) -> Result<bool, String> {
        self.test(&self.ast, data)
    }

    /// To JMESPath `"3" > 0` is null, which would skip an activity in silence. Here only an absent value is.
    fn test(&self, ast: &Ast, data: &Data) -> Result<bool, String> {
        match ast {
            Ast::And { lhs, rhs, .. } => Ok(self.test(lhs, data)? && self.test(rhs, data)?),
            Ast::Or { lhs, rhs, .. } => Ok(self.test(lhs, data)? || self.test(rhs, data)?),
            Ast::Not { node, .. } => Ok(!self.test(node, data)?),
            Ast::Comparison { comparator, lhs, rhs, .. }
                if !matches!(comparator, Comparator::Equal | Comparator::NotEqual) =>
            {
                let sides = [self.evaluate(lhs, data)?, self.evaluate(rhs, data)?];
                match sides.iter().find(|side| !side.is_number() && !side.is_null()) {
                    Some(side) => {
                        let what = side
                            .as_string()
                            .map_or(format!("a JSON {}", side.get_type()), |text| format!("the text {}", quoted(text)));
                        Err(format!("< and > compare numbers, not {what}"))
                    }
                    None => Ok(sides[0].compare(comparator, &sides[1]) == Some(true)),
                }
            }
            _ => Ok(self.evaluate(ast, data)?.is_truthy()),
        }
    }

    fn evaluate(&self, ast: &Ast, data: &Data) -> Result<Rcvar, String> {
        let mut context = Context::new(&self.text, &RUNTIME);
        jmespath::interpret(&data.0, ast, &mut context).map_err(|error| error.reason.to_string())
    }
}

/// `sum`, with no more decimal places than its terms have: 199.99 and 100.1 are not to make 300.09000000000003.
fn decimal_sum(arguments: &[Rcvar], context: &mut Context<'_>) -> SearchResult {
    let sum = SumFn::new().evaluate(arguments, context)?;
    let terms = arguments.iter().filter_map(|terms| terms.as_array()).flatten().filter_map(|term| term.as_number());
    let places = terms.filter_map(|term| Some(term.to_string().split_once('.')?.1.len())).max().unwrap_or(0);
    let rounded = sum.as_number().and_then(|sum| Number::from_f64(format!("{sum:.places$}").parse().ok()?));
    Ok(rounded.map_or(sum, |number| Rcvar::new(Variable::Number(number))))
}

/// Refuses a call that would fail whatever its data. A function counts its arguments before it looks at them.
fn check_call(name: &str, arguments: usize) -> Result<(), String> {
    let unknown = || format!("calls {}, which is not a JMESPath function", quoted(name));
    let (function, nulls) =
        (RUNTIME.get_function(name).ok_or_else(unknown)?, vec![Rcvar::new(Variable::Null); arguments]);
    match function.evaluate(&nulls, &mut Context::new("", &RUNTIME)).map_err(|error| error.reason) {
        Err(ErrorReason::Runtime(
            RuntimeError::TooManyArguments { expected, .. } | RuntimeError::NotEnoughArguments { expected, .. },
        )) => Err(format!("calls {name} with {arguments} arguments, and it takes {expected}")),
        _ => Ok(()),
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text.trim())
    }
}

impl Data {
    pub(crate) fn of(value: &Value) -> Self {
        Self(Rcvar::new(match value {
            Value::Null => Variable::Null,
            Value::Bool(value) => Variable::Bool(*value),
            Value::Number(number) => Variable::Number(number.clone()),
            Value::String(text) => Variable::String(text.clone()),
            Value::Array(items) => Variable::Array(items.iter().map(|item| Self::of(item).0).collect()),
            Value::Object(fields) => {
                return Self::object(fields.iter().map(|(name, value)| (&**name, Self::of(value))));
            }
        }))
    }

    pub(crate) fn has(&self, field: &str) -> bool {
        self.0.as_object().is_some_and(|fields| fields.contains_key(field))
    }

    pub(crate) fn to_json(&self) -> Result<Value, String> {
        to_json(&self.0, &mut { RESULT_BYTES })
    }

    pub(crate) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self(Rcvar::new(Variable::Object(fields.into_iter().map(|(name, data)| (name.to_owned(), data.0)).collect())))
    }
}

fn too_deep() -> String {
    format!("is nested or chained more than {EXPRESSION_DEPTH} deep")
}

/// How deep the parser may recurse, which has to be known before it runs: the open brackets, and the operators since
/// the last comma inside each.
fn nesting(text: &str) -> usize {
    let (mut outer, mut depth, mut deepest) = (Vec::new(), 0, 0);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' | '\'' | '`' => {
                while let Some(inner) = chars.next().filter(|&inner| inner != c) {
                    if inner == '\\' {
                        chars.next();
                    }
                }
            }
            '(' | '[' | '{' => {
                depth += 1;
                outer.push(depth);
            }
            ')' | ']' | '}' => depth = outer.pop().unwrap_or(depth),
            ',' => depth = outer.last().copied().unwrap_or(depth),
            '|' | '&' | '=' => {
                chars.next_if_eq(&c);
                depth += 1;
            }
            '.' | '!' | '<' | '>' | '*' => depth += 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Checks a tree, and gives how many copies of its data it could make. `reads` is there while that data is still the
/// outermost object.
fn survey(ast: &Ast, depth: usize, mut reads: Option<&mut Reads>) -> Result<u64, String> {
    if depth > EXPRESSION_DEPTH {
        return Err(too_deep());
    }
    if let Ast::Function { name, args, .. } = ast {
        check_call(name, args.len())?;
    }
    let inner = |ast: &Ast| survey(ast, depth + 1, None);
    if let Some(reads) = &mut reads {
        match ast {
            Ast::Field { name, .. } => drop(reads.names.insert(name.clone())),
            Ast::Identity { .. } => reads.everything = true,
            _ => {}
        }
    }
    let mut same = |ast: &Ast| survey(ast, depth + 1, reads.as_deref_mut());
    let mut sum = |parts: &mut dyn Iterator<Item = &Ast>| {
        let mut copies = 0_u64;
        for part in parts {
            copies = copies.saturating_add(same(part)?);
        }
        Ok::<_, String>(copies.max(1))
    };
    match ast {
        Ast::Slice { step, .. } if step.unsigned_abs() > SLICE_STEP => Err(format!("has a step above {SLICE_STEP}")),
        Ast::Field { .. } | Ast::Identity { .. } | Ast::Literal { .. } | Ast::Index { .. } | Ast::Slice { .. } => Ok(1),
        Ast::Subexpr { lhs, rhs, .. } if matches!(**lhs, Ast::Identity { .. }) => same(rhs),
        Ast::Subexpr { lhs, rhs, .. } | Ast::Projection { lhs, rhs, .. } => Ok(same(lhs)?.saturating_mul(inner(rhs)?)),
        Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. } => Ok(same(lhs)?.max(same(rhs)?)),
        Ast::Not { node, .. } | Ast::Flatten { node, .. } | Ast::ObjectValues { node, .. } => same(node),
        Ast::Expref { ast, .. } => inner(ast),
        Ast::MultiList { elements, .. } => sum(&mut elements.iter()),
        Ast::MultiHash { elements, .. } => sum(&mut elements.iter().map(|pair| &pair.value)),
        // These repeat their first argument for each item of the second.
        Ast::Function { name, args, .. } if name == "map" || name == "join" => {
            args.iter().try_fold(1_u64, |copies, argument| Ok(copies.saturating_mul(same(argument)?)))
        }
        // Quoting doubles every backslash.
        Ast::Function { name, args, .. } if name == "to_string" => Ok(sum(&mut args.iter())?.saturating_mul(2)),
        Ast::Function { args, .. } => sum(&mut args.iter()),
    }
}

fn to_json(variable: &Variable, budget: &mut usize) -> Result<Value, String> {
    let text = match variable {
        Variable::String(text) => text.len(),
        Variable::Object(fields) => fields.keys().map(String::len).sum(),
        _ => 0,
    };
    *budget = budget.checked_sub(text + 8).ok_or_else(|| format!("its result is larger than {RESULT_BYTES} bytes"))?;
    Ok(match variable {
        Variable::Null | Variable::Expref(_) => Value::Null,
        Variable::Bool(value) => Value::Bool(*value),
        Variable::Number(number) => Value::Number(whole(number).unwrap_or_else(|| number.clone())),
        Variable::String(text) => Value::String(text.clone()),
        Variable::Array(items) => items.iter().map(|item| to_json(item, budget)).collect::<Result<_, _>>()?,
        Variable::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| Ok((name.clone(), to_json(field, budget)?)));
            Value::Object(fields.collect::<Result<_, String>>()?)
        }
    })
}

/// `sum` gives 700.0, which a provider that takes an integer would refuse.
fn whole(number: &Number) -> Option<Number> {
    let float = number.as_f64().filter(|_| number.is_f64())?;
    (float.fract() == 0.0 && float.abs() < 2_f64.powi(53)).then(|| (float as i64).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_names_of_the_outermost_object_count_as_read() {
        let reads = |text| Expression::parse(text).unwrap().reads;
        let found = reads("{a: b.c[?d == e].f, g: sort_by(h, &i) | j, k: @.l || !\"m-n\"[0]}");
        assert_eq!((Vec::from_iter(found.names).join(" "), found.everything), ("b h l m-n".to_owned(), false));
        assert!(reads("sum(*.price)").everything && reads("keys(@)").everything && !reads("a | @").everything);
    }

    #[test]
    fn a_whole_sum_is_an_integer() {
        let data = Data::of(&json!({"a": [1.5, 2.5], "b": 0.5, "c": u64::MAX}));
        let value = Expression::parse("[sum(a), b, c]").unwrap().value(&data).unwrap();
        assert_eq!(value.to_string(), format!("[4,0.5,{}]", u64::MAX));
    }

    #[test]
    fn a_sum_of_prices_is_a_price() {
        let sum = |terms| Expression::parse("sum(@)").unwrap().value(&Data::of(&terms)).unwrap().to_string();
        let sums = [json!([199.99, 100.1]), json!([0.1, 0.2]), json!([1e-9, 1]), json!([])].map(sum);
        assert_eq!(sums, ["300.09", "0.3", "1.000000001", "0"]);
    }

    #[test]
    fn a_condition_does_not_take_text_for_a_small_number() {
        let holds = |text| Expression::parse(text).unwrap().holds(&Data::of(&json!({"text": "3", "number": 3})));
        assert_eq!(holds("number && !(text > `0`)"), Err("< and > compare numbers, not the text \"3\"".to_owned()));
        let others = ["absent > `0`", "to_number(text) > `0`", "number >= `3` || text > `0`", "text == number"];
        assert_eq!(others.map(holds), [false, true, true, false].map(Ok));
    }

    #[test]
    fn depth_is_refused_before_it_can_exhaust_the_stack() {
        for link in ["(", "[", "{a:", "!", "&", "a.", "a||", "a|", "[]", "[*]", "*.", "[?a]", "a==", "abs(", "[0]"] {
            let error = Expression::parse(&format!("{}a", link.repeat(100_000))).unwrap_err();
            assert!(error.contains("deep"), "{link}: {error}");
        }
        let deep = format!("{}a{}", "[".repeat(EXPRESSION_DEPTH), "]".repeat(EXPRESSION_DEPTH));
        assert!(Expression::parse(&deep).unwrap().holds(&Data::of(&json!({}))).unwrap());
        assert!(Expression::parse(&format!("sum([{}`0`])", "a.b || `0`, ".repeat(1_000))).is_ok());
        assert!(Expression::parse(&format!("'\\'{}'", "(".repeat(1_000))).is_ok());
    }

    #[test]
    fn no_expression_panics() {
        let words = "a b c d e a b c d e . . [ ] [] [* [? ( ) ) { } : , , | || && ! == < @ * & - 0 -1 -9 2147483647 \
                     -2147483648 99999999999 `1` `1e308` ` ' 'é' \" \"é\" é ٣ -٣ ² \\ \n";
        let words: Vec<_> = words.split(' ').collect();
        let functions = "abs avg ceil contains ends_with floor join keys length map max max_by merge min min_by not_null \
                         reverse sort sort_by starts_with sum to_array to_number to_string type values";
        let arguments =
            ["a", "b", "c", "d", "e", "f", "g", "@", "&a", "&@", "&to_string(@)", "`[]`", "a[::-1]", "a[-9:9]"];
        let data =
            json!({"a": [1e308, 1e308], "b": "é", "c": {"a": 1}, "d": [1, "a", null], "e": -1e308, "f": "1e999"});
        let (data, mut rng, mut evaluated) = (Data::of(&data), fastrand::Rng::with_seed(1), 0);
        let soup = Vec::from_iter(
            (0..60_000).map(|_| String::from_iter((0..rng.u8(1..7)).map(|_| words[rng.usize(..words.len())]))),
        );
        let calls = functions.split(' ').flat_map(|function| {
            let pairs =
                arguments.iter().flat_map(move |one| arguments.map(|other| format!("{function}({one}, {other})")));
            pairs.chain(arguments.map(|one| format!("{function}({one})"))).chain([format!("{function}()")])
        });
        for text in soup.into_iter().chain(calls) {
            let outcome = std::panic::catch_unwind(|| Expression::parse(&text).map(|it| it.value(&data)).is_ok());
            evaluated += u32::from(outcome.unwrap_or_else(|_| panic!("{text}")));
        }
        assert!(evaluated > 3_000, "{evaluated}");
    }

    #[test]
    fn what_could_not_be_evaluated_safely_is_refused() {
        let error = |text: &str| Expression::parse(text).unwrap_err();
        assert!(error(&format!("{}@", "[@, @] | ".repeat(20))).contains("copies"));
        assert!(error(&format!("{}@", "to_string([@]) | ".repeat(20))).contains("copies"));
        assert!(error("a[1::2147483647]").contains("step"));
        assert!(error("total(a)").contains("\"total\""));
        assert!(error("sum(a, b)").contains("with 2 arguments, and it takes 1"));
        assert!(error("price <= 900").contains("at \"900\"") && error("price <= 900").contains("backticks"));
        assert!(error("book-hotel.price").contains("double quotes"));
        let wide = Expression::parse(&format!("[{}@]", "@, ".repeat(40))).unwrap();
        assert!(wide.value(&Data::of(&json!("x".repeat(1 << 20)))).unwrap_err().contains("larger"));
    }
}
