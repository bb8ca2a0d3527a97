//! A directed graph in columns, after Sugiyama, Tagawa and Toda (1981).

/// How often the columns are sorted from left to right and back.
const SWEEPS: usize = 4;

/// A node, or a point through which an edge crosses a column.
pub(super) struct Slot {
    pub column: usize,
    /// In rows, from the middle of the picture to the middle of the slot.
    pub offset: f64,
    pub height: f64,
}

pub(super) struct Layers {
    /// The nodes, and then the crossing points.
    pub slots: Vec<Slot>,
    /// The slots along each edge.
    pub routes: Vec<Vec<usize>>,
}

impl Layers {
    /// Edges go from a lower node to a higher, and are sorted by the higher.
    pub(super) fn new(nodes: usize, edges: &[(usize, usize)]) -> Layers {
        let mut columns = vec![0; nodes];
        edges.iter().for_each(|&(from, to)| columns[to] = columns[to].max(columns[from] + 1));
        // Moving each node up to its nearest child shortens the edges.
        for node in (0..nodes).rev() {
            let nearest = edges.iter().filter(|edge| edge.0 == node).map(|edge| columns[edge.1] - 1).min();
            columns[node] = nearest.unwrap_or(columns[node]);
        }

        let mut slots: Vec<Slot> = columns.iter().map(|&column| Slot { column, offset: 0.0, height: 1.0 }).collect();
        // The edges of one node share their crossing points, so a column has no more slots than there are nodes.
        let mut crossings = vec![vec![]; nodes];
        let mut routes = vec![];
        for &(from, to) in edges {
            let count = columns[to] - columns[from] - 1;
            for column in columns[from] + 1 + crossings[from].len()..columns[to] {
                crossings[from].push(slots.len());
                slots.push(Slot { column, offset: 0.0, height: 0.3 });
            }
            routes.push([&[from], &crossings[from][..count], &[to]].concat());
        }
        let mut layers = Layers { slots, routes };
        layers.order();
        layers
    }

    pub(super) fn columns(&self) -> usize {
        self.slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0)
    }

    /// Sorts each column by the mean offset of its slots' neighbours in the column before, which undoes most crossings.
    fn order(&mut self) {
        let mut neighbours = vec![vec![]; self.slots.len()];
        for step in self.routes.iter().flat_map(|route| route.windows(2)) {
            neighbours[step[0]].push(step[1]);
            neighbours[step[1]].push(step[0]);
        }
        let count = self.columns();
        let rightward = (0..count).map(|column| (column, column.wrapping_sub(1)));
        let sweep = rightward.chain((0..count).rev().map(|column| (column, column + 1)));
        for (column, before) in sweep.cycle().take(2 * count * SWEEPS) {
            let pull = |slot: usize| {
                let near = neighbours[slot].iter().map(|&other| &self.slots[other]).filter(|it| it.column == before);
                match near.clone().count() {
                    0 => self.slots[slot].offset,
                    count => near.map(|it| it.offset).sum::<f64>() / count as f64,
                }
            };
            let members = (0..self.slots.len()).filter(|&slot| self.slots[slot].column == column);
            let mut members: Vec<(f64, usize)> = members.map(|slot| (pull(slot), slot)).collect();
            members.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut top = -0.5 * members.iter().map(|&(_, slot)| self.slots[slot].height).sum::<f64>();
            for (_, slot) in members {
                let slot = &mut self.slots[slot];
                slot.offset = top + 0.5 * slot.height;
                top += slot.height;
            }
        }
    }
}
