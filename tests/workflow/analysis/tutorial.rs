//! The tutorial runs, and its page shows the code that runs.

#[path = "../../../examples/tutorial/steps.rs"]
mod steps;

#[test]
fn the_tutorial_finds_what_it_says() {
    steps::run(tempfile::tempdir().unwrap().path()).unwrap();
}

#[test]
fn the_page_shows_the_whole_program() {
    let code = |text: &'static str| text.lines().map(str::trim).filter(|line| !line.is_empty());
    let blocks = include_str!("../../../docs/tutorial.md").split("```rust").skip(1);
    let shown: Vec<&str> = blocks.flat_map(|block| code(block.split("```").next().unwrap())).collect();
    let frame = ["//!", "use std::", "pub fn run", "std::fs::"];
    let mut program: Vec<&str> = code(include_str!("../../../examples/tutorial/steps.rs")).collect();
    program.retain(|line| !frame.iter().any(|start| line.starts_with(start)));
    assert_eq!([&shown[..], &["Ok(())", "}"]].concat(), program);
}
