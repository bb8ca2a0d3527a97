//! How often each part of a program is drawn. A choice shrinks towards the first of its alternatives.

use std::fmt::Debug;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::{any, BoxedStrategy, Just, Strategy};
use proptest::prop_oneof;
use proptest::sample::select;

use super::syntax::*;
use crate::ir::{self, Binary, Combine};
use crate::Rewrite;

// Lengths lie around 5, where arrays become scalars; the 2, 4 and 8 lanes of a vector; 32, where loops become wide, sums
// collapse and products become calls; the 32 and 64 elements of an unrolled step; and tiles of 128, 256 and 1,008.
const FEW: &[usize] = &[2, 1, 3, 2, 3, 4, 0, 2, 3, 4];
const SHORT: &[usize] = &[2, 3, 1, 4, 5, 6, 7, 8, 9, 0, 4, 6, 8, 9];
const MEDIUM: &[usize] = &[8, 15, 16, 17, 31, 32, 33, 39, 40, 47, 63, 64, 65, 71, 96, 97];
const LONG: &[usize] = &[127, 128, 129, 136, 255, 256, 257, 263, 264, 265, 513, 775, 1007, 1016, 1023];
const ROWS: &[usize] = &[32, 40, 1, 31, 33, 48, 64, 65, 70, 80, 97, 130, 257, 290, 547];
const ORDERS: &[usize] = &[4, 1, 2, 3, 4, 4, 5, 5, 6, 9];

pub(super) fn programs() -> BoxedStrategy<Program> {
    let lens = (
        select(FEW),
        prop_oneof![15 => select(SHORT), 1 => select(&[16, 17, 32, 33][..])],
        prop_oneof![1 => select(SHORT), 5 => select(MEDIUM), 2 => select(LONG)],
    );
    let rewrite = {
        use Rewrite::*;
        select(&[Vectorize, Sums, Squares, IdenticalRows, Factorizations][..])
    };
    let settings = (chance(0.4), lens, any::<u32>().no_shrink(), 0..3usize, weighted(0.08, rewrite));
    let program = |(statements, (is_model, lens, seed, kernels, switched_off)): (_, (_, (_, _, _), u32, _, _))| {
        Program { is_model, lens: lens.into(), seed: seed.into(), kernels, switched_off, statements }
    };
    (vec(statement(2), 1..7), settings).prop_map(program).boxed()
}

fn chance(probability: f64) -> impl Strategy<Value = bool> + Clone {
    proptest::bool::weighted(probability)
}

/// Each value with its weight.
fn among<T: Clone + Debug + 'static>(choices: &[(usize, T)]) -> BoxedStrategy<T> {
    select(choices.iter().flat_map(|(weight, choice)| vec![choice.clone(); *weight]).collect::<Vec<T>>()).boxed()
}

fn pick() -> BoxedStrategy<Pick> {
    among(&[(6, 0), (3, 1), (2, 2), (1, 3), (1, 4), (1, 5)])
}

fn axis() -> BoxedStrategy<Axis> {
    among(&[(2, Axis::Few), (3, Axis::Short), (4, Axis::Long)])
}

fn shape() -> BoxedStrategy<Vec<Axis>> {
    prop_oneof![2 => Just(vec![]), 4 => vec(axis(), 1), 2 => vec(axis(), 1..4)].boxed()
}

fn data() -> BoxedStrategy<Data> {
    use Fill::*;
    let fills = [(8, Uniform), (5, Levels), (3, ZeroOrOne), (3, Positive), (1, Constant), (2, Collinear), (1, Distant)];
    (among(&fills), 0..3u64).prop_map(|(fill, salt)| Data(fill, salt)).boxed()
}

fn operand() -> BoxedStrategy<Operand> {
    prop_oneof![
        6 => pick().prop_map(Operand::Value),
        3 => select(&[0.5, 0.0, 1.0, -1.0, 2.0, -0.3][..]).prop_map(Operand::Constant),
        3 => data().prop_map(Operand::Data),
        2 => pick().prop_map(Operand::Negated),
        2 => pick().prop_map(Operand::Repeated),
        2 => (pick(), any::<bool>()).prop_map(|(pick, is_first)| Operand::Spread(pick, is_first)),
    ]
    .boxed()
}

