//! Reads files of draws, which form feeds separate in the input. A fit is summarised, written, and read again.

use std::fs;

use genjit::prelude::*;

use crate::{read_fixture, shown};

const BETWEEN_FILES: u8 = 0x0c;

pub fn seeds() -> Vec<Vec<u8>> {
    let pairs = [["draws-format-1/chain-1", "draws-format-1/chain-2"], ["cmdstan/nuts_1", "cmdstan/nuts_2"]];
    let alone = ["cmdstan/fixed", "cmdstan/optimize", "cmdstan/static", "cmdstan/unadapted", pairs[0][0], pairs[1][0]];
    let read = |name: &str| read_fixture(&format!("{name}.csv"));
    let mut seeds: Vec<_> = alone.map(read).into();
    seeds.extend(pairs.map(|pair| pair.map(read).join(&BETWEEN_FILES)));
    // Short files run faster, and a larger share of their changes matter.
    let settings =
        "# method = sample\n# num_samples = 4\n# num_warmup = 0\n# thin = 1\n# engine = nuts\n# max_depth = 2\n";
    let rest =
        "# metric = dense_e\nlp__,divergent__,n_leapfrog__,x.1,x.2,t:1.real\n# Adaptation terminated\n# 1, 0\n# 0, 1\n\
                1,0,1,1,2,3\n2,1,3,4,3,3\n0,0,1,2,1,3\n3,0,7,5,0,3\n# 1 seconds (Warm-up)\n# 2 seconds (Sampling)\n";
    let short = format!("{settings}{rest}");
    seeds.push([short.clone(), short.replace("2,1,3", "6,1,9")].map(Vec::from).join(&BETWEEN_FILES));
    seeds
}

pub fn run(input: &[u8]) {
    let dir = tempfile::tempdir().unwrap();
    for (number, file) in (1..).zip(input.splitn(3, |&byte| byte == BETWEEN_FILES)) {
        fs::write(dir.path().join(format!("chain-{number}.csv")), file).unwrap();
    }
    let Some(fit) = shown(Fit::read_csv(&dir)) else { return };
    assert!(!format!("{} {fit:?} {:?} {}", fit.summary(), fit.sampling_time(), fit.leapfrogs()).is_empty());
    for chain in 0..3 {
        shown(fit.chain(chain));
        shown(Metric::from_fit(&fit, chain));
    }
    let copy = dir.path().join("copy");
    fit.write_csv(&copy).unwrap();
    let Some(again) = shown(Fit::read_csv(&copy)) else { return };
    for address in fit.addresses() {
        let bits = |fit: &Fit| shown(fit.draws(address)).map(|draws| draws.mapv(f64::to_bits));
        assert_eq!(bits(&again), bits(&fit), "{address}");
    }
}
