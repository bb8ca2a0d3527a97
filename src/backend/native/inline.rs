//! The code of small matrix operations, which keeps its working values in registers. No matrix here is empty.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F64, F64X2};
use cranelift_codegen::ir::InstBuilder;

use super::code::{Code, Operand, Pointer, Reg};

/// The most columns of a product that are summed at once. Their sums take half as many registers.
const BLOCK: usize = 16;

/// A matrix in memory, with the strides from one row and from one column to the next.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub start: Pointer,
    pub rows: usize,
    pub columns: usize,
    pub down: isize,
    pub across: isize,
}

impl Matrix {
    fn at(self, row: usize, column: usize) -> Pointer {
        self.start.offset(row as isize * self.down + column as isize * self.across)
    }

    fn transposed(self) -> Matrix {
        Matrix { rows: self.columns, columns: self.rows, down: self.across, across: self.down, ..self }
    }
}

fn count(len: usize) -> Operand {
    Operand::Const((len as i64).into())
}

impl Code<'_> {
    fn skip_rows(&mut self, matrix: Matrix, rows: Reg) -> Matrix {
        Matrix { start: self.step(matrix.start, rows, matrix.down), ..matrix }
    }

    fn skip_columns(&mut self, matrix: Matrix, columns: Reg) -> Matrix {
        Matrix { start: self.step(matrix.start, columns, matrix.across), ..matrix }
    }

    /// The entry at a row and column, with the next in its row unless that has only one.
    fn load_lanes(&mut self, matrix: Matrix, row: usize, column: usize) -> Reg {
        if matrix.columns == 1 || matrix.across == 1 {
            return self.load_as(if matrix.columns == 1 { F64 } else { F64X2 }, matrix.at(row, column));
        }
        let [first, second] = [column, column + 1].map(|column| self.load_as(F64, matrix.at(row, column)));
        let pair = self.b.ins().scalar_to_vector(F64X2, first);
        self.b.ins().insertlane(pair, second, 1)
    }

    /// `x` in each lane of what [`Code::load_lanes`] gives for `matrix`.
    fn in_lanes(&mut self, x: Reg, matrix: Matrix) -> Reg {
        if matrix.columns == 1 {
            return x;
        }
        self.b.ins().splat(F64X2, x)
    }

    /// Runs `body` on each block of `width` columns, given its first. The last block may overlap the one before.
    fn in_blocks(&mut self, columns: usize, width: usize, body: impl FnOnce(&mut Self, Reg)) {
        self.count_up(count(columns), width as i64, &[], |code, first, _| {
            let last = code.size(columns - width);
            let first = code.b.ins().smin(first, last);
            body(code, first);
            vec![]
        });
    }

    /// Each row of the product is a weighted sum of the rows of `right`.
    pub(super) fn multiply(&mut self, left: Matrix, right: Matrix, product: Matrix) {
        let width = right.columns.div_ceil(right.columns.div_ceil(BLOCK));
        let pairs: Vec<usize> = (0..width).step_by(2).map(|column| column.min(width.saturating_sub(2))).collect();
        self.in_blocks(right.columns, width, |code, first| {
            let (right, product) = (code.skip_columns(right, first), code.skip_columns(product, first));
            code.count_up(count(left.rows), 1, &[], |code, row, _| {
                let (weights, product) = (code.skip_rows(left, row), code.skip_rows(product, row));
                let zero = code.b.ins().f64const(0.0);
                let zeros = vec![code.in_lanes(zero, right); pairs.len()];
                let sums = code.count_up(count(left.columns), 1, &zeros, |code, k, sums| {
                    let (weight, right) = (code.skip_columns(weights, k).start, code.skip_rows(right, k));
                    let weight = code.load_as(F64, weight);
                    let weight = code.in_lanes(weight, right);
                    let add = |(&column, &sum): (&usize, &Reg)| {
                        let entries = code.load_lanes(right, 0, column);
                        let terms = code.b.ins().fmul(weight, entries);
                        code.b.ins().fadd(sum, terms)
                    };
                    pairs.iter().zip(sums).map(add).collect()
                });
                pairs.iter().zip(sums).for_each(|(&column, sum)| code.store(sum, product.at(0, column)));
                vec![]
            });
        });
    }

    /// Writes L⁻¹·b or L⁻ᵀ·b to `x`, two columns at a time. Each unknown leaves the later equations as soon as it is found,
    /// so that their updates overlap.
    pub(super) fn substitute(&mut self, lower: Matrix, transposed: bool, b: Matrix, x: Matrix) {
        let n = lower.rows;
        let (matrix, order): (Matrix, Vec<usize>) =
            if transposed { (lower.transposed(), (0..n).rev().collect()) } else { (lower, (0..n).collect()) };
        let one = self.b.ins().f64const(1.0);
        let reciprocal = |i| {
            let pivot = self.load_as(F64, lower.at(i, i));
            let reciprocal = self.b.ins().fdiv(one, pivot);
            self.in_lanes(reciprocal, b)
        };
        let reciprocals: Vec<Reg> = (0..n).map(reciprocal).collect();
        self.in_blocks(b.columns, b.columns.min(2), |code, first| {
            let (b, x) = (code.skip_columns(b, first), code.skip_columns(x, first));
            let mut rest: Vec<Reg> = (0..n).map(|i| code.load_lanes(b, i, 0)).collect();
            for (step, &j) in order.iter().enumerate() {
                let found = code.b.ins().fmul(rest[j], reciprocals[j]);
                code.store(found, x.at(j, 0));
                for &i in &order[step + 1..] {
                    let weight = code.load_as(F64, matrix.at(i, j));
                    let weight = code.in_lanes(weight, b);
                    let term = code.b.ins().fmul(weight, found);
                    rest[i] = code.b.ins().fsub(rest[i], term);
                }
            }
        });
    }

    /// Column by column. An entry that is not finite spoils the pivot of its row, so only pivots are tested.
    pub(super) fn cholesky(&mut self, matrix: Matrix, factor: Matrix) {
        let n = matrix.rows;
        let mut spoiled = None;
        for j in 0..n {
            let pivot_row: Vec<Reg> = (0..j).map(|k| self.load_as(F64, factor.at(j, k))).collect();
            let mut root = None;
            for i in j..n {
                let mut rest = self.load_as(F64, matrix.at(i, j));
                for (k, &weight) in pivot_row.iter().enumerate() {
                    let entry = if i == j { weight } else { self.load_as(F64, factor.at(i, k)) };
                    let term = self.b.ins().fmul(weight, entry);
                    rest = self.b.ins().fsub(rest, term);
                }
                let entry = match root {
                    Some(root) => self.b.ins().fdiv(rest, root),
                    None => *root.insert(self.b.ins().sqrt(rest)),
                };
                self.store(entry, factor.at(i, j));
                if i == j {
                    // This is 1, unless the root is 0, ∞ or NaN.
                    let test = self.b.ins().fdiv(entry, entry);
                    spoiled = Some(spoiled.map_or(test, |sum| self.b.ins().fadd(sum, test)));
                }
            }
            let zero = self.b.ins().f64const(0.0);
            (j + 1..n).for_each(|later| self.store(zero, factor.at(j, later)));
        }
        let Some(sum) = spoiled else { return };
        let failed = self.b.ins().fcmp(FloatCC::Unordered, sum, sum);
        self.only_if(failed, |code| {
            code.count_up(count(n * n), 1, &[], |code, index, _| {
                let entry = code.step(factor.start, index, 1);
                code.store(sum, entry);
                vec![]
            });
        });
    }
}
