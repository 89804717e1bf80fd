//! Compiles Jinja, and puts our hooks around the instructions that would otherwise be silently wrong.
//!
//! The library has no way to change an operator, but it does hand out its bytecode. An included file's code is put in
//! the place of its tag, so that it has the hooks too.

use std::collections::{BTreeMap, HashSet};

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions, Token, tokenize};
use minijinja::{AutoEscape, Environment, Error, Value};

use super::escape::Escape;
use super::operators::{Arithmetic, REPEATED};
use super::sources::Sources;
use super::{absence, refusal, syntax};

/// Tells Jinja to look a filter up each time.
const UNCACHED: u8 = !0;
/// Files that include each other many times over would grow without end.
const MAX_INSTRUCTIONS: u32 = 200_000;

/// Filters and tests under names that no template can spell.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(prefix = "#")]
pub enum Hook {
    Equality,
    Order,
    Membership,
    Negation,
    Slice,
    Concatenation,
    Filter,
    Keep,
    Fits,
    Read,
}

struct Code<'source> {
    main: Instructions<'source>,
    blocks: BTreeMap<&'source str, Instructions<'source>>,
}

/// Compiles all files of a program into one piece of code.
struct Linker<'source> {
    sources: &'source Sources,
    files: Vec<Code<'source>>,
    target: Option<Escape>,
    traces_reads: bool,
}

/// An instruction and its line.
type Placed<'source> = (Instruction<'source>, u16);

self_cell::self_cell!(
    pub struct Program {
        owner: Sources,
        #[covariant]
        dependent: Code,
    }
);

impl Hook {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Program {
    /// A template for this target, or else an expression. No file may include itself.
    pub fn compile(sources: &Sources, target: Option<Escape>, traces_reads: bool) -> Result<Self, Error> {
        let mut sources = sources.clone();
        sources.0.iter_mut().for_each(|source| source.text = respelled(&source.text, target.is_none()));
        Self::try_new(sources, |sources| {
            let files = sources.0.iter().map(|source| Code::compile(&source.text, target)).collect::<Result<_, _>>()?;
            Linker { sources, files, target, traces_reads }.link()
        })
    }

    /// The names that any of its files assigns.
    pub fn locals(&self) -> HashSet<&str> {
        let all = (0..).map_while(|index| self.borrow_dependent().main.get(index));
        all.filter_map(|one| if let Instruction::StoreLocal(name) = one { Some(*name) } else { None }).collect()
    }

