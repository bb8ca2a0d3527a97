//! The addresses and the axes that control flow gives to sites.

use rand::rngs::StdRng;
use rand::SeedableRng;

use crate::prelude::*;

/// Which entries of a site a run reaches.
fn reached(model: Model<impl Fn()>, address: &str) -> Vec<bool> {
    let trace = model.compile().unwrap().simulate(&mut StdRng::seed_from_u64(1)).unwrap();
    trace.get(address).unwrap().iter().map(|value| !value.is_nan()).collect()
}

#[test]
fn an_arm_that_the_host_rules_out_claims_no_address() {
    #[gen]
    fn model(robust: bool) {
        let x = sample!("x", Normal::new(0.0, 1.0));
        if robust && x > 0.0 {
            sample!("y", Cauchy::new(x, 1.0));
        }
        if x < 0.0 && robust {
            sample!("y", Laplace::new(x, 1.0));
        }
        if !robust || x > 5.0 {
            sample!("y", Normal::new(x, 1.0));
        }
    }
    assert_eq!(reached(model(false), "y"), [true]);
    assert_eq!(model(true).compile().unwrap_err().kind(), crate::ErrorKind::Address);
}

#[test]
fn every_kind_of_loop_counts_the_iterations_that_skip_a_site() {
    #[gen]
    fn model(seen: &[bool]) {
        let noise = Normal::new(0.0, 1.0);
        for i in 0..seen.len() {
            if seen[i] {
                sample!("rolled", noise);
            }
        }
        for &is_seen in seen {
            if !is_seen {
                continue;
            }
            sample!("for", noise);
        }
        let mut i: usize = 0;
        while i < seen.len() {
            if seen[i] {
                sample!("while", noise);
            }
            i += 1;
        }
        let mut rest = seen;
        while let [is_seen, tail @ ..] = rest {
            if *is_seen {
                sample!("while let", noise);
            }
            rest = tail;
        }
        let mut items = seen.iter();
        loop {
            let Some(&is_seen) = items.next() else { break };
            if is_seen {
                sample!("loop", noise);
            }
        }
    }
    let seen = [false, true, false, false];
    for address in ["rolled", "for", "while", "while let", "loop"] {
        assert_eq!(reached(model(&seen), address), seen, "{address}");
    }
}

#[test]
fn break_and_a_stated_maximum_set_the_axis_of_a_host_loop() {
    #[gen]
    fn model() {
        for i in unroll(0..9) {
            sample!("before", Normal::new(0.0, 1.0));
            if i == 2 {
                break;
            }
            sample!("after", Normal::new(0.0, 1.0));
        }
        #[max(3)]
        for _ in unroll(0..2) {
            sample!("padded", Normal::new(0.0, 1.0));
        }
    }
    assert_eq!(reached(model(), "before"), [true; 3]);
    assert_eq!(reached(model(), "after"), [true; 2]);
    assert_eq!(reached(model(), "padded"), [true, true, false]);
}