fn source() -> BoxedStrategy<Source> {
    const ROW_SHAPES: &[&[usize]] = &[&[128], &[127], &[2, 65]];
    prop_oneof![
        16 => pick().prop_map(Source::Value),
        8 => (shape(), operand()).prop_map(|(shape, operand)| Source::Shaped(shape, operand)),
        1 => (select(ROW_SHAPES), data()).prop_map(|(shape, data)| Source::Row(shape, data)),
    ]
    .boxed()
}

fn function() -> BoxedStrategy<Function> {
    use Function::*;
    let common = [(16, Neg), (6, Tanh), (10, Exp), (8, Softplus), (8, Sigmoid), (8, Square), (8, Ln), (1, BareLn)];
    let others = [
        Abs,
        Floor,
        Sin,
        Cos,
        Atan,
        Erfc,
        ExpM1,
        Sqrt,
        Ln1p,
        LnGamma,
        LnOfExp,
        LnOfSqrt,
        LnOfSigmoid,
        LnOfComplement,
        Ln1pOfExp,
        LogAddExp,
        GuardedLn,
    ];
    among(&[&common[..], &others.map(|function| (3, function))].concat())
}

fn view() -> BoxedStrategy<View> {
    let sliced = |(is_last, skips, step)| View::Sliced { is_last, skips, step };
    prop_oneof![
        8 => among(&[(2, View::Reversed), (4, View::Transposed), (2, View::Flat), (2, View::Halved), (1, View::JoinedToNothing)]),
        4 => (any::<bool>(), [0..3usize, 0..3], among(&[(3, 1), (1, 2)])).prop_map(sliced),
        3 => (axis(), any::<bool>()).prop_map(|(axis, is_last)| View::Spread(axis, is_last)),
        2 => operand().prop_map(View::Joined),
    ]
    .boxed()
}

fn condition() -> BoxedStrategy<Condition> {
    let test = prop_oneof![
        6 => operand().prop_map(Test::Positive),
        1 => operand().prop_map(Test::PositiveRoot),
        3 => (0..3u64).prop_map(Test::Mask),
        3 => (pick(), 0..4i64).prop_map(|(pick, first)| Test::CounterFrom(pick, first)),
        1 => Just(Test::Always),
    ]
    .boxed();
    prop_oneof![
        8 => test.clone().prop_map(Condition::Is),
        2 => test.clone().prop_map(Condition::Not),
        1 => (test.clone(), test.clone()).prop_map(|(a, b)| Condition::Both(a, b)),
        1 => (test.clone(), test.clone()).prop_map(|(a, b)| Condition::Either(a, b)),
        1 => test.prop_map(Condition::Twice),
    ]
    .boxed()
}

fn index() -> BoxedStrategy<Index> {
    use Position::*;
    let position = prop_oneof![
        2 => (0..4usize).prop_map(Constant),
        10 => among(&[(4, Counter), (1, Reversed), (1, Lagged), (2, Table)]),
        2 => (-1..2i64).prop_map(Offset),
        1 => pick().prop_map(Rounded),
        4 => (axis(), 0..3u64).prop_map(|(axis, salt)| Groups(axis, salt)),
        4 => (0..2usize, select(&[1, -1, 1, 2][..])).prop_map(|(skip, step)| Even { skip, step }),
        1 => axis().prop_map(Repeated),
        1 => (0..3u64).prop_map(Grid),
        1 => pick().prop_map(Sorting),
    ];
    (position, pick(), chance(0.5))
        .prop_map(|(position, counter, is_checked)| Index { position, counter, is_checked })
        .boxed()
}

