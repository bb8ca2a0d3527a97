//! Writes one chain, all at once or as it runs.

use std::io::{self, Write};

use super::exact::{self, Closing, Opening};
use super::{columns, settings, Number};
use crate::model::Variable;
use crate::posterior::{Chain, Fit, Form, Labels, Run};

/// Rows gather until they hold this many bytes.
const BUFFER_BYTES: usize = 1 << 16;

/// What the files of a fit's chains share.
pub(crate) struct Heading<'a> {
    pub run: &'a Run,
    pub variables: &'a [Variable],
    pub labels: &'a Labels,
    pub chains: usize,
}

/// The file of one chain. The calls come in this order: `new`, `write_rows` for any kept warm-up, `end_warmup`,
/// `write_rows` for the draws, and `finish`.
///
/// Each call hands whole lines to `out` and keeps nothing back, so `out` needs no buffer, and between calls the file can be
/// read as an incomplete fit.
pub(crate) struct ChainWriter<W> {
    out: W,
    /// For each column, its place in a stored draw.
    places: Vec<Option<usize>>,
    /// That of the first gradient sampler, if there is one.
    form: Option<Form>,
    has_ended_warmup: bool,
    buffer: Vec<u8>,
}

impl<W: Write> ChainWriter<W> {
    /// Writes the settings and the header of the chain `index`, counted from 0.
    pub(crate) fn new(out: W, heading: &Heading, index: usize) -> io::Result<Self> {
        let (columns, mut buffer) = (columns::of_variables(heading.variables), vec![]);
        settings::write_settings(heading, index, &mut buffer)?;
        exact::write_comment(exact::OPENING, &Opening::of(heading), &mut buffer)?;
        writeln!(buffer, "{}", columns.iter().map(|column| &*column.name).collect::<Vec<_>>().join(","))?;
        let mut writer = ChainWriter {
            out,
            places: columns.iter().map(|column| column.place).collect(),
            form: heading.run.plans.first().map(|plan| plan.form),
            has_ended_warmup: false,
            buffer,
        };
        writer.send().map(|()| writer)
    }

    /// Writes any number of whole stored draws. Absent entries become NaN.
    pub(crate) fn write_rows(&mut self, rows: &[f64]) -> io::Result<()> {
        for row in rows.chunks_exact(self.places.len()) {
            for place in &self.places {
                write!(self.buffer, "{},", Number(place.map_or(f64::NAN, |place| row[place])))?;
            }
            self.buffer.pop();
            self.buffer.push(b'\n');
            if self.buffer.len() >= BUFFER_BYTES {
                self.send()?;
            }
        }
        self.send()
    }

    /// Writes the chain's step size and metric, which mark the end of warm-up. A later call does nothing.
    pub(crate) fn end_warmup(&mut self, chain: &Chain) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_ended_warmup, true) {
            write_adaptation(chain, self.form, &mut self.buffer)?;
        }
        self.send()
    }

    /// Writes the chain's times and totals, but none of its rows. It made `transitions` iterations after warm-up.
    pub(crate) fn finish(mut self, chain: &Chain, transitions: usize) -> io::Result<W> {
        self.end_warmup(chain)?;
        write_timing(chain, &mut self.buffer)?;
        let closing = Closing::of(chain, transitions, self.form.unwrap_or(Form::Identity));
        exact::write_comment(exact::CLOSING, &closing, &mut self.buffer)?;
        self.send().map(|()| self.out)
    }

    fn send(&mut self) -> io::Result<()> {
        let sent = self.out.write_all(&self.buffer);
        self.buffer.clear();
        sent
    }
}

pub(in crate::posterior) fn write_chain(fit: &Fit, index: usize, out: impl Write) -> io::Result<()> {
    let variables: Vec<Variable> = fit.layout.variables().map(|(variable, _)| variable.clone()).collect();
    let heading = Heading { run: &fit.run, variables: &variables, labels: &fit.layout.labels, chains: fit.chains() };
    let (chain, mut writer) = (&fit.chains[index], ChainWriter::new(out, &heading, index)?);
    writer.write_rows(&chain.warmup_rows)?;
    writer.end_warmup(chain)?;
    writer.write_rows(&chain.rows)?;
    writer.finish(chain, fit.run.draws).map(drop)
}

/// A sampler with no gradients has one too, since it marks the end of kept warm-up.
fn write_adaptation(chain: &Chain, form: Option<Form>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "# Adaptation terminated")?;
    writeln!(out, "# Step size = {}", Number(form.map_or(0.0, |_| chain.step_size)))?;
    let (heading, row_len) = match form {
        None | Some(Form::Identity) => return writeln!(out, "# No free parameters for unit metric"),
        Some(Form::Diagonal) => ("Diagonal elements", chain.inverse_metric.len()),
        Some(Form::Dense) => ("Elements", chain.inverse_metric.len().isqrt()),
    };
    writeln!(out, "# {heading} of inverse mass matrix:")?;
    chain.inverse_metric.chunks(row_len.max(1)).try_for_each(|row| {
        let entries: Vec<String> = row.iter().map(|&x| Number(x).to_string()).collect();
        writeln!(out, "# {}", entries.join(", "))
    })
}

fn write_timing(chain: &Chain, out: &mut impl Write) -> io::Result<()> {
    let (warmup, sampling) = (chain.warmup_time, chain.sampling_time);
    writeln!(out, "# ")?;
    writeln!(out, "#  Elapsed Time: {:.6} seconds (Warm-up)", warmup.as_secs_f64())?;
    writeln!(out, "#                {:.6} seconds (Sampling)", sampling.as_secs_f64())?;
    writeln!(out, "#                {:.6} seconds (Total)", (warmup + sampling).as_secs_f64())?;
    writeln!(out, "# ")
}
