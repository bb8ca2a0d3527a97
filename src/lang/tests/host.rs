//! Code on host values keeps Rust's meaning under `#[traced]`, even outside any trace.

use std::collections::HashMap;
use std::num::ParseIntError;

use crate::prelude::*;

#[traced]
#[test]
fn indexing() {
    let mut groups = vec![vec![], vec![1]];
    groups[0].push(5);
    groups[1][0] += 2;
    groups[1][0] <<= 1;
    let mut names: Vec<String> = vec![String::new(); 2];
    names[0] = "a".into();
    names[1] += "b";
    let mut grid: ndarray::Array2<usize> = ndarray::Array2::zeros((2, 2));
    let last = names.len() - 1;
    grid[[last, 0]] = groups[0][0];
    let mut pairs: [(usize, usize); 2] = [(0, 1), (2, 3)];
    pairs[last].0 += pairs[last - 1].1;
    assert_eq!(pairs[last..=last], [(3, 3)]);
    let map = HashMap::from([("key", 3)]);
    let read = (&groups[1..], names.concat(), grid[[last, 0]], map["key"]);
    assert_eq!(read, (&[vec![6]][..], "ab".to_owned(), 5, 3));
}

#[traced]
#[test]
#[allow(clippy::needless_late_init)]
fn branches() {
    let (flag, text) = ("x".len() == 1, String::from("moved"));
    let mut items = vec![3, 1, 2];
    if flag {
        items.sort();
    } else {
        items.clear();
    }
    let moved = if items[0] > 1 { text + "?" } else { text + "!" };
    let slice: &[i32] = if flag { &items } else { &[0] };
    let narrow: f32 = if moved == "moved!" { 1.0 } else { 2.0 };
    let late;
    if slice.first() == Some(&1) || narrow < 0.0 {
        late = Some(2 * slice.len());
    } else {
        late = None;
    }
    let size = match late {
        Some(n) if n > 5 && flag => n as f64,
        _ => 0.0,
    };
    let mut visits: Vec<usize> = vec![0; 2];
    slice.iter().for_each(|&item| {
        if item > 1 {
            visits[1] += 1;
        }
    });
    assert_eq!((narrow, size, [0; 2 * 3].len(), visits[1]), (1.0, 6.0, 6, 2));
}

#[traced]
#[test]
fn loops() -> Result<(), ParseIntError> {
    let (mut total, mut stack): (usize, _) = (0, vec![1, 2]);
    while total < 3 {
        total += "2".len();
    }
    while let Some(top) = stack.pop() {
        total += top;
    }
    'outer: for word in ["1", "20", "x"] {
        for _ in unroll(0..2) {
            total += word.parse::<usize>()?;
            if total > 20 {
                break 'outer;
            }
        }
    }
    let doubled = loop {
        total *= 2;
        if total >= 100 {
            break total;
        }
    };
    assert_eq!(doubled, 112);
    Ok(())
}