    /// Returns an expression's value, and a template's text.
    pub fn run(
        &self,
        environment: &Environment,
        scope: &Value,
        escaping: AutoEscape,
    ) -> Result<(Value, String), Error> {
        let (Code { main, blocks }, mut text) = (self.borrow_dependent(), String::new());
        let output = &mut machinery::make_string_output(&mut text);
        let (value, _) = machinery::eval(environment, main, scope.clone(), blocks, output, escaping)?;
        Ok((value.unwrap_or_default(), text))
    }
}

impl<'source> Code<'source> {
    fn compile(source: &'source str, target: Option<Escape>) -> Result<Self, Error> {
        let mut generator = CodeGenerator::new("", source);
        match target {
            Some(_) => generator.compile_stmt(&machinery::parse(source, "", syntax())?),
            None => generator.compile_expr(&machinery::parse_expr(source)?),
        }
        let (main, blocks) = generator.finish();
        Ok(Self { main, blocks })
    }
}

/// `'-' * 10` repeats, while text from the input calculates. Only the source can tell them apart.
/// And `today()` is `today`.
fn respelled(source: &str, is_expression: bool) -> String {
    let tokens: Vec<_> = tokenize(source, is_expression, syntax()).map_while(Result::ok).collect();
    let mut marked = source.to_owned();
    for (index, (token, span)) in tokens.iter().enumerate().rev() {
        let [before, after] = [index.wrapping_sub(1), index + 1].map(|index| tokens.get(index).map(|(token, _)| token));
        let goes_on =
            matches!(after, Some(Token::Pipe | Token::Dot | Token::BracketOpen | Token::Str(_) | Token::String(_)));
        if matches!(token, Token::Str(_) | Token::String(_))
            && (matches!(after, Some(Token::Mul)) || (matches!(before, Some(Token::Mul)) && !goes_on))
        {
            marked.insert_str(span.end_offset as usize, &format!("|{REPEATED} "));
        } else if let (Some(Token::Ident("today")), Token::ParenOpen, Some(Token::ParenClose)) = (before, token, after)
        {
            marked.replace_range(span.start_offset as usize..tokens[index + 1].1.end_offset as usize, " ");
        }
    }
    marked
}

/// `'order-' + id` joins. Between two values of the input, `+` must not join a number to a bad cell.
fn lines_that_join(source: &str, is_expression: bool) -> Vec<usize> {
    let tokens: Vec<_> = tokenize(source, is_expression, syntax()).map_while(Result::ok).collect();
    let is_text = |token: &Token| matches!(token, Token::Str(_) | Token::String(_));
    let joins = |one: &Token, other: &Token| matches!(one, Token::Plus) && is_text(other);
    let pairs = tokens.windows(2).filter(|pair| joins(&pair[0].0, &pair[1].0) || joins(&pair[1].0, &pair[0].0));
    // An expression is one whole, however many lines it has.
    let lines = |line: usize| if is_expression { 1..=source.lines().count() } else { line..=line };
    pairs.flat_map(|pair| lines(pair[0].1.start_line.into())).collect()
}

impl<'source> Linker<'source> {
    fn link(&self) -> Result<Code<'source>, Error> {
        let build = |file: usize, original: &Instructions<'source>| {
            let mut rebuilt = Instructions::new(original.name(), original.source());
            self.with_hooks(file, original, 0)?
                .into_iter()
                .for_each(|(one, line)| _ = rebuilt.add_with_line(one, line));
            Ok::<_, Error>(rebuilt)
        };
        let mut blocks = BTreeMap::new();
        for (file, code) in self.files.iter().enumerate().rev() {
            for (name, block) in &code.blocks {
                blocks.insert(*name, build(file, block)?);
            }
        }
        Ok(Code { main: build(0, &self.files[0].main)?, blocks })
    }

    /// The code as it is from the address `start` on.
    fn with_hooks(
        &self,
        file: usize,
        original: &Instructions<'source>,
        start: u32,
    ) -> Result<Vec<Placed<'source>>, Error> {
        use Instruction::*;
        let all: Vec<_> = (0..).map_while(|index| original.get(index)).collect();
        let (joining, above) =
            (lines_that_join(original.source(), self.target.is_none()), self.sources.lines_before(file));
        let (mut expansions, mut starts) = (Vec::new(), vec![start]);
        for index in 0..all.len() {
            let (before, line, start) = (&all[..index], original.get_line(index as u32).unwrap_or(1), starts[index]);
            let own = match all[index] {
                Include(_) => vec![DiscardTop],
                read @ (GetAttr(_) | GetItem) if self.traces_reads && !absence::is_expected(&all[index + 1..]) => {
                    traced(read, before)
                }
                other => expand(other.clone(), before, start, self.target, joining.contains(&line)),
            };
            let line = u16::try_from(above + line).unwrap_or(u16::MAX);
            let mut expansion = Vec::from_iter(own.into_iter().map(|one| (one, line)));
            if let Include(_) = all[index] {
                let file = self.included(before)?;
                expansion.extend(self.with_hooks(file, &self.files[file].main, start + 1)?);
                if start + expansion.len() as u32 > MAX_INSTRUCTIONS {
                    return Err(refusal("with all that it includes it is too large; make a macro of what repeats"));
                }
            }
            starts.push(start + expansion.len() as u32);
            expansions.push(expansion);
        }
        for expansion in &mut expansions {
            if let [(Iterate(to) | Jump(to) | JumpIfFalse(to) | JumpIfFalseOrPop(to) | JumpIfTrueOrPop(to), _)]
            | [(BuildMacro(_, to, _), _)] = &mut expansion[..]
            {
                *to = starts[*to as usize];
            }
        }
        Ok(expansions.concat())
    }

    fn included(&self, before: &[&Instruction]) -> Result<usize, Error> {
        let name = if let [.., Instruction::LoadConst(name)] = before { name.as_str() } else { None };
        let file = self.sources.0.iter().skip(1).position(|source| Some(&*source.name) == name);
        file.map(|file| file + 1).ok_or_else(|| refusal("only a template's file can use another, named in quotes"))
    }
}

fn traced<'source>(read: &Instruction<'source>, before: &[&Instruction]) -> Vec<Instruction<'source>> {
    use Instruction::*;
    let (key, holder) = match read {
        GetAttr(field) => (Some(LoadConst((*field).into())), before),
        _ if matches!(before.last(), Some(LoadConst(_) | Lookup(_))) => (None, &before[..before.len() - 1]),
        _ => (None, &[][..]),
    };
    let path = LoadConst(absence::path(holder).into());
    let hook = [path, BuildList(Some(3)), ApplyFilter(Hook::Read.name(), Some(1), UNCACHED), UnpackList(2), GetItem];
    key.into_iter().chain(hook).collect()
}

