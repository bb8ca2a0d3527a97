//! The program of `docs/tutorial.md`. It writes its pictures and its draws to the folder `out`.

mod steps;

fn main() -> anyhow::Result<()> {
    steps::run("out".as_ref())
}
