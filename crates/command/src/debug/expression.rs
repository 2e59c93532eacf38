//! Parses the C expressions of `print` and of conditions.

use std::sync::LazyLock;

use regex_lite::Regex;
use softwarp_report::expression::{Binary, Expression, Unary};

/// It bounds the depth of the tree too, which has to fit a message.
const MOST_TOKENS: usize = 60;

/// From the loosest.
const LEVELS: [&[(&str, Binary)]; 10] = {
    use Binary::*;
    [
        &[("||", Or)],
        &[("&&", And)],
        &[("|", BitOr)],
        &[("^", BitXor)],
        &[("&", BitAnd)],
        &[("==", Equal), ("!=", NotEqual)],
        &[("<", Less), ("<=", LessOrEqual), (">", Greater), (">=", GreaterOrEqual)],
        &[("<<", ShiftLeft), (">>", ShiftRight)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide), ("%", Remainder)],
    ]
};
const PREFIXES: [(&str, Unary); 5] = [
    ("-", Unary::Negate),
    ("!", Unary::Not),
    ("~", Unary::Complement),
    ("*", Unary::Dereference),
    ("&", Unary::AddressOf),
];
const FUNCTIONS: [(&str, Unary); 5] = [
    ("isnan", Unary::IsNan),
    ("isinf", Unary::IsInfinite),
    ("abs", Unary::Absolute),
    ("fabs", Unary::Absolute),
    ("fabsf", Unary::Absolute),
];
const TYPE_WORDS: [&str; 9] = ["signed", "unsigned", "char", "short", "int", "long", "float", "double", "bool"];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"[A-Za-z_$][\w$]*(::[\w$]+)*|0[xX]\w+|\.?\d([eE][-+]|[\w.])*|'.'|->|<<|>>|[<>=!]=|&&|\|\||\S";
    Regex::new(pattern).expect("the pattern is valid")
});

type Result<T> = std::result::Result<T, String>;

pub fn parse(text: &str) -> Result<Expression> {
    let tokens = Vec::from_iter(TOKEN.find_iter(text).take(MOST_TOKENS + 1).map(|token| token.as_str()));
    if tokens.len() > MOST_TOKENS {
        return Err(format!("an expression has at most {MOST_TOKENS} names, numbers and operators"));
    }
    let mut parser = Parser(&tokens);
    let mut expression = parser.binary(0)?;
    if parser.eat("@") {
        expression = Expression::Slice(expression.into(), super::command::number(parser.next()?)?);
    }
    match parser.0 {
        [] => Ok(expression),
        ["=", ..] => Err("a variable cannot be set; `==` compares".to_owned()),
        [extra, ..] => Err(format!("`{extra}` does not belong in `{text}`")),
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || "_$".contains(first))
}

fn literal(token: &str) -> Option<Expression> {
    let lower = token.to_ascii_lowercase();
    let integer = lower.trim_end_matches(['u', 'l']);
    if let [b'\'', character, b'\''] = token.as_bytes() {
        return Some(Expression::Integer((*character).into()));
    }
    let whole = integer.strip_prefix("0x").map_or_else(|| integer.parse(), |digits| u64::from_str_radix(digits, 16));
    let single = || Some(Expression::Float(lower.strip_suffix('f')?.parse::<f32>().ok()?.to_bits()));
    let double = || Some(Expression::Double(lower.parse::<f64>().ok()?.to_bits()));
    whole.ok().map(Expression::Integer).or_else(single).or_else(double)
}

struct Parser<'a>(&'a [&'a str]);

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str> {
        self.0.split_off_first().copied().ok_or_else(|| "the expression ends too soon".to_owned())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.first() == Some(&token) && self.next().is_ok()
    }

    fn name(&mut self) -> Result<&'a str> {
        self.next().and_then(|token| if is_name(token) { Ok(token) } else { Err(format!("`{token}` is no name")) })
    }

    fn until(&mut self, close: &str) -> Result<Box<Expression>> {
        let inner = self.binary(0)?;
        if self.eat(close) { Ok(inner.into()) } else { Err(format!("a `{close}` is missing")) }
    }

    fn binary(&mut self, level: usize) -> Result<Expression> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            left = Expression::Binary(*operator, left.into(), self.binary(level + 1)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression> {
        if let Some((_, operator)) = PREFIXES.iter().find(|(token, _)| self.eat(token)) {
            return Ok(Expression::Unary(*operator, self.unary()?.into()));
        }
        if let Some((name, stars)) = self.cast() {
            return Ok(Expression::Cast(name, stars, self.unary()?.into()));
        }
        let mut operand = self.primary()?;
        loop {
            operand = if self.eat(".") || self.eat("->") {
                Expression::Member(operand.into(), self.name()?.to_owned())
            } else if self.eat("[") {
                Expression::Index(operand.into(), self.until("]")?)
            } else {
                return Ok(operand);
            };
        }
    }

    /// A name in brackets is a type if it is one of C's, or has a `*`, or an operand follows.
    fn cast(&mut self) -> Option<(String, u32)> {
        let rest = self.0.strip_prefix(&["("])?;
        let (words, rest) = rest.split_at(rest.iter().position(|token| !is_name(token))?);
        let (stars, rest) = rest.split_at(rest.iter().position(|token| *token != "*")?);
        let rest = rest.strip_prefix(&[")"])?;
        let has_operand = rest.first().is_some_and(|next| is_name(next) || *next == "(" || literal(next).is_some());
        (TYPE_WORDS.contains(words.first()?) || !stars.is_empty() || has_operand).then(|| {
            self.0 = rest;
            (Vec::from_iter(words.iter().copied().filter(|word| *word != "const")).join(" "), stars.len() as u32)
        })
    }

    fn primary(&mut self) -> Result<Expression> {
        match self.next()? {
            "(" => Ok(*self.until(")")?),
            "%" => Ok(Expression::Name(format!("%{}", self.name()?))),
            name if is_name(name) && self.eat("(") => {
                let known = FUNCTIONS.iter().find(|(own, _)| *own == name);
                let (_, function) =
                    known.ok_or_else(|| format!("`{name}` cannot be called; isnan, isinf and abs can"))?;
                Ok(Expression::Unary(*function, self.until(")")?))
            }
            name if is_name(name) => Ok(Expression::Name(name.to_owned())),
            token => literal(token).ok_or_else(|| format!("`{token}` is neither a name nor a number")),
        }
    }
}

#[test]
fn operators_bind_as_in_c() {
    for (text, bracketed) in [
        ("a + b * -c[1].x == 2 || !d && e & 1", "((a + (b * (-((c[1]).x)))) == 2) || ((!d) && (e & 1))"),
        ("a - b - c % %r1", "(a - b) - (c % (%r1))"),
        ("*(const float*)p->q@4", "(*((float *)(p.q)))@4"),
        ("(a) - 0x1e-1u + 1e-3f", "((a - 30) - 1) + 0.001f"),
    ] {
        assert_eq!(parse(text).unwrap(), parse(bracketed).unwrap(), "{text}");
    }
    for text in ["", "a b", "a[1", "i = 3", "f(1)", "a.", "1.2.3", "a@b", "é", &"(".repeat(1000)] {
        assert!(parse(text).is_err(), "{text}");
    }
}