fn update() -> BoxedStrategy<Update> {
    let merge = among(&[(6, Binary::Add), (2, Binary::Sub), (1, Binary::Max), (1, Binary::Min)]);
    let combine =
        among(&[(5, Combine::Set), (5, Combine::Add), (1, Combine::Mul), (1, Combine::Min), (1, Combine::Max)]);
    let linear = select(&[Combine::Set, Combine::Add][..]);
    prop_oneof![
        5 => (merge, operand()).prop_map(|(op, operand)| Update::Merge(op, operand)),
        1 => Just(Update::Keep),
        1 => operand().prop_map(Update::Replace),
        2 => operand().prop_map(Update::Decay),
        2 => operand().prop_map(Update::Squash),
        6 => (index(), combine, operand()).prop_map(|(index, combine, operand)| Update::Scatter(index, combine, operand)),
        2 => (0..3usize, linear, operand()).prop_map(|(skip, combine, operand)| Update::Slice(skip, combine, operand)),
    ]
    .boxed()
}

fn observation() -> BoxedStrategy<Observation> {
    use Family::*;
    let rare = [StudentT, Logistic, Laplace, Gamma, NegativeBinomial, Mixture, NonCentered].map(|family| (1, family));
    let family =
        among(&[&[(16, Normal), (5, Bernoulli), (4, Poisson), (2, LogNormal), (3, Exponential)], &rare[..]].concat());
    let gaps = among(&[(20, Gaps::None), (6, Gaps::Dropped), (4, Gaps::Imputed), (1, Gaps::Negative)]);
    (family, data(), gaps).prop_map(|(family, values, gaps)| Observation { family, values, gaps }).boxed()
}

fn regression() -> BoxedStrategy<Regression> {
    use Effect::*;
    let common = [(8, Slope), (6, Intercept), (6, Level), (4, Product), (1, Many)];
    let others = [Offset, GroupSlope, TransposedProduct, SummedProduct, Shifted, Ratio, GroupScaled, Curve];
    let effects = vec((among(&[&common[..], &others.map(|it| (2, it))].concat()), pick(), data()), 1..4);
    let noise = (among(&[(4, Noise::Shared), (1, Noise::Fixed), (2, Noise::ByGroup), (2, Noise::TimesData)]), pick());
    let weights = prop_oneof![
        7 => Just(Weights::None),
        1 => data().prop_map(Weights::Times),
        1 => data().prop_map(Weights::Weigh),
        1 => (0..3u64).prop_map(Weights::Mask),
    ];
    let regression = |(rows, is_loop, effects, noise, weights, observation)| Regression {
        rows,
        is_loop,
        effects,
        noise,
        weights,
        observation,
    };
    (select(ROWS), chance(0.25), effects, noise, weights, observation()).prop_map(regression).boxed()
}

fn sample() -> BoxedStrategy<Statement> {
    use Family::*;
    let rare =
        [LogNormal, Exponential, StudentT, Gamma, NonCenteredLogNormal, Uniform, Simplex, Ordered].map(|it| (1, it));
    let family = among(&[&[(3, Standard), (3, Normal), (4, NonCentered)], &rare[..]].concat());
    let sample = |(family, shape, location, scale)| Statement::Sample { family, shape, location, scale };
    (family, shape(), operand(), operand()).prop_map(sample).boxed()
}

fn factorization() -> BoxedStrategy<Statement> {
    use {Matrix::*, Use::*};
    let order = prop_oneof![60 => select(ORDERS), 1 => Just(33)];
    let matrix = among(&[
        (2, Scaled),
        (1, Divided),
        (1, Proportional),
        (3, PlusIdentity),
        (2, LowRankPlusDiagonal),
        (1, Varying),
    ]);
    let others = [
        Whitened,
        Solved,
        Stretched,
        StretchedColumns,
        StretchedRow,
        Colored,
        Triangular,
        Determinant,
        Pivoted,
        Eigenvalues,
    ];
    let uses = vec(among(&[&[(3, Density)], &others.map(|it| (1, it))[..]].concat()), 1..3);
    let factorize = |(order, matrix, uses, picks)| Statement::Factorize { order, matrix, uses, picks };
    (order, matrix, uses, [pick(), pick(), pick()]).prop_map(factorize).boxed()
}

