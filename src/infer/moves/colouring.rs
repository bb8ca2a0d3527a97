//! Colours the events of a site so that no two of one colour reach the same term.

use rustc_hash::FxHashMap;

use super::reach::Reach;
use crate::ir::{Function, Tensor};

/// Once one term is reached by more than one in this many events, no colouring saves more than that factor.
const LEAST_GAIN: usize = 4;
/// The most pairs of a term and an event that are tabulated.
const MAX_PAIRS: usize = 1 << 27;

pub(super) struct Colouring {
    pub count: usize,
    /// For each event its colour, or −1 if it is not selected.
    pub colours: Tensor,
    /// `None` if each event has a colour to itself, and is taken to reach every term.
    pub pairs: Option<Pairs>,
}

/// The terms that each event reaches, but for its own, in order of colour.
pub(super) struct Pairs {
    /// Where the pairs of each colour begin, and where the last end.
    pub starts: Tensor,
    pub terms: Tensor,
    pub events: Tensor,
    /// The most pairs of one colour.
    pub most: usize,
}

impl Colouring {
    /// The first terms that `function` gives are those of the events themselves. Its parameter `param` holds the site,
    /// whose flagged elements are selected.
    pub(super) fn new(function: &Function, param: usize, flags: &[bool], event_len: usize) -> Colouring {
        let selected: Vec<bool> = flags.iter().step_by(event_len).copied().collect();
        let count = selected.iter().filter(|&&is| is).count();
        let sets = (count > LEAST_GAIN).then(|| Sets::find(function, param, &selected, count / LEAST_GAIN)).flatten();
        sets.map(|sets| sets.colouring(&selected)).unwrap_or_else(|| {
            let mut colours = 0..;
            let colours = selected.iter().map(|&is| if is { colours.next().unwrap_or(0) } else { -1i64 });
            Colouring { count, colours: Tensor::of(&[selected.len()], colours), pairs: None }
        })
    }
}

/// The events that reach each term.
struct Sets {
    distinct: Vec<Vec<u32>>,
    /// For each term, a position in `distinct`.
    of_term: Vec<usize>,
}

impl Sets {
    /// `None` if a set has more than `largest` events, or if there are too many in all.
    fn find(function: &Function, param: usize, selected: &[bool], largest: usize) -> Option<Sets> {
        let (mut reach, mut terms) = Reach::of(function, param, selected)?;
        // An event's proposal depends on the parameters in its own term, even where that term does not show its value.
        for event in (0..selected.len()).filter(|&event| selected[event]) {
            terms[event] = reach.union(terms[event], Reach::only(event));
        }
        let (mut sets, mut known, mut pairs) =
            (Sets { distinct: vec![], of_term: vec![0; terms.len()] }, FxHashMap::default(), 0);
        // A recurrence reaches most at its end, so going backwards gives up soonest.
        for (term, &set) in terms.iter().enumerate().rev() {
            let position = *known.entry(set).or_insert(sets.distinct.len());
            if position == sets.distinct.len() {
                sets.distinct.push(reach.events(set, largest)?);
            }
            sets.of_term[term] = position;
            pairs += sets.distinct[position].len();
            if pairs > MAX_PAIRS {
                return None;
            }
        }
        Some(sets)
    }

    /// Gives each event in turn the first colour that none of its neighbours has.
    fn colouring(&self, selected: &[bool]) -> Colouring {
        let mut shared = vec![vec![]; selected.len()];
        for set in self.distinct.iter().filter(|set| set.len() > 1) {
            set.iter().for_each(|&event| shared[event as usize].push(set));
        }
        let (mut colours, mut barred_for) = (vec![-1i64; selected.len()], Vec::<usize>::new());
        for event in (0..selected.len()).filter(|&event| selected[event]) {
            for colour in shared[event]
                .iter()
                .copied()
                .flatten()
                .filter_map(|&other| usize::try_from(colours[other as usize]).ok())
            {
                barred_for[colour] = event;
            }
            let colour = barred_for.iter().position(|&barred| barred != event).unwrap_or(barred_for.len());
            barred_for.resize(barred_for.len().max(colour + 1), event);
            colours[event] = colour as i64;
        }

        let mut by_colour = vec![vec![]; barred_for.len()];
        for (term, &set) in self.of_term.iter().enumerate() {
            for &event in self.distinct[set].iter().filter(|&&event| event as usize != term) {
                by_colour[colours[event as usize] as usize].push([term as i64, event.into()]);
            }
        }
        let ends = by_colour.iter().scan(0, |end, pairs| {
            *end += pairs.len() as i64;
            Some(*end)
        });
        let starts = Tensor::of(&[by_colour.len() + 1], [0].into_iter().chain(ends));
        let (most, all) = (by_colour.iter().map(Vec::len).max().unwrap_or(0), by_colour.concat());
        let [terms, events] = [0, 1].map(|side| Tensor::of(&[all.len()], all.iter().map(|pair| pair[side])));
        Colouring {
            count: by_colour.len(),
            colours: Tensor::of(&[colours.len()], colours),
            pairs: Some(Pairs { starts, terms, events, most }),
        }
    }
}
