//! Loads a saved trace, then again with a checksum that matches, and moves on from it.

use std::fs;
use std::sync::LazyLock;

use genjit::prelude::*;
use genjit::rand::{rngs::StdRng, SeedableRng};
use serde_json::Value;

use crate::{read_fixture, shown};

#[gen]
fn archived(rate: f64) -> (Real, Int) {
    let x = sample!("x", Normal::new(0.0, 1.0));
    if sample!("b", Bernoulli::new(0.25)) {
        sample!("m", Exponential::new(1.0));
    }
    let k = sample!("k", Poisson::new(rate));
    record!("odd", x * [1.0, -1.0, 0.0, -0.0] / [0.0, 0.0, 0.0, 1.0]);
    factor!("tilt", x);
    (2.0 * x, k)
}

/// Its saved values are indices, and the bound of a loop.
#[gen]
fn indexed() {
    let means = sample!("means", Normal::new(0.0, 1.0).iid(7));
    let count = sample!("count", DiscreteUniform::new(0, 4));
    #[max(4)]
    for _ in 0..count {
        let k = sample!("k", DiscreteUniform::new(0, 6));
        sample!("y", Normal::new(means[k], 1.0));
    }
}

static MODELS: LazyLock<[CompiledModel; 2]> =
    LazyLock::new(|| [archived(2.0).compile().unwrap(), indexed().compile().unwrap()]);

pub fn seeds() -> Vec<Vec<u8>> {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut seeds = vec![read_fixture("trace-format-1.json")];
    for model in MODELS.iter().cycle().take(8) {
        let saved = serde_json::to_value(model.simulate(rng).unwrap()).unwrap();
        assert_eq!(checksum(&saved), saved["checksum"].as_u64().map(|crc| crc as u32));
        seeds.push(saved.to_string().into());
    }
    seeds
}

fn checksum(saved: &Value) -> Option<u32> {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&saved["format"].as_u64()?.to_le_bytes());
    crc.update(saved["model"].as_str()?.as_bytes());
    for part in saved["parts"].as_array()? {
        crc.update(part["name"].as_str()?.as_bytes());
        crc.update(part["element"].as_str()?.as_bytes());
        for number in part["shape"].as_array()?.iter().chain(part["bits"].as_array()?) {
            crc.update(&number.as_u64().or(number.as_i64().map(i64::cast_unsigned))?.to_le_bytes());
        }
    }
    Some(crc.finalize())
}

pub fn run(input: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    shown(MODELS[0].load(&file));

    let Ok(mut saved) = serde_json::from_slice::<Value>(input) else { return };
    let Some(crc) = checksum(&saved) else { return };
    saved["checksum"] = crc.into();
    let Ok(saved) = serde_json::from_value(saved) else { return };
    for model in MODELS.iter() {
        let Some(trace) = shown(model.restore(&saved)) else { continue };
        assert!(!format!("{trace} {trace:?}").is_empty());
        shown(model.assess(&trace.choices()));
        shown(model.mh(&trace, &Selection::all(), &mut StdRng::seed_from_u64(1)));
    }
}
