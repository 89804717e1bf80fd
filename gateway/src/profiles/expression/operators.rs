//! What Jinja's operators do when one side is text or an exact decimal.

use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, State, Value};
use rust_decimal::Decimal;

use super::escape::Escape;
use super::number::{self, is_numeric, number_in, value_of};
use super::program::Hook;
use super::{ledger, refusal};

/// Marks text that the author wrote beside a `*`, which repeats it.
pub const REPEATED: &str = "repeated_text";
const MAX_EXPONENT: u32 = 1000;

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(prefix = "#")]
pub enum Arithmetic {
    Add,
    /// A `+` on a line where the author has written text beside one.
    AddOrJoin,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Debug)]
struct Repeated(Value);

impl Object for Repeated {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// Each hook gets its operands as a list. The list that it returns is for Jinja's own operator, last operand first.
pub fn install(environment: &mut Environment, escape: Escape) {
    for operator in <Arithmetic as strum::IntoEnumIterator>::iter() {
        let hook = move |state: &mut State, operands: &Value| operator.apply(state, pair(operands)?, escape);
        environment.add_filter(<&str>::from(operator), hook);
    }
    for (hook, orders) in [(Hook::Equality, false), (Hook::Order, true)] {
        environment.add_filter(hook.name(), move |state: &State, operands: &Value| {
            let given = pair(operands)?;
            let [left, right] = given.clone().map(|value| escape.plain(value));
            let [right, left] = match number::compare(state, &left, &right, orders)? {
                Some(order) => [0.into(), (order as i8).into()],
                None => [right, left],
            };
            Ok::<_, Error>(vec![right, left, given[1].clone()])
        });
    }
    environment.add_filter(Hook::Membership.name(), move |state: &State, operands: &Value| {
        let given = pair(operands)?;
        let [wanted, items] = given.clone().map(|value| escape.plain(value));
        let items = if number::contains(state, &items, &wanted)? { vec![wanted.clone()].into() } else { items };
        Ok::<_, Error>(vec![items, wanted, given[1].clone()])
    });
    environment.add_filter(Hook::Negation.name(), |state: &State, value: &Value| match value.kind() {
        ValueKind::Number => i128::try_from(value.clone())
            .ok()
            .filter(|_| value.is_integer())
            .and_then(i128::checked_neg)
            .map_or_else(|| f64::try_from(value.clone()).map(|float| Value::from(-float)), |whole| Ok(whole.into())),
        _ => Ok(value_of(-number_in(state, value)?)),
    });
    environment.add_filter(Hook::Slice.name(), move |operands: Vec<Value>| {
        operands.into_iter().rev().map(|operand| escape.plain(operand)).collect::<Value>()
    });
    environment.add_filter(Hook::Concatenation.name(), |operands: Vec<Value>| {
        let as_text =
            |value: Value| ledger::require_text(&value).map(|()| if value.is_none() { "".into() } else { value });
        operands.into_iter().rev().map(as_text).collect::<Result<Vec<_>, _>>()
    });
    environment.add_filter(REPEATED, |text: Value| Value::from_object(Repeated(text)));
}

fn pair(operands: &Value) -> Result<[Value; 2], Error> {
    Ok([operands.get_item_by_index(0)?, operands.get_item_by_index(1)?])
}

impl Arithmetic {
    /// A result that is no list is final.
    fn apply(self, state: &mut State, [left, right]: [Value; 2], escape: Escape) -> Result<Value, Error> {
        let as_jinja = |left: &Value, right: &Value| Ok(vec![right.clone(), left.clone()].into());
        for (repeated, count) in [(&left, &right), (&right, &left)] {
            let text = repeated.downcast_object_ref::<Repeated>().map(|text| &text.0);
            let list = Some(repeated).filter(|list| self == Self::Multiply && list.kind() == ValueKind::Seq);
            // An XML element that repeats is a list.
            let list = list.filter(|list| {
                !list.get_item_by_index(0).is_ok_and(|one| is_numeric(&one) && !number::is_number(&one))
            });
            if let Some(repeated) = text.or(list) {
                let count = value_of(number_in(state, count)?);
                ledger::require_room(repeated.len().unwrap_or(1).saturating_mul(count.as_usize().unwrap_or(0)))?;
                return as_jinja(repeated, &count);
            }
        }
        let operands = [&left, &right].map(|value| number::own_text(&escape.plain(value.clone())));
        let all = |kind| operands.iter().all(|value| value.kind() == kind);
        let adds = matches!(self, Self::Add | Self::AddOrJoin);
        let numeric = operands.iter().filter(|value| is_numeric(value)).count();
        let is_list = |value: &Value| matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable);
        let joins_text = all(ValueKind::String) && numeric <= usize::from(self == Self::AddOrJoin);
        if adds && (joins_text || operands.iter().all(is_list)) {
            return ledger::note_join(state, &left, &right).and_then(|()| as_jinja(&left, &right));
        }
        let result = || self.calculate(number_in(state, &operands[0])?, number_in(state, &operands[1])?);
        if !operands.iter().all(|value| matches!(value.kind(), ValueKind::Number | ValueKind::Bool)) {
            return result().map(value_of);
        }
        // With a float it stays one, but the one nearest to the exact result: 3 * 0.1 is 0.3.
        let has_float = operands.iter().any(|value| !value.is_integer());
        let is_precise = |exact: &Decimal| exact.scale() < 20;
        let float =
            has_float.then(result).and_then(|exact| exact.ok().filter(is_precise)?.to_string().parse::<f64>().ok());
        float.map_or_else(|| as_jinja(&left, &right), |float| Ok(float.into()))
    }

    pub fn calculate(self, left: Decimal, right: Decimal) -> Result<Decimal, Error> {
        let result = match self {
            Self::Divide | Self::FloorDivide | Self::Remainder if right.is_zero() => {
                return Err(refusal("it divides by zero"));
            }
            Self::Add | Self::AddOrJoin => {
                left.checked_add(right).map(|sum| with_scale(sum, left.scale().max(right.scale())))
            }
            Self::Subtract => left.checked_sub(right).map(|rest| with_scale(rest, left.scale().max(right.scale()))),
            Self::Multiply => left.checked_mul(right).map(|product| with_scale(product, left.scale() + right.scale())),
            Self::Divide => left
                .checked_div(right)
                .map(|share| with_scale(share.normalize(), left.scale().saturating_sub(right.scale()))),
            Self::FloorDivide => left.checked_div(right).map(|share| share.floor()),
            Self::Remainder => left.checked_rem(right).map(|rest| {
                if !rest.is_zero() && rest.is_sign_negative() != right.is_sign_negative() { rest + right } else { rest }
            }),
            Self::Power => {
                let times =
                    u32::try_from(right.abs()).ok().filter(|times| right.is_integer() && *times <= MAX_EXPONENT);
                let times = times.ok_or_else(|| refusal("this power has no exact result; use `| float`"))?;
                let power = (0..times).try_fold(Decimal::ONE, |power, _| power.checked_mul(left));
                if right.is_sign_negative() { power.and_then(|power| Decimal::ONE.checked_div(power)) } else { power }
            }
        };
        result.ok_or_else(|| refusal("the result has over 28 digits; use `| float` if it need not be exact"))
    }
}

/// With at least this many decimals, as far as they fit.
pub fn with_scale(mut number: Decimal, scale: u32) -> Decimal {
    number.rescale(scale.max(number.scale()).min(Decimal::MAX_SCALE));
    number
}
