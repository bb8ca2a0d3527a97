//! What cannot be traced is a compile error at the user's line. `TRYBUILD=overwrite` refreshes the expected text.

/// With no case that must pass, trybuild only checks the dependencies, and does not build them. It does so with
/// genjit's default features.
#[test]
fn what_cannot_be_traced_does_not_compile() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
