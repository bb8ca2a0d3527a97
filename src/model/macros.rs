//! The statements of a model. Each names itself before its argument is evaluated, so that errors there get its address.

/// Draws a named random choice from a distribution, or runs another model under a name, and gives the value.
///
/// The choices of a nested model have addresses such as `"prior/mu"`. A site in a loop gains a leading axis.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn coin(flips: usize) {
///     let bias = sample!("bias", Beta::new(1.0, 1.0));
///     sample!("heads", Bernoulli::new(bias).iid(flips));
/// }
/// ```
#[macro_export]
macro_rules! sample {
    ($name:expr, $source:expr $(,)?) => {
        $crate::__private::Named::new(&$name).sample(&$source)
    };
}

/// Keeps a derived quantity with the draws, and gives it back. A host number becomes traced.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn spread() -> Real {
///     let variance = sample!("variance", Exponential::new(1.0));
///     record!("sd", variance.sqrt())
/// }
/// ```
#[macro_export]
macro_rules! record {
    ($name:expr, $value:expr $(,)?) => {
        $crate::__private::Named::new(&$name).record(match $value {
            value => $crate::__private::Probe::of(&value).promoter().promote(value),
        })
    };
}

/// Adds a named term to the log density. An array adds the sum of its elements.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn double_well() {
///     let x = sample!("x", Flat::new());
///     factor!("energy", -(x * x - 1.0).powi(2));
/// }
/// ```
#[macro_export]
macro_rules! factor {
    ($name:expr, $log_weight:expr $(,)?) => {
        $crate::__private::Named::new(&$name).factor($log_weight)
    };
}

/// Runs another model without recording its choices, and gives its result.
///
/// The choices are drawn afresh in every operation, and count in no score. If the result reaches a density, `assess` and
/// `infer!` refuse the model.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn simulator(x: Real) -> Real {
///     sample!("noise", Normal::new(x, 0.1))
/// }
///
/// #[gen]
/// fn experiment() {
///     let x = sample!("x", Normal::new(0.0, 1.0));
///     sample!("y", Normal::new(untraced!(simulator(x)), 1.0));
/// }
///
/// let trace = experiment().compile()?.simulate(&mut genjit::rand::rng())?;
/// assert_eq!(trace.choices().addresses(), ["x", "y"]);
/// # Ok::<(), genjit::Error>(())
/// ```
#[macro_export]
macro_rules! untraced {
    ($model:expr $(,)?) => {
        $crate::__private::untraced(&$model)
    };
}
