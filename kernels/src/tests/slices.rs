//! Lengths, alignments and neighbours make no difference to an element's result.

use super::*;

const UNWRITTEN: f64 = -12345.678;

/// Runs `kernel(range, out)` on ranges of many lengths and alignments, and compares with `alone(index)` bit for bit.
fn assert_elementwise(what: &str, kernel: impl Fn(std::ops::Range<usize>, &mut [f64]), alone: impl Fn(usize) -> f64) {
    for len in (0..=40).chain([63, 64, 65, 127, 128, 129, 255, 256, 257, 511, 512, 513]) {
        for start in 0..16 {
            let mut out = vec![UNWRITTEN; start + len];
            kernel(start..start + len, &mut out[start..]);
            for (i, &got) in out.iter().enumerate().skip(start) {
                assert_eq!(ulps(got, alone(i)), 0, "{what}: element {} of {len}", i - start);
            }
        }
    }
}

/// Long runs of small and of large numbers, with a special value now and then.
fn inputs(rng: &mut StdRng) -> Vec<f64> {
    let mut x = [uniform(rng, 0.0, 8.0, 200), uniform(rng, 0.5, 4.0, 200), uniform(rng, 4.0, 30.0, 200)].concat();
    for (i, special) in special_values().into_iter().rev().enumerate() {
        x[15 + 19 * i] = special;
    }
    x
}

fn single(kernel: impl Fn(&mut [f64])) -> f64 {
    let mut out = [UNWRITTEN];
    kernel(&mut out);
    out[0]
}

#[test]
fn kernels_of_one_argument() {
    let x = inputs(&mut seeded());
    for kernels in every_path() {
        for f in &UNARY {
            let alone: Vec<f64> = x.iter().map(|&x| f.apply(kernels, &[x])[0]).collect();
            let what = format!("{} on {kernels:?}", f.name);
            assert_elementwise(&what, |range, out| (f.kernel)(kernels, &x[range], out), |i| alone[i]);
        }
    }
}

#[test]
fn softplus_sigmoid_equals_its_halves() {
    let x: Vec<f64> = inputs(&mut seeded()).iter().map(|x| 12.0 - 3.0 * x).collect();
    for kernels in every_path() {
        assert_elementwise(
            kernels.name(),
            |range, out| kernels.softplus_sigmoid(&x[range], out, &mut vec![0.0; out.len()]),
            |i| single(|out| kernels.softplus(&[x[i]], out)),
        );
        assert_elementwise(
            kernels.name(),
            |range, out| kernels.softplus_sigmoid(&x[range], &mut vec![0.0; out.len()], out),
            |i| single(|out| kernels.sigmoid(&[x[i]], out)),
        );
    }
}

#[test]
fn pow() {
    let rng = &mut seeded();
    let (x, mut y) = (inputs(rng), inputs(rng));
    y.rotate_right(7);
    for kernels in every_path() {
        assert_elementwise(
            kernels.name(),
            |range, out| kernels.pow(&x[range.clone()], &y[range], out),
            |i| single(|out| kernels.pow(&[x[i]], &[y[i]], out)),
        );
    }
}

#[test]
#[should_panic(expected = "equal lengths")]
fn unequal_lengths_panic() {
    Kernels::best().exp(&[0.0; 8], &mut [0.0; 9]);
}