fn array_statement() -> BoxedStrategy<Statement> {
    use Binary::*;
    let op = among(&[(5, Add), (4, Sub), (7, Mul), (2, Div), (1, Min), (1, Max), (2, Pow), (2, Weigh), (1, Rem)]);
    let binary = |(op, x, y, is_swapped)| Statement::Binary { op, x, y, is_swapped };
    let reducer = among(&[(6, Add), (1, Max), (1, Min)]);
    let product = |(x, y, further, is_swapped, is_summed)| Statement::Product { x, y, further, is_swapped, is_summed };
    prop_oneof![
        6 => (source(), vec(function(), 1..3)).prop_map(|(x, functions)| Statement::Apply(x, functions)),
        8 => (op, source(), operand(), any::<bool>()).prop_map(binary),
        2 => (condition(), source(), operand()).prop_map(|(condition, x, y)| Statement::Select(condition, x, y)),
        4 => (source(), vec(view(), 1..4)).prop_map(|(x, views)| Statement::View(x, views)),
        2 => (reducer, source(), weighted(0.6, 0..3usize)).prop_map(|(op, x, axis)| Statement::Reduce(op, x, axis)),
        4 => (source(), index(), weighted(0.4, index())).prop_map(|(x, first, second)| Statement::Gather(x, first, second)),
        3 => (source(), update()).prop_map(|(x, update)| Statement::Update(x, update)),
        3 => (source(), operand(), weighted(0.5, axis()), any::<bool>(), chance(0.2)).prop_map(product),
    ]
    .boxed()
}

/// With regions that nest at most `depth` deep.
fn statement(depth: usize) -> BoxedStrategy<Statement> {
    let recurrence = |(trips, factor, terms, [adds_first, is_reversed, stacks]): (_, _, _, [bool; 3])| {
        Statement::Recurrence { trips, factor, terms, adds_first, is_reversed, stacks }
    };
    let trips = among(&[(1, Axis::Short), (4, Axis::Long)]);
    let observe = |(location, scale, observation)| Statement::Observe { location, scale, observation };
    let outermost = if depth == 2 { 3 } else { 1 };
    let plain = prop_oneof![
        40 => array_statement(),
        outermost => (trips, operand(), operand(), any::<[bool; 3]>()).prop_map(recurrence),
        outermost => sample(),
        2 => (source(), operand(), observation()).prop_map(observe),
        outermost * outermost => regression().prop_map(Statement::Regression),
        outermost => factorization(),
    ];
    let Some(depth) = depth.checked_sub(1) else { return plain.boxed() };

    let inner = statement(depth);
    let arm = (vec(inner.clone(), 0..2), update());
    let branch = |(condition, x, arms)| Statement::Branch { condition, x, arms };
    let end =
        prop_oneof![6 => Just(End::Static), 1 => pick().prop_map(End::Count), 1 => condition().prop_map(End::While)];
    let strategy = {
        use ir::Strategy::*;
        among(&[(14, Plain), (1, Taped), (3, Checkpointed), (1, Recomputed), (1, Parallel)])
    };
    let state = vec((source(), update(), weighted(0.25, condition())), 0..3);
    let looped = |(trips, end, strategy, state, reads_state, stacks, body)| {
        Statement::Loop(Loop { trips, end, strategy, state, reads_state, stacks, body })
    };
    prop_oneof![
        80 => plain,
        7 => (condition(), source(), [arm.clone(), arm]).prop_map(branch),
        4 + 6 * outermost => (axis(), end, strategy, state, any::<bool>(), chance(0.3), vec(inner.clone(), 0..4)).prop_map(looped),
        1 => (source(), vec(inner, 1..3)).prop_map(|(x, body)| Statement::Call(x, body)),
    ]
    .boxed()
}