/// What takes an instruction's place, from the address `start` on.
fn expand<'source>(
    instruction: Instruction<'source>,
    before: &[&Instruction],
    start: u32,
    target: Option<Escape>,
    joins: bool,
) -> Vec<Instruction<'source>> {
    use Instruction::*;
    // Operands travel in a list, since Jinja charges a filter for each byte of a text.
    let call = |name, operands| [BuildList(Some(operands)), ApplyFilter(name, Some(1), UNCACHED)];
    let arithmetic = |operator: Arithmetic| {
        let unless_final = [DupTop, PerformTest("sequence", Some(1), UNCACHED), JumpIfFalse(start + 7), UnpackList(2)];
        [&call(operator.into(), 2)[..], &unless_final, std::slice::from_ref(&instruction)].concat()
    };
    // It leaves the right operand under the result, which a chain of comparisons needs.
    let compare = |hook: Hook, operator: &[Instruction<'source>]| {
        [&call(hook.name(), 2)[..], &[UnpackList(3)], operator].concat()
    };
    let compare_once = |hook| compare(hook, &[instruction.clone(), Swap, DiscardTop]);
    let keep = |name: String, is_sum: bool| {
        [&[LoadConst(name.into()), LoadConst(is_sum.into())][..], &call(Hook::Keep.name(), 3), &[UnpackList(1)]]
            .concat()
    };
    match (&instruction, before) {
        (Add, _) => arithmetic(if joins { Arithmetic::AddOrJoin } else { Arithmetic::Add }),
        (Sub, _) => arithmetic(Arithmetic::Subtract),
        (Mul, _) => arithmetic(Arithmetic::Multiply),
        (Div, _) => arithmetic(Arithmetic::Divide),
        (IntDiv, _) => arithmetic(Arithmetic::FloorDivide),
        (Rem, _) => arithmetic(Arithmetic::Remainder),
        (Pow, _) => arithmetic(Arithmetic::Power),
        (Neg, _) => vec![ApplyFilter(Hook::Negation.name(), Some(1), UNCACHED)],
        (Eq | Ne, _) => compare_once(Hook::Equality),
        (Lt | Lte | Gt | Gte, _) => compare_once(Hook::Order),
        (In, _) => compare_once(Hook::Membership),
        // The library does not export the type of the operator, only its name.
        (CompareAndPreserve(operator), _) => match format!("{operator:?}").as_str() {
            "Eq" => compare(Hook::Equality, &[Eq]),
            "Ne" => compare(Hook::Equality, &[Ne]),
            "Lt" => compare(Hook::Order, &[Lt]),
            "Lte" => compare(Hook::Order, &[Lte]),
            "Gt" => compare(Hook::Order, &[Gt]),
            "Gte" => compare(Hook::Order, &[Gte]),
            "In" => compare(Hook::Membership, &[In]),
            _ => compare(Hook::Membership, &[In, Not]),
        },
        // A part of a captured text is cut from what it stands for.
        (Slice, _) if target.is_some() => [&call(Hook::Slice.name(), 4)[..], &[UnpackList(4), Slice]].concat(),
        (StringConcat, _) => {
            let join =
                [UnpackList(2), StringConcat, DupTop, PerformTest(Hook::Fits.name(), Some(1), UNCACHED), DiscardTop];
            [&call(Hook::Concatenation.name(), 2)[..], &join].concat()
        }
        (ApplyFilter(name, Some(count), _), _) => {
            vec![LoadConst((*name).into()), ApplyFilter(Hook::Filter.name(), Some(count + 1), UNCACHED)]
        }
        // Each file numbers its own.
        (PerformTest(name, count, _), _) => vec![PerformTest(name, *count, UNCACHED)],
        (SetAttr(field), [.., last, Lookup(namespace)]) => {
            [vec![Swap], keep(format!("{namespace}.{field}"), matches!(last, Add)), vec![Swap, instruction.clone()]]
                .concat()
        }
        (SetAttr(field), _) => [vec![Swap], keep(format!(".{field}"), false), vec![Swap, instruction.clone()]].concat(),
        // Other values are held already, by the input or by another variable.
        (StoreLocal(name), [.., EndCapture | StringConcat | Add | Mul | CallFunction(..) | ApplyFilter(..)]) => {
            [keep((*name).to_owned(), false), vec![instruction.clone()]].concat()
        }
        // The formatter counts what is written. In a path it would take this for a value.
        (EmitRaw(text), _) if target != Some(Escape::Path) => {
            vec![LoadConst(Value::from_safe_string((*text).to_owned())), Emit]
        }
        _ => vec![instruction.clone()],
    }
}
